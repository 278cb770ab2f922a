"""Options and output that the commands share."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from tilewright.errors import ArgumentValueError
from tilewright.ir.shapes import Shape, check_rank
from tilewright.writing import replacing

OperatorName = Annotated[
    str, typer.Argument(metavar="OP", help="A built-in operator, or file.py:name.")
]
Attributes = Annotated[
    list[str] | None,
    typer.Option("--attribute", "-a", metavar="NAME=VALUE", help="Such as beta=2 or dim=0,1."),
]
ReportFile = Annotated[
    Path | None, typer.Option("--report", metavar="FILE.html", help="Save a page with plots.")
]
ChipName = Annotated[
    str | None,
    typer.Option(
        "--chip", metavar="CHIP", help="910B1 to 910B4, 910_93, 310B or 950. By default 910B2."
    ),
]
Cores = Annotated[int | None, typer.Option(help="Give the chip so many vector cores.")]
UbBytes = Annotated[int | None, typer.Option(help="Give the chip so much UB.")]
AutoSync = Annotated[
    bool | None,
    typer.Option(help="The compiler's automatic synchronisation; by default the kernel's own."),
]
Timeout = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", help="For each run of native code; by default 60."),
]
Gdb = Annotated[bool, typer.Option("--gdb", help="For C++: run the kernel under gdb.")]
TraceFile = Annotated[
    Path | None, typer.Option(metavar="FILE.json", help="Save the timeline for Perfetto.")
]
AccuracyRule = Annotated[
    str,
    typer.Option("--rule", metavar="RULE", help="mere, mere:0.005, msopst or msopst:0.01,0.05."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the report as JSON.")]
ReadsOut = Annotated[
    bool, typer.Option("--reads-out", help="For an Ascend C folder: its outputs start as zeros.")
]
WritesInputs = Annotated[
    bool, typer.Option("--writes-inputs", help="For an Ascend C folder: it may store to inputs.")
]
ZeroWorkspace = Annotated[
    bool, typer.Option("--zero-workspace", help="For an Ascend C folder: clear its workspace.")
]

_MAX_DIGITS = 18  # so that a size fits in 64 bits
_WORDS = {"true": True, "false": False, "none": None}


def use_gdb() -> None:
    """Run loaded C++ under gdb, for the rest of this command."""
    from tilewright.ascend.load import debugger

    debugger.command()  # refuses at once if there is no gdb
    os.environ[debugger.SETTING] = "1"


def console() -> Console:
    """Without markup, so that file and tensor names print as they are."""
    plain = Console(markup=False, highlight=False, emoji=False)
    if not plain.is_terminal:
        plain.width = 200  # in a file or a pipe, a row stays on one line
    return plain


def table(*columns: str, left: int = 1) -> Table:
    """The first `left` columns hold text, and the rest numbers."""
    result = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, column in enumerate(columns):
        result.add_column(column, justify="left" if index < left else "right", overflow="fold")
    return result


def progress() -> Progress:
    """Shown on a terminal only."""
    errors = Console(stderr=True)
    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    return Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal)


def print_json(report: dict[str, Any]) -> None:
    print(json.dumps({"version": 1} | report, indent=2, allow_nan=False))


def save_trace(path: Path, events: dict[str, Any]) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(events))


def parse_attributes(pairs: Sequence[str] | None) -> dict[str, Any]:
    attributes: dict[str, Any] = {}
    for pair in pairs or ():
        name, _, text = (part.strip() for part in pair.partition("="))
        if not name or not text:
            raise ArgumentValueError(f"-a {pair!r} is not valid; write NAME=VALUE, as in -a beta=2")
        if name in attributes or name == "out":
            raise ArgumentValueError(f"-a {pair!r} is not valid; give each attribute once")
        attributes[name] = _parse_value(text)
    return attributes


def _parse_value(text: str) -> Any:
    """A list, an integer, a float, true, false or none if it reads as one; or else the text."""
    if "," in text or (text[0], text[-1]) in (("[", "]"), ("(", ")")):
        return [
            _parse_value(item.strip()) for item in text.strip("[]()").split(",") if item.strip()
        ]
    for number in int, float:
        with suppress(ValueError):
            return number(text)
    return _WORDS.get(text.lower(), text)


def parse_shape(text: str) -> Shape:
    """300,1001 or 300x1001; an empty text or () is rank 0."""
    sizes = text.strip("[]() ").lower().replace("x", ",").removesuffix(",").split(",")
    if sizes == [""]:
        return ()
    if not all(size.strip().isdecimal() and len(size.strip()) <= _MAX_DIGITS for size in sizes):
        raise ArgumentValueError(f"--shape {text!r} is not valid; write sizes, as in 300,1001")
    shape = tuple(map(int, sizes))
    check_rank(f"--shape {text}", shape)
    return shape
