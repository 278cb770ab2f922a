"""`export`: an operator as an Ascend C project."""

from __future__ import annotations

import inspect
import os
import re
import sys
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tilewright.api.export_examples import read_examples
from tilewright.api.export_versions import formula_versions
from tilewright.api.operator import Operator, foreach, grad
from tilewright.ascend.export.cann_functions import warn_of_namesake
from tilewright.ascend.export.declaration import Declaration
from tilewright.ascend.export.folder import Changes, write_project
from tilewright.ascend.export.names import operator_names
from tilewright.ascend.export.project import check_layout, project_files
from tilewright.ascend.export.versions import Version, columns_of, with_columns
from tilewright.ascend.isa.chips import DEFAULT_CHIP, Chip, find_chip
from tilewright.ascend.program.definition import build, check_definition, signature_of
from tilewright.ascend.program.tensors import as_dtype
from tilewright.call.signature import Signature
from tilewright.errors import ArgumentTypeError, ArgumentValueError, DTypeError, ExportError
from tilewright.ir.dtypes import DType, bfloat16
from tilewright.kernel import Kernel


def export(
    op: Operator | type[Kernel],
    folder: str | os.PathLike[str],
    *,
    name: str | None = None,
    like: Sequence[Sequence[Any]] | None = None,
    broadcast: bool = True,
    layout: str = "standalone",
    chip: Chip | str = DEFAULT_CHIP,
    force: bool = False,
) -> Path:
    """Write an operator or a kernel class as an Ascend C project, and return its folder.

    `name` is the operator's type, such as "RmsNormV2". `like` lists example calls, which give the
    combinations of dtypes and the variants: each is a list of tensors, with None for one that is
    left out, and may end in a dict of attributes. `layout` is "standalone", "ops-nn" or "direct".
    A file that has changed since the last export, or that no export wrote, is overwritten only
    with `force`. With `broadcast=False` a formula's inputs must all have one shape, which leaves
    the stride code out; a kernel class checks its shapes itself either way.
    """
    export_changes(
        op, folder, name=name, like=like, broadcast=broadcast, layout=layout, chip=chip, force=force
    )
    return Path(folder)


def export_changes(
    op: object,
    folder: str | os.PathLike[str],
    *,
    name: str | None,
    like: object,
    broadcast: bool,
    layout: str,
    chip: Chip | str,
    force: bool,
) -> Changes:
    if not isinstance(folder, str | os.PathLike):
        raise ArgumentTypeError(f"folder is {folder!r}; pass a path")
    if not os.fspath(folder):
        raise ArgumentValueError("folder is empty; pass a path, or '.' for the current folder")
    for option, value in ("force", force), ("broadcast", broadcast):
        if not isinstance(value, bool):
            raise ArgumentTypeError(f"{option}={value!r} is not valid; pass True or False")
    if not isinstance(name, str | None):
        raise ArgumentTypeError(f"name={name!r} is not valid; pass a string such as 'RmsNormV2'")
    check_layout(layout)
    if name is not None:
        operator_names(name)  # refuse it before anything is compiled
    if isinstance(op, Operator):
        signature, versions = formula_versions(op._formula, like, find_chip(chip), broadcast)
    elif isinstance(op, type) and issubclass(op, Kernel) and op is not Kernel:
        signature, versions = kernel_versions(op, like, find_chip(chip))
    else:
        raise ArgumentTypeError(
            f"op is {op!r}; pass an operator, such as tilewright.normalize, or a Kernel class"
        )
    declared = Declaration(
        replace(signature, name=signature.name if name is None else name), versions
    )
    if layout != "direct":
        warn_of_namesake(declared.type, stacklevel=3)
    return write_declared(op, declared, Path(folder), layout, force)


def write_declared(
    op: Operator | type[Kernel], declared: Declaration, folder: Path, layout: str, force: bool
) -> Changes:
    heading = _formula(op) if isinstance(op, Operator) else inspect.cleandoc(op.__doc__ or "")
    files = project_files(declared, layout, heading)
    source = getattr(sys.modules.get(op.__module__), "__file__", None)
    for path in (folder / name for name in files):
        if source and os.path.realpath(path) == os.path.realpath(source):
            raise ExportError(f"{path} is the operator's own source; name another folder")
    return write_project(folder, files, force)


def kernel_versions(
    kernel: type[Kernel], like: object, chip: Chip
) -> tuple[Signature, list[Version]]:
    """A kernel class declares its dtypes. Examples can only pick among them."""
    check_definition(kernel)
    signature = signature_of(kernel)
    columns = dict(zip(map(as_dtype, kernel.dtypes), columns_of(signature), strict=True))
    columns = {dtype: c for dtype, c in columns.items() if chip.bfloat16 or dtype != bfloat16}
    if not columns:
        raise ExportError(f"{kernel.__name__} has no dtype that chip {chip.name} has; add one")
    # The dtype for each combination of inputs. Of several, only the first could ever be selected.
    known: dict[tuple[DType, ...], DType] = {}
    for dtype, column in columns.items():
        known.setdefault(column[: len(signature.inputs)], dtype)
    wanted = list(known) if like is None else []
    for example in [] if like is None else read_examples(signature, like):
        wanted.append(inputs := tuple(tensor.dtype for tensor in example.tensors if tensor))
        if inputs not in known:
            takes = " or ".join(f"({', '.join(map(str, each))})" for each in known)
            raise DTypeError(
                f"{example.label} has the dtypes ({', '.join(map(str, inputs))}), but "
                f"{kernel.__name__} takes {takes}; pass one of those"
            )
    chosen = dict.fromkeys(known[inputs] for inputs in wanted)
    versions = [Version(build(kernel, dtype, chip)) for dtype in chosen]
    return with_columns(signature, [columns[dtype] for dtype in chosen]), versions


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
