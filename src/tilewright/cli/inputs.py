"""From the files on a command line to an operator's arguments.

Usually each file gives one parameter, in order. A single file may instead hold all of them by
name. For an operator on lists, each file is one list. Only the tensors that are needed are read.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import typer

from tilewright.api.operator import Operator
from tilewright.call.signature import Arguments
from tilewright.cli.common import parse_shape
from tilewright.errors import ArgumentValueError, FileError
from tilewright.files.attributes import restore_text
from tilewright.files.read import read_tensors, split_name
from tilewright.ir.dtypes import Array, float32, parse_dtype

_NAMES_SHOWN = 8

RawDTypes = Annotated[
    list[str] | None,
    typer.Option("--dtype", metavar="DTYPE", help="Of .bin inputs: once for all, or once each."),
]
RawShapes = Annotated[
    list[str] | None,
    typer.Option("--shape", metavar="300,1001", help="Of .bin inputs, likewise."),
]


class Parameters(NamedTuple):
    """The inputs of an operator that files are matched to."""

    operator: str
    inputs: Sequence[str]
    are_lists: bool
    optional: frozenset[str] = frozenset()

    def given_by(self, count: int) -> "Parameters":
        """Without the last inputs, if they are optional and there are only `count` files."""
        missing = self.inputs[count:]
        return (
            self._replace(inputs=self.inputs[:count]) if self.optional.issuperset(missing) else self
        )


class Inputs(NamedTuple):
    tensors: list[Any]  # one per parameter: an array, or for foreach a list of them, or None
    names: list[str]  # of the lists' members; empty for a plain operator
    partly_read: list[Path]  # the files that hold other tensors too


def describe_by_inputs(
    op: object,
    files: Sequence[str],
    dtypes: Sequence[str],
    shapes: Sequence[str],
    attributes: Mapping[str, Any],
) -> None:
    """Trace `op` for the command's inputs, if it takes only certain shapes.

    Otherwise an operator is described by a guessed call, which such a formula would refuse.
    """

    def calls(op: Operator) -> Iterator[Arguments]:
        source = op._formula.source
        if files:
            takes = Parameters(op.__name__, source.tensors, op._over_lists, source.optional)
            tensors = load_inputs(takes, files, dtypes, shapes).tensors
        else:
            sizes = list(map(parse_shape, shapes))
            if len(sizes) == 1:  # it is for all the tensors that a call needs
                sizes *= len(source.tensors) - len(source.optional)
            kinds = cycle([parse_dtype(text) for text in dtypes if "," not in text] or [float32])
            tensors = [np.broadcast_to(np.zeros((), next(kinds)), size) for size in sizes]
        if tensors:
            yield op._formula.signature.sort(tensors, restore_text(op, attributes))

    if isinstance(op, Operator):
        op._describe_by(calls(op))


def load_inputs(
    takes: Parameters,
    files: Sequence[str],
    dtypes: Sequence[str] | None,
    shapes: Sequence[str] | None,
) -> Inputs:
    sources = [split_name(file) for file in files]
    raw = [index for index, (path, _) in enumerate(sources) if path.suffix.lower() == ".bin"]
    dtype_of = {i: parse_dtype(text) for i, text in _spread("--dtype", dtypes, raw).items()}
    shape_of = {i: parse_shape(text) for i, text in _spread("--shape", shapes, raw).items()}
    partly_read = []
    parameters = takes.inputs
    if len(files) > 1 or takes.are_lists:
        takes = takes.given_by(len(files))

    def choose(index: int, names: list[str]) -> list[str]:
        path, name = sources[index]
        if name is not None and name not in names:
            raise FileError(f"{path} has no tensor {name!r}; it holds {_some(names)}")
        if name is not None:
            chosen = [name]
        else:
            chosen = names if takes.are_lists else _needed(takes, files, index, names)
        if len(chosen) < len(names):
            partly_read.append(path)
        return chosen

    contents = [
        read_tensors(path, dtype_of.get(index), shape_of.get(index), partial(choose, index))
        for index, (path, _) in enumerate(sources)
    ]
    if takes.are_lists:
        tensors, names = _as_lists(takes, files, contents)
    elif len(files) == 1 and _names_all(takes, contents[0]):
        tensors, names = [contents[0].get(name) for name in parameters], []
    else:
        tensors, names = [tensor for content in contents for tensor in content.values()], []
        if len(tensors) != len(takes.given_by(len(tensors)).inputs):
            _check_count(takes, files, "tensor")
    return Inputs([*tensors, *[None] * (len(parameters) - len(tensors))], names, partly_read)


def _names_all(takes: Parameters, names: Collection[str]) -> bool:
    """Whether `names` has every input that is not optional."""
    return all(name in names or name in takes.optional for name in takes.inputs)


def _spread(option: str, given: Sequence[str] | None, raw: list[int]) -> dict[int, str]:
    """The value of --dtype or --shape for each .bin file; `raw` has those files' positions."""
    if not given:
        return {}
    if not raw or len(given) not in (1, len(raw)):
        fix = "give it once, or once for each" if raw else "other files say what they hold"
        raise ArgumentValueError(
            f"{option} {' '.join(given)} describes .bin inputs ({len(raw)} here); {fix}"
        )
    return dict(zip(raw, list(given) * len(raw), strict=False))


def _some(names: list[str]) -> str:
    shown = [*names[:_NAMES_SHOWN], "..."] if len(names) > _NAMES_SHOWN else names
    return ", ".join(shown) or "nothing"


def _needed(takes: Parameters, files: Sequence[str], index: int, names: list[str]) -> list[str]:
    """Which of the tensors in `files[index]` a plain operator takes, in its parameters' order."""
    parameters, file = list(takes.inputs), files[index]
    if len(files) == 1:
        if _names_all(takes, names):
            return [name for name in parameters if name in names]
        count = len(takes.given_by(len(names)).inputs)
        if names == [f"arr_{i}" for i in range(count)]:  # numpy.savez(f, dy, x)
            return names
    if len(names) == 1:
        return names
    if len(files) == len(parameters) and parameters[index] in names:
        return [parameters[index]]
    raise FileError(
        f"{file} holds {_some(names)}, but {takes.operator} takes "
        f"{', '.join(parameters)}; pick each tensor as {file}:NAME"
    )


def _as_lists(
    takes: Parameters, files: Sequence[str], contents: list[dict[str, Array]]
) -> tuple[list[Any], list[str]]:
    """The list for each parameter, and the members' names."""
    if len(takes.inputs) == 1:
        names = [name for content in contents for name in content]
        if len(set(names)) < len(names):
            names = [f"{index}.{name}" for index, name in enumerate(names)]
        return [[tensor for content in contents for tensor in content.values()]], names
    _check_count(takes, files, "list")
    names = list(contents[0])
    if all(len(content) == 1 for content in contents):
        return [list(content.values()) for content in contents], names
    for file, content in zip(files, contents, strict=True):
        if odd := sorted(content.keys() ^ set(names)):
            raise FileError(
                f"{file} and {files[0]} do not both hold {_some(odd)}; "
                "lists are paired by name, so use the same names in each file"
            )
    return [[content[name] for name in names] for content in contents], names


def _check_count(takes: Parameters, files: Sequence[str], what: str) -> None:
    parameters = takes.inputs
    if len(files) != len(parameters):
        raise ArgumentValueError(
            f"{takes.operator} takes {', '.join(parameters)}, but is given {', '.join(files)}; "
            f"give one file per {what}, in that order"
        )
