"""`export`: an operator as an Ascend C project."""

from __future__ import annotations

import inspect
import os
import re
import sys
import textwrap
from pathlib import Path

from tilewright.api.operator import Operator, foreach, grad
from tilewright.ascend import lower as lowering
from tilewright.ascend.export.folder import Changes, write_project
from tilewright.ascend.export.project import check_layout, project_files
from tilewright.ascend.isa.chips import DEFAULT_CHIP, Chip, find_chip
from tilewright.ascend.program.definition import build, check_definition
from tilewright.ascend.program.program import Program
from tilewright.ascend.program.tensors import as_dtype
from tilewright.errors import ArgumentTypeError, ArgumentValueError, ExportError
from tilewright.ir.dtypes import DType, TensorType, bfloat16
from tilewright.kernel import Kernel


def export(
    op: Operator | type[Kernel],
    folder: str | os.PathLike[str],
    *,
    layout: str = "standalone",
    chip: Chip | str = DEFAULT_CHIP,
    force: bool = False,
) -> Path:
    """Write an operator or a kernel class as an Ascend C project, and return its folder.

    `layout` is "standalone", "ops-nn" or "direct". A file that has changed since the last export,
    or that no export wrote, is overwritten only with `force`.
    """
    export_changes(op, folder, layout, chip, force)
    return Path(folder)


def export_changes(
    op: object, folder: str | os.PathLike[str], layout: str, chip: Chip | str, force: bool
) -> Changes:
    if not isinstance(folder, str | os.PathLike):
        raise ArgumentTypeError(f"folder is {folder!r}; pass a path")
    if not os.fspath(folder):
        raise ArgumentValueError("folder is empty; pass a path, or '.' for the current folder")
    if not isinstance(force, bool):
        raise ArgumentTypeError(f"force={force!r} is not valid; pass True or False")
    check_layout(layout)
    if isinstance(op, Operator):
        programs, formula = _generated(op, find_chip(chip)), _formula(op)
    elif isinstance(op, type) and issubclass(op, Kernel) and op is not Kernel:
        programs = _hand_written(op, find_chip(chip))
        formula = programs[0].doc
    else:
        raise ArgumentTypeError(
            f"op is {op!r}; pass an operator, such as tilewright.normalize, or a Kernel class"
        )
    files = project_files(programs, layout, formula)
    source = getattr(sys.modules.get(op.__module__), "__file__", None)
    for path in (Path(folder, name) for name in files):
        if source and os.path.realpath(path) == os.path.realpath(source):
            raise ExportError(f"{path} is the operator's own source; name another folder")
    return write_project(Path(folder), files, force)


def _generated(op: Operator, chip: Chip) -> list[Program]:
    graph = op._graph
    dtypes = _on_chip(list(lowering.kernel_dtypes(graph)), chip)
    columns = ([TensorType(dtype, 2)] * len(graph.inputs) for dtype in dtypes)
    return [lowering.lower(graph, column, chip, op._over_lists) for column in columns]


def _hand_written(kernel: type[Kernel], chip: Chip) -> list[Program]:
    check_definition(kernel)
    dtypes = _on_chip(list(dict.fromkeys(map(as_dtype, kernel.dtypes))), chip)
    if not dtypes:
        raise ExportError(f"{kernel.__name__} has no dtype that chip {chip.name} has; add one")
    if all(name in kernel.fixed_dtypes for name in kernel.inputs):
        del dtypes[1:]  # no input could select another
    return [build(kernel, dtype, chip) for dtype in dtypes]


def _on_chip(dtypes: list[DType], chip: Chip) -> list[DType]:
    return [dtype for dtype in dtypes if chip.bfloat16 or dtype != bfloat16]


def _formula(op: Operator) -> str:
    """The function as its author wrote it, or else the graph that it traces to."""
    maker, (source,) = op._recipe
    lead = {foreach: "For each tensor of the lists:\n", grad: "The gradient of:\n"}.get(maker, "")
    if isinstance(source, Operator):
        return lead + _formula(source)
    try:
        text = textwrap.dedent(inspect.getsource(source))
    except (OSError, TypeError):
        text = ""
    start = re.search(rf"^def {re.escape(source.__name__)}\b", text, re.MULTILINE)
    return lead + (text[start.start() :].rstrip() if start else str(op._graph))
