"""From the files on a command line to an operator's arguments."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from tilewright.api.operator import Operator
from tilewright.cli.common import parse_shape
from tilewright.errors import ArgumentValueError, FileError
from tilewright.files.read import SUFFIXES, read_tensors
from tilewright.ir.dtypes import Array, parse_dtype

RawDTypes = Annotated[
    list[str] | None,
    typer.Option("--dtype", metavar="DTYPE", help="Of .bin inputs: once for all, or once each."),
]
RawShapes = Annotated[
    list[str] | None,
    typer.Option("--shape", metavar="300,1001", help="Of .bin inputs, likewise."),
]


class Inputs(NamedTuple):
    tensors: list[Any]  # one per parameter: an array, or for foreach a list of them
    names: list[str]  # of the lists' members; empty for a plain operator


def load_inputs(
    op: Operator, files: Sequence[str], dtypes: Sequence[str] | None, shapes: Sequence[str] | None
) -> Inputs:
    sources = [_split(file) for file in files]
    raw = [index for index, (path, _) in enumerate(sources) if path.suffix.lower() == ".bin"]
    dtype_of = {i: parse_dtype(text) for i, text in _spread("--dtype", dtypes, raw).items()}
    shape_of = {i: parse_shape(text) for i, text in _spread("--shape", shapes, raw).items()}
    contents = []
    for index, (path, name) in enumerate(sources):
        tensors = read_tensors(path, dtype_of.get(index), shape_of.get(index))
        if name is not None and name not in tensors:
            raise FileError(f"{path} has no tensor {name!r}; it holds {_some(list(tensors))}")
        contents.append(tensors if name is None else {name: tensors[name]})
    return (_as_lists if op._over_lists else _as_tensors)(op, files, contents)


def _split(file: str) -> tuple[Path, str | None]:
    """`weights.npz:name` picks one tensor."""
    for suffix in SUFFIXES:
        end = file.lower().find(f"{suffix}:") + len(suffix)
        if end >= len(suffix) and not Path(file).exists():
            return Path(file[:end]), file[end + 1 :]
    return Path(file), None


def _spread(option: str, given: Sequence[str] | None, raw: list[int]) -> dict[int, str]:
    if not given:
        return {}
    if not raw or len(given) not in (1, len(raw)):
        fix = "give it once, or once for each" if raw else "other files say what they hold"
        raise ArgumentValueError(
            f"{option} {' '.join(given)} describes .bin inputs ({len(raw)} here); {fix}"
        )
    return dict(zip(raw, list(given) * len(raw), strict=False))


def _some(names: list[str]) -> str:
    return ", ".join(names[:8] + ["..."] * (len(names) > 8)) or "nothing"


def _as_tensors(op: Operator, files: Sequence[str], contents: list[dict[str, Array]]) -> Inputs:
    parameters = op._graph.inputs
    if len(contents) == 1:
        unnamed = [f"arr_{index}" for index in range(len(parameters))]  # numpy.savez(f, dy, x)
        if contents[0].keys() >= set(parameters):
            return Inputs([contents[0][name] for name in parameters], [])
        if list(contents[0]) == unnamed:
            return Inputs(list(contents[0].values()), [])
    tensors = []
    for index, (file, content) in enumerate(zip(files, contents, strict=True)):
        parameter = parameters[index] if len(files) == len(parameters) else None
        if len(content) != 1 and parameter not in content:
            raise FileError(
                f"{file} holds {_some(list(content))}, but {op.__name__} takes "
                f"{', '.join(parameters)}; pick each tensor as {file}:NAME"
            )
        tensors.append(
            next(iter(content.values())) if len(content) == 1 else content[str(parameter)]
        )
    _check_count(op, files, "tensor")
    return Inputs(tensors, [])


def _as_lists(op: Operator, files: Sequence[str], contents: list[dict[str, Array]]) -> Inputs:
    if len(op._graph.inputs) == 1:
        names = [name for content in contents for name in content]
        if len(set(names)) < len(names):
            names = [f"{index}.{name}" for index, name in enumerate(names)]
        return Inputs([[tensor for content in contents for tensor in content.values()]], names)
    _check_count(op, files, "list")
    names = list(contents[0])
    if all(len(content) == 1 for content in contents):
        return Inputs([list(content.values()) for content in contents], names)
    for file, content in zip(files, contents, strict=True):
        if odd := sorted(content.keys() ^ set(names)):
            raise FileError(
                f"{file} and {files[0]} do not both hold {_some(odd)}; "
                "lists are paired by name, so use the same names in each file"
            )
    return Inputs([[content[name] for name in names] for content in contents], names)


def _check_count(op: Operator, files: Sequence[str], what: str) -> None:
    parameters = op._graph.inputs
    if len(files) != len(parameters):
        raise ArgumentValueError(
            f"{op.__name__} takes {', '.join(parameters)}, but is given {', '.join(files)}; "
            f"give one file per {what}, in that order"
        )
