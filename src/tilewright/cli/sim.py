"""`tilewright sim`: simulate one call, judge it as `check` would, and report it.

`sim_report.py` prints the report.
"""

import re
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from tilewright.cli import common
from tilewright.cli.inputs import Parameters, describe_by_inputs, load_inputs
from tilewright.errors import ArgumentValueError
from tilewright.files.destinations import PAGE, TRACE, check_outputs
from tilewright.ir.dtypes import parse_dtype


def _parse_element(text: str) -> tuple[tuple[int, ...], int]:
    """The index, and the number of the result."""
    number = r"\s*-?\d{1,18}\s*"
    found = re.fullmatch(rf"(?:(\d{{1,9}}):)?[\[(]?({number}(?:,{number})*),?[\])]?", text.strip())
    if not found:
        raise ArgumentValueError(
            f"--explain {text!r} is not valid; give an element's index, such as 1234 or 3,17, "
            "and before it 1: for the second result"
        )
    return tuple(map(int, found[2].split(","))), int(found[1] or 0)


def sim(
    name: Annotated[
        str,
        typer.Argument(
            metavar="OP",
            help="A built-in, a reference kernel such as LpNormV3, file.py:name, "
            "or an Ascend C folder.",
        ),
    ],
    inputs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[INPUT]...", help="Files, as for run. Without any: random values."),
    ] = None,
    attributes: common.Attributes = None,
    shapes: Annotated[
        list[str] | None,
        typer.Option("--shape", metavar="300,1001", help="Once for all inputs, or once for each."),
    ] = None,
    dtypes: Annotated[
        list[str] | None, typer.Option("--dtype", metavar="DTYPE", help="By default float32.")
    ] = None,
    chip_name: common.ChipName = None,
    cores: common.Cores = None,
    ub_bytes: common.UbBytes = None,
    auto_sync: common.AutoSync = None,
    against: Annotated[
        list[str] | None,
        typer.Option(metavar="REFERENCE", help="What it should compute; as for check."),
    ] = None,
    rule: common.AccuracyRule = "mere",
    only_estimate: Annotated[
        bool, typer.Option("--estimate", help="Tiling and time only, at once and at any size.")
    ] = False,
    explain: Annotated[
        str | None,
        typer.Option(
            metavar="INDEX",
            help="Show how one element was made: 1234, or 3,17, or 1:3,17 for the second result.",
        ),
    ] = None,
    trace: common.TraceFile = None,
    page: common.ReportFile = None,
    reads_out: common.ReadsOut = False,
    writes_inputs: common.WritesInputs = False,
    zero_workspace: common.ZeroWorkspace = False,
    gdb: common.Gdb = False,
    as_json: common.AsJson = False,
) -> None:
    """Run an operator on the simulated AI Core: its tiling, its faults and its time."""
    from tilewright.api import simulate  # the simulator loads only for this command
    from tilewright.api.core_calls import CoreCall, chip_for, resized_chip
    from tilewright.cli import sim_report
    from tilewright.files.kernels import find_kernel
    from tilewright.files.projects import find_project
    from tilewright.files.references import find_reference
    from tilewright.verify.judge.outcome import printable
    from tilewright.verify.judge.verdict import Rule
    from tilewright.verify.one_run import OneRun

    project = find_project(
        name, reads_out=reads_out, writes_inputs=writes_inputs, zero_workspace=zero_workspace
    )
    if gdb and not project:
        raise ArgumentValueError(
            f"--gdb is for an Ascend C folder, and {name} is none; leave it out"
        )
    if gdb:
        common.use_gdb()
    op = project or find_kernel(name)
    chip = resized_chip(chip_for(op, chip_name), cores, ub_bytes)
    if only_estimate and (trace or explain):
        flag = "--trace" if trace else "--explain"
        raise ArgumentValueError(f"{flag} needs a full simulation; leave out --estimate")
    element = None if explain is None else _parse_element(explain)
    outputs = ("--trace", trace, TRACE), ("--report", page, PAGE)
    check_outputs(outputs, [name, *(inputs or ()), *(against or ())])
    arguments = _arguments(op, inputs or (), dtypes or (), shapes or (), attributes, only_estimate)
    call = CoreCall.of(op, (), dict(arguments), chip)
    one_run = OneRun.of(op, arguments, find_reference(against or ()), Rule.parse(rule))
    if only_estimate:
        result = simulate.estimate_call(call)
    else:
        with common.progress() as progress:
            total = simulate.expected_traffic(call) if not progress.disable else 0
            bar = progress.add_task("MB moved", total=max(1, total / 1e6))
            run = result = simulate.run_call(
                call, False, auto_sync, lambda size: progress.advance(bar, size / 1e6)
            )
        if trace:
            common.save_trace(trace, run.trace())

    judged = one_run.judge(result)
    chain = run.explain(*element) if element else None
    report = sim_report.as_record(call.name, judged, chain)
    if page:
        from tilewright.verify.report.page import write_sim_report

        write_sim_report(page, judged, one_run.subject.inputs)
    if as_json:
        common.print_json(report)
    else:
        sim_report.show(report, result)
        if chain:
            print(f"\nHow element {explain} was made:\n{printable(str(chain))}")
    if not judged.passed:
        raise typer.Exit(1)
    if against and judged.unchecked and not only_estimate:
        raise ArgumentValueError(f"--against could not be applied: {judged.unchecked}")


def _arguments(
    op: object,
    inputs: Sequence[str],
    dtypes: Sequence[str],
    shapes: Sequence[str],
    attributes: Sequence[str] | None,
    without_data: bool,
) -> dict[str, Any]:
    """The call's arguments by name. Its tensors are those of the files, or else random ones."""
    from tilewright.verify.cases.arguments import random_inputs, split_arguments, with_valid_indices

    given = common.parse_attributes(attributes)
    describe_by_inputs(op, inputs, dtypes, shapes, given)
    subject, arguments = split_arguments(op, len(inputs), given)
    if inputs:
        takes = Parameters(subject.name, subject.inputs, bool(subject.lists), subject.optional)
        tensors = load_inputs(takes, inputs, dtypes, shapes).tensors
    else:
        kinds, sizes = map(parse_dtype, dtypes), map(common.parse_shape, shapes)
        tensors = random_inputs(subject, list(kinds), list(sizes), without_data)
        if not without_data:
            tensors = with_valid_indices(subject, tensors, arguments)
    arguments |= zip(subject.inputs, tensors, strict=True)
    return arguments
