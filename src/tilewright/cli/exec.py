"""`tilewright exec`: build and run a whole C++ program, and print what its launches showed."""

from __future__ import annotations

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from tilewright.cli import common
from tilewright.files.destinations import TRACE, check_outputs

if TYPE_CHECKING:
    from tilewright.api.execute import Execution

_ARGUMENTS = "program arguments"  # their key in the context
_STDERR = 2  # its file descriptor


class Command(TyperCommand):
    """Keeps what follows `--` apart from the sources, for the program itself."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.meta[_ARGUMENTS] = args[end + 1 :]
        return super().parse_args(ctx, args[:end])


def exec_program(
    context: typer.Context,
    sources: Annotated[
        list[Path],
        typer.Argument(
            metavar="SOURCE... [-- ARGS]",
            help="The .cpp or .asc files of one program, and after -- its own arguments.",
        ),
    ],
    folders: Annotated[
        list[Path] | None,
        typer.Option(
            "--op",
            metavar="FOLDER",
            help="An operator that it calls or tests. By default the one that it lies in.",
        ),
    ] = None,
    defines: Annotated[
        list[str] | None, typer.Option("-D", metavar="NAME[=VALUE]", help="Define a macro.")
    ] = None,
    includes: Annotated[
        list[Path] | None, typer.Option("-I", metavar="FOLDER", help="Look for headers there.")
    ] = None,
    chip: common.ChipName = None,
    cores: common.Cores = None,
    ub_bytes: common.UbBytes = None,
    auto_sync: common.AutoSync = None,
    writes_inputs: common.WritesInputs = False,
    zero_workspace: common.ZeroWorkspace = False,
    timeout: common.Timeout = None,
    memory_bytes: Annotated[
        int | None, typer.Option(help="For the program's host memory; by default 2 GiB.")
    ] = None,
    trace: common.TraceFile = None,
    gdb: common.Gdb = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the report as JSON, and the output to stderr.")
    ] = False,
) -> None:
    """Build a C++ program and run it, with every launch on the simulator, under the sanitizer.

    This runs the program's native code with your rights, and is no sandbox.
    """
    from tilewright.api.execute import Invocation, LaunchOptions, execute, prepare

    check_outputs([("--trace", trace, TRACE)], sources)
    if gdb:
        common.use_gdb()
    program = prepare(
        sources,
        folders=folders or (),
        defines=defines or (),
        includes=includes or (),
        chip=chip,
        cores=cores,
        ub_bytes=ub_bytes,
        options=LaunchOptions(auto_sync, writes_inputs, zero_workspace),
        timeout=timeout,
        memory_bytes=memory_bytes,
    )
    run = execute(
        program, Invocation(context.meta[_ARGUMENTS], stdout=_STDERR if as_json else None)
    )
    if trace:
        common.save_trace(trace, run.trace())
    if as_json:
        common.print_json(_as_record(run))
    else:
        _show(run)
    if not run.passed:
        raise typer.Exit(1)


def _as_record(run: Execution) -> dict[str, Any]:
    from tilewright.cli.sim_report import finding_record, speed_record

    return {
        "chip": run.chip.name,
        "passed": run.passed,
        "status": run.status,
        "failed_commands": [command for command, failed in run.commands.items() if failed],
        "launches": len(run.launches),
        "microseconds": run.microseconds,
        "pipes": dict(run.pipes),
        "findings": list(map(finding_record, run.findings)),
        **speed_record(run),
    }


def _show(run: Execution) -> None:
    from tilewright.cli.sim_report import show_advice, show_findings

    sys.stderr.flush()
    show_advice(run)
    show_findings(run.findings)
    count = len(run.launches)
    time = f", estimated at {run.microseconds:,.1f} µs" if count else ""
    print(f"Launches: {count or 'none'} on a simulated {run.chip.name}{time}")
    for command in (command for command, has_failed in run.commands.items() if has_failed):
        print(f"Failed command: {command}")
    if run.status is None:
        print("Program: stopped at an error above")
    elif run.status < 0:
        print(f"Program: killed by a signal ({signal.strsignal(-run.status)})")
    else:
        print(f"Program: exit status {run.status}")
