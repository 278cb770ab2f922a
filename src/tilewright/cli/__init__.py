"""The `tilewright` command. Exit status: 0 passed, 1 wrong values or findings, 2 bad input.

Each command is a function in a file of this folder, and Typer makes its options from that
function's signature. A command only parses and prints. It imports the simulator and the exporter
in its body, so that the other commands and --help start quickly.
"""

import errno
import io
import sys
from contextlib import suppress
from typing import Annotated

import typer

from tilewright._version import __version__
from tilewright.cli import bench, check, exec, export, include_dir, listing, run, sim, sim_bench
from tilewright.errors import Error, SanitizerError

# A full disk or a closed pipe is no fault of ours, so it gets a message and no traceback.
_CANNOT_WRITE = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EPIPE

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command("run")(run.run)
app.command("export")(export.export)
app.command("sim")(sim.sim)
app.command("exec", cls=exec.Command)(exec.exec_program)
app.command("check")(check.check)
app.command("include-dir")(include_dir.include_dir)
app.command("list")(listing.list_operators)
app.command("bench")(bench.bench)
app.command("bench-latency")(bench.bench_latency)
app.command("bench-layers")(bench.bench_layers)
app.command("bench-sim")(sim_bench.bench_sim)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"tilewright {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_show_version)
    ] = False,
) -> None:
    """Write an Ascend NPU operator once, as a Python formula."""


def main(args: list[str] | None = None) -> None:
    _prepare_stdout()
    try:
        try:
            app(args, prog_name="tilewright")
        finally:
            print(end="", flush=True)  # so that a full disk shows now, and not as Python exits
    except (Error, MemoryError) as error:
        print(f"error: {str(error) or 'out of memory'}", file=sys.stderr)
        sys.exit(1 if isinstance(error, SanitizerError) else 2)
    except OSError as error:
        if error.errno not in _CANNOT_WRITE:
            raise
        print(f"error: the output is incomplete: {error.strerror}", file=sys.stderr)
        with suppress(OSError):
            sys.stdout.close()  # or Python would try the rest again
        sys.exit(2)


def _prepare_stdout() -> None:
    if not isinstance(stdout := sys.stdout, io.TextIOWrapper):
        return
    # A file's name need not be text in the terminal's encoding.
    errors = "backslashreplace" if stdout.errors == "strict" else stdout.errors
    stdout.reconfigure(errors=errors)
    if stdout is sys.__stdout__ and isinstance(stdout.buffer, io.RawIOBase):
        # Unbuffered, as under PYTHONUNBUFFERED, Python drops the rest of a short write silently.
        sys.stdout = open(  # noqa: SIM115
            stdout.fileno(), "w", 1, stdout.encoding, errors, closefd=False
        )
