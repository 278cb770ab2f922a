"""`tilewright sim`."""

import json
from dataclasses import replace
from typing import Annotated

import typer

from tilewright.cli import common
from tilewright.errors import ArgumentValueError
from tilewright.files.destinations import PAGE, TRACE, check_outputs
from tilewright.ir.dtypes import parse_dtype
from tilewright.writing import replacing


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
    trace: common.TraceFile = None,
    page: common.ReportFile = None,
    reads_out: common.ReadsOut = False,
    writes_inputs: common.WritesInputs = False,
    zero_workspace: common.ZeroWorkspace = False,
    as_json: common.AsJson = False,
) -> None:
    """Run an operator on the simulated AI Core: its tiling, its faults and its time."""
    from tilewright.api import simulate  # the simulator loads only for this command
    from tilewright.api.core_calls import CoreCall, chip_for
    from tilewright.cli import sim_report
    from tilewright.cli.inputs import Parameters, describe_by_inputs, load_inputs
    from tilewright.files.kernels import find_kernel
    from tilewright.files.projects import find_project
    from tilewright.files.references import find_reference
    from tilewright.verify.cases.arguments import random_inputs, split_arguments, with_valid_indices
    from tilewright.verify.judge.verdict import Rule
    from tilewright.verify.one_run import OneRun

    project = find_project(
        name, reads_out=reads_out, writes_inputs=writes_inputs, zero_workspace=zero_workspace
    )
    op = project or find_kernel(name)
    chip = chip_for(op, chip_name)
    if cores is not None:
        chip = replace(chip, vector_cores=cores)
    if ub_bytes is not None:
        chip = replace(chip, ub_bytes=ub_bytes)
    if trace and only_estimate:
        raise ArgumentValueError("--trace needs a full simulation; leave out --estimate")
    outputs = ("--trace", trace, TRACE), ("--report", page, PAGE)
    check_outputs(outputs, [name, *(inputs or ()), *(against or ())])
    given = common.parse_attributes(attributes)
    describe_by_inputs(op, inputs or (), dtypes or (), shapes or (), given)
    subject, arguments = split_arguments(op, len(inputs or ()), given)
    if inputs:
        takes = Parameters(subject.name, subject.inputs, bool(subject.lists), subject.optional)
        tensors = load_inputs(takes, inputs, dtypes, shapes).tensors
    else:
        kinds, sizes = map(parse_dtype, dtypes or ()), map(common.parse_shape, shapes or ())
        tensors = random_inputs(subject, list(kinds), list(sizes), only_estimate)
        if not only_estimate:
            tensors = with_valid_indices(subject, tensors, arguments)
    arguments |= zip(subject.inputs, tensors, strict=True)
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
            with replacing(trace) as draft:
                draft.write_text(json.dumps(run.trace()))

    judged = one_run.judge(result)
    report = sim_report.as_record(call.name, judged)
    if page:
        from tilewright.verify.report.page import write_sim_report

        write_sim_report(page, judged, one_run.subject.inputs)
    if as_json:
        common.print_json(report)
    else:
        sim_report.show(report, result)
    if not judged.passed:
        raise typer.Exit(1)
    if against and judged.unchecked and not only_estimate:
        raise ArgumentValueError(f"--against could not be applied: {judged.unchecked}")
