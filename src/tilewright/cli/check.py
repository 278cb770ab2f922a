"""`tilewright check`: its options, and where its results go.

A repository goes to `check_repository.py`. For one operator, `check_request.py` turns the options
into a request, a `Session` runs it, and `check_table.py` prints the result. JSON and JUnit entries
are spooled to temporary files as the cases end, since a file may have a million of them.
"""

import sys
import tempfile
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import IO, Annotated

import typer

from tilewright.cli import common
from tilewright.errors import ArgumentValueError
from tilewright.files.destinations import JUNIT, PAGE, check_outputs
from tilewright.writing import replacing


def check(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="OP",
            help="A built-in, a reference kernel, file.py:name, an Ascend C folder, "
            "or a repository of such folders, whose own tests are run. "
            "Without it: the built-ins that --cases names.",
        ),
    ] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[INPUT]...", help="Files, as for run. Without any: many cases."),
    ] = None,
    cases: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Cases: ours, atk's, ttk's, cann-bench's or msopst's."),
    ] = None,
    on: Annotated[
        list[str] | None,
        typer.Option(metavar="TARGETS", help="Of cpu,sim,ascendc,gpu. By default cpu,sim."),
    ] = None,
    against: Annotated[
        list[str] | None,
        typer.Option(
            metavar="REFERENCE",
            help="An operator, a function (file.py:name, numpy:tanh) or golden files. "
            "By default the formula in float64.",
        ),
    ] = None,
    attributes: common.Attributes = None,
    dtypes: Annotated[
        list[str] | None,
        typer.Option("--dtype", metavar="DTYPE", help="Only this one; or that of .bin inputs."),
    ] = None,
    shapes: Annotated[
        list[str] | None,
        typer.Option("--shape", metavar="300,1001", help="Likewise; once, or once for each input."),
    ] = None,
    value_range: Annotated[
        str | None, typer.Option("--range", metavar="LOW,HIGH", help="Generate only such values.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            "--case", metavar="NAME", help="Only these: ids, names, 'line 7', or operators."
        ),
    ] = None,
    max_elements: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Run no case that is larger.")
    ] = None,
    rule: common.AccuracyRule = "mere",
    chip: Annotated[
        str | None, typer.Option(metavar="CHIP", help="As for sim. By default 910B2.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Of all random values.")] = 0,
    jobs: Annotated[int, typer.Option("--jobs", "-j", metavar="N", help="Processes.")] = 1,
    save: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the inputs of failures go.")
    ] = Path("tilewright-failures"),
    junit: Annotated[Path | None, typer.Option(metavar="FILE.xml", help="Save JUnit XML.")] = None,
    report: common.ReportFile = None,
    reads_out: common.ReadsOut = False,
    writes_inputs: common.WritesInputs = False,
    zero_workspace: common.ZeroWorkspace = False,
    as_json: common.AsJson = False,
) -> None:
    """Say whether an operator is right, and show why not."""
    # These load the simulator.
    from tilewright.api.execute import LaunchOptions
    from tilewright.cli import check_repository, check_request, check_table
    from tilewright.ops import BUILT_IN
    from tilewright.verify.judge.outcome import Outcome
    from tilewright.verify.report.streams import JsonStream, JunitStream
    from tilewright.verify.repository.check import RepositoryCheck, refuse_for_repository
    from tilewright.verify.repository.survey import is_repository
    from tilewright.verify.session import Session

    outputs = ("--junit", junit, JUNIT), ("--report", report, PAGE)
    check_outputs(outputs, [name, cases, *(inputs or ()), *(against or ())])
    if name and name not in BUILT_IN and is_repository(name):
        for_one_operator = {
            "INPUT": inputs,
            "--cases": cases,
            "--on": on,
            "--against": against,
            "-a": attributes,
            "--dtype": dtypes,
            "--shape": shapes,
            "--range": value_range,
            "--max-elements": max_elements,
            "--seed": seed,
            "--rule": rule != "mere",
            "--report": report,
            "--reads-out": reads_out,
        }
        refuse_for_repository(for_one_operator)
        options = LaunchOptions(None, writes_inputs, zero_workspace)
        repository = RepositoryCheck(Path(name), only or (), chip, options, jobs)
        check_repository.run(repository, junit, as_json)
        return
    out = sys.stdout
    with ExitStack() as cleanup:

        def spool() -> IO[str]:
            return cleanup.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8"))

        json_stream = JsonStream(spool()) if as_json else None
        junit_stream = JunitStream(spool()) if junit else None
        if as_json:  # what the user's code prints must not get into it
            cleanup.enter_context(redirect_stdout(sys.stderr))
        request = check_request.build(
            name=name,
            load_options={
                "reads_out": reads_out,
                "writes_inputs": writes_inputs,
                "zero_workspace": zero_workspace,
            },
            inputs=inputs or [],
            cases=cases,
            on=on,
            against=against or [],
            attributes=attributes,
            dtypes=dtypes or [],
            shapes=shapes or [],
            value_range=value_range,
            only=only or [],
            max_elements=max_elements,
            rule=rule,
            chip=chip,
            seed=seed,
            jobs=jobs,
            save=save,
        )
        with common.progress() as progress:
            bar = progress.add_task("preparing cases", total=None)
            session = Session(request, cleanup)
            progress.update(bar, total=session.total, description="cases")

            def record(outcomes: list[Outcome]) -> None:
                progress.advance(bar)
                for stream in filter(None, [json_stream, junit_stream]):
                    for outcome in outcomes:
                        stream.add(outcome)

            result = session.run(record)
        if junit and junit_stream:
            with replacing(junit) as draft, draft.open("w", encoding="utf-8") as stream:
                junit_stream.write(result, stream)
        if report:
            from tilewright.verify.report.page import write_check_report

            write_check_report(report, result, session.exhibits())
        if json_stream:
            json_stream.write(result, out)
        else:
            check_table.show(result)
    if result.verdict == "INCOMPLETE":
        raise ArgumentValueError(result.refusal)
    if not result.passed:
        raise typer.Exit(1)
