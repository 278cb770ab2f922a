"""`tilewright run`: read tensors from files, call an operator, and write its results.

The attributes and the destinations are checked first, so that a mistake shows before a long read.
"""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tilewright.api.operator import Operator
from tilewright.cli import common
from tilewright.cli.inputs import Parameters, RawDTypes, RawShapes, load_inputs
from tilewright.errors import ArgumentValueError, FormulaError, ShapeError
from tilewright.files.attributes import restore_text
from tilewright.files.destinations import check_outputs, tensor_kind
from tilewright.files.operators import find_operator
from tilewright.files.projects import find_project
from tilewright.files.write import write_tensors
from tilewright.ir.dtypes import Array

if TYPE_CHECKING:
    from tilewright.api.load import LoadedOperator


def run(
    name: Annotated[
        str,
        typer.Argument(metavar="OP", help="A built-in, file.py:name, or an Ascend C folder."),
    ],
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="INPUT...", help=".npy, .npz, .safetensors or .bin; FILE:NAME picks a tensor."
        ),
    ],
    outputs: Annotated[
        list[Path],
        typer.Option("--output", "-o", metavar="OUT", help="One file, or one for each result."),
    ],
    attributes: common.Attributes = None,
    dtypes: RawDTypes = None,
    shapes: RawShapes = None,
    reads_out: common.ReadsOut = False,
    writes_inputs: common.WritesInputs = False,
    zero_workspace: common.ZeroWorkspace = False,
    as_json: common.AsJson = False,
) -> None:
    """Run an operator from files to a file: a formula on the CPU, Ascend C on the simulator."""
    project = find_project(
        name, reads_out=reads_out, writes_inputs=writes_inputs, zero_workspace=zero_workspace
    )
    given = common.parse_attributes(attributes)
    if project:
        from tilewright.verify.cases.arguments import split_arguments  # it loads the simulator

        subject, given = split_arguments(project, len(inputs), given)
        takes = Parameters(subject.name, subject.inputs, bool(subject.lists))
    else:
        op = find_operator(name)
        given = restore_text(op, given)
        source = op._formula.source
        with suppress(FormulaError, ShapeError):  # the guessed shapes may not suit it
            source.sample(given).bind(given)  # refuses a bad attribute
        takes = Parameters(op.__name__, source.tensors, op._over_lists, source.optional)
    destinations = [("-o", path, tensor_kind(path)) for path in outputs]
    check_outputs(destinations)
    tensors, members, partly_read = load_inputs(takes, inputs, dtypes, shapes)
    # A file may be converted in place, unless that would drop tensors which were never read.
    check_outputs(destinations, partly_read)
    if project:
        result = project(**dict(zip(takes.inputs, tensors, strict=True)), **given)
        files = _share_out(_name_project_results(project, result, members), outputs)
    else:
        files = _share_out(_name_results(op, op(*tensors, **given), members), outputs)
    write_tensors(files)

    if as_json:
        written = [
            {"file": str(path), "name": key, "dtype": array.dtype.name, "shape": array.shape}
            for path, content in files.items()
            for key, array in content.items()
        ]
        common.print_json({"operator": takes.operator, "outputs": written})
        return
    for path, content in files.items():
        kinds = [f"{array.dtype.name} {array.shape}" for array in content.values()]
        print(f"wrote {path}: {kinds[0] if len(kinds) == 1 else f'{len(kinds)} tensors'}")


def _name_results(op: Operator, result: Any, members: list[str]) -> dict[str, Array]:
    """Results that have no names are `out`, or `out0`, `out1`. List members keep their names."""
    several = isinstance(result, tuple)
    results = result if several else (result,)
    names = [output.name for output in op._formula.signature.outputs]
    names = names or ([f"out{i}" for i in range(len(results))] if several else ["out"])
    outputs = dict(zip(names, results, strict=True))
    if not op._over_lists:
        return outputs
    return {
        f"{output}.{member}" if several else member: tensor
        for output, tensors in outputs.items()
        for member, tensor in zip(members, tensors, strict=True)
    }


def _name_project_results(
    op: "LoadedOperator", result: Any, members: list[str]
) -> dict[str, Array]:
    """By the definition's names. The members of a lone list keep those of the input's."""
    results = result if isinstance(result, tuple) else (result,)
    names = [output.name for output in op.outputs] or [f"out{i}" for i in range(len(results))]
    named: dict[str, Array] = {}
    for name, value in zip(names, results, strict=True):
        if isinstance(value, list):
            labels = members if len(members) == len(value) else map(str, range(len(value)))
            prefix = f"{name}." if len(names) > 1 else ""
            named |= {prefix + label: each for label, each in zip(labels, value, strict=True)}
        else:
            named[name] = value
    return named


def _share_out(results: dict[str, Array], paths: list[Path]) -> dict[Path, dict[str, Array]]:
    """The results that go into each file: all into one, or one into each."""
    if len(paths) == 1:
        return {paths[0]: results}
    if len(results) != len(paths):
        raise ArgumentValueError(
            f"-o names {', '.join(map(str, paths))}, but there are {len(results)} results; "
            "give one file for all, or a different one for each"
        )
    return {path: dict([result]) for path, result in zip(paths, results.items(), strict=True)}
