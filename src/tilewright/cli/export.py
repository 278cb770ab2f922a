"""`tilewright export`: read the files that the options name, export, and list what changed."""

import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

from tilewright.cli import common
from tilewright.errors import ExportWarning


def export(
    name: Annotated[
        str,
        typer.Argument(
            metavar="OP", help="A built-in, a reference kernel such as LpNormV3, or file.py:name."
        ),
    ],
    folder: Annotated[str, typer.Argument(metavar="DIR", help="The project's folder.")],
    type_name: Annotated[
        str | None,
        typer.Option("--name", metavar="TYPE", help="The operator's type, such as RmsNormV2."),
    ] = None,
    prototype: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="The interface to take: a msopgen JSON, a cann-bench proto.yaml or a *_def.cpp.",
        ),
    ] = None,
    cases: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Example calls, which give the dtypes and the variants."),
    ] = None,
    broadcast: Annotated[
        bool, typer.Option(help="Whether inputs may differ in shape. If not, the code is shorter.")
    ] = True,
    layout: Annotated[
        str, typer.Option(metavar="standalone|ops-nn|direct", help="The kind of project.")
    ] = "standalone",
    chip: Annotated[
        str, typer.Option(help="The chip to write and tune it for. Or two: 910B2,950.")
    ] = "910B2",
    header: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A licence header for the source files. An ops-nn checkout has a default.",
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite changed files.")] = False,
    as_json: common.AsJson = False,
) -> None:
    """Write an operator as an Ascend C project."""
    from tilewright.api.export import export_changes
    from tilewright.files.cases.records import read_text
    from tilewright.files.kernels import find_kernel
    from tilewright.files.prototypes import read_prototype

    op = find_kernel(name)
    prescribed = None if prototype is None else read_prototype(prototype, type_name or op.__name__)
    like = None
    if cases is not None:
        from tilewright.verify.exports import examples_in

        like = examples_in(cases, op, prescribed)
    with warnings.catch_warnings(record=True, action="always", category=ExportWarning) as warned:
        changes = export_changes(
            op,
            folder,
            name=type_name,
            prototype=prescribed,
            like=like,
            broadcast=broadcast,
            layout=layout,
            chip=chip,
            header=None if header is None else read_text(header),
            force=force,
        )
    for warning in warned:
        print(f"warning: {warning.message}", file=sys.stderr)
    if as_json:
        report = {"operator": op.__name__, "folder": folder, "layout": layout}
        common.print_json(report | changes._asdict())
        return
    for verb, paths in ("wrote", changes.written), ("removed", changes.removed):
        for path in paths:
            print(verb, Path(folder, path))
    for path in changes.kept:
        print(f"kept {Path(folder, path)}, which you changed; it is no longer part of the project")
    if changes.unchanged:
        print(f"up to date: {len(changes.unchanged)} of the files in {folder}")
    print(f"{Path(folder, 'README.md')} says how to build it")
