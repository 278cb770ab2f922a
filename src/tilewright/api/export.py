"""The steps of an export: check the arguments, choose the versions, and write the project."""

from __future__ import annotations

import inspect
import os
import re
import sys
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeGuard

from tilewright.api.export_examples import first_example, read_examples
from tilewright.api.export_matching import Match
from tilewright.api.export_prescribed import match_formula, prescribed_formula, prescribed_kernel
from tilewright.api.export_versions import formula_versions
from tilewright.api.operator import Operator, foreach, grad
from tilewright.ascend.export.cann_functions import warn_of_namesake
from tilewright.ascend.export.contribution.descriptions import Descriptions, from_docstring
from tilewright.ascend.export.contribution.facts import SUPPORTING_PATHS, Contribution
from tilewright.ascend.export.declaration import Declaration
from tilewright.ascend.export.folder import Changes, write_project
from tilewright.ascend.export.licence import checkout_header, with_header
from tilewright.ascend.export.names import function_name, operator_names
from tilewright.ascend.export.project import check_layout, project_files
from tilewright.ascend.export.prototype import Prototype
from tilewright.ascend.export.several_chips import declare_together, find_chips, joined
from tilewright.ascend.export.versions import Version, columns_of, with_columns
from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.program.definition import build, check_definition, signature_of
from tilewright.ascend.program.tensors import as_dtype
from tilewright.call.signature import Signature
from tilewright.errors import ArgumentTypeError, ArgumentValueError, DTypeError, ExportError
from tilewright.ir.dtypes import DType, bfloat16
from tilewright.kernel import Kernel


def export_changes(
    op: object,
    folder: str | os.PathLike[str],
    *,
    name: str | None,
    prototype: Prototype | None,
    like: object,
    broadcast: bool,
    layout: str,
    chip: Chip | str | Sequence[Chip | str],
    header: str | None,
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
    if not isinstance(header, str | None):
        raise ArgumentTypeError(f"header={header!r} is not valid; pass the licence header's text")
    check_layout(layout)
    if name is not None:
        operator_names(name)  # refuse it before anything is compiled
    if not isinstance(op, Operator) and not _is_kernel_class(op):
        raise ArgumentTypeError(
            f"op is {op!r}; pass an operator, such as tilewright.normalize, or a Kernel class"
        )
    if isinstance(op, Operator):
        op = op._for_call(*first_example(like))
    each = [_declare(op, one, name, prototype, like, broadcast) for one in find_chips(chip, layout)]
    (declared, match), others = each[0], [other for other, _ in each[1:]]
    if prototype and prototype.function and layout == "direct" and name is None:
        declared.name = function_name(prototype.function)
    if layout != "direct":
        warn_of_namesake(declared.type, stacklevel=3)
    return write_declared(op, declared, Path(folder), layout, force, match, header, others)


def _is_kernel_class(op: object) -> TypeGuard[type[Kernel]]:
    return isinstance(op, type) and issubclass(op, Kernel) and op is not Kernel


def _declare(
    op: Operator | type[Kernel],
    chip: Chip,
    name: str | None,
    prototype: Prototype | None,
    like: object,
    broadcast: bool,
) -> tuple[Declaration, Match | None]:
    match = None
    if isinstance(op, Operator) and prototype:
        match = match_formula(op._formula, prototype, like)
        signature, versions = prescribed_formula(op._formula, match, like, chip, broadcast)
    elif isinstance(op, Operator):
        like = op._like if like is None else like
        signature, versions = formula_versions(op._formula, like, chip, broadcast)
    else:
        signature, versions = kernel_versions(op, like, chip)
        if prototype:  # its columns count, so the examples have only been checked
            signature, versions = kernel_versions(op, None, chip)
            match = Match.of(prototype, signature, is_formula=False)
            signature, versions = prescribed_kernel(match, versions)
    if name is not None:
        signature = replace(signature, name=name)
    return Declaration(signature, versions, prototype), match


def write_declared(
    op: Operator | type[Kernel],
    declared: Declaration,
    folder: Path,
    layout: str,
    force: bool,
    match: Match | None = None,
    header: str | None = None,
    others: Sequence[Declaration] = (),
) -> Changes:
    """`others` are the same operator on more chips."""
    if others:
        declare_together([declared, *others])
    renamed = {old: new for old, new in (match.names if match else {}).items() if old != new}
    heading = _formula(op) if isinstance(op, Operator) else inspect.cleandoc(op.__doc__ or "")
    if changes := [f"{old} is {new}" for old, new in renamed.items()]:
        heading += f"\n\nIn {declared.type}, {', '.join(changes)}."
    contribution = None
    if layout == "ops-nn":
        formula = op._formula if isinstance(op, Operator) else None
        if formula and match:
            formula = match.renamed(formula)
        contribution = Contribution(declared, formula, _descriptions(op, declared, match))
        header = checkout_header(folder) if header is None else header
    files = project_files(declared, layout, heading, contribution)
    if others:
        more = {other: project_files(other, layout, heading, contribution) for other in others}
        files = joined({declared: files, **more})
    files = {path: with_header(path, content, header or "") for path, content in files.items()}
    source = getattr(sys.modules.get(op.__module__), "__file__", None)
    for path in (folder / name for name in files):
        if source and os.path.realpath(path) == os.path.realpath(source):
            raise ExportError(f"{path} is the operator's own source; name another folder")
    return write_project(folder, files, force, SUPPORTING_PATHS if contribution else ())


def _descriptions(
    op: Operator | type[Kernel], declared: Declaration, match: Match | None
) -> Descriptions:
    results = [each.name for each in declared.outputs]
    if match is None:
        names = {each.name: each.name for each in declared.tensors}
        names |= {each.name: each.name for each in declared.attributes}
        return from_docstring(op.__doc__ or "", names, results)
    names = dict(zip((each.name for each in match.own.outputs), results, strict=True))
    own = from_docstring(op.__doc__ or "", {**names, **match.names}, results)
    return Descriptions(match.prototype.summary, match.prototype.descriptions).before(own)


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
    function = getattr(source, "forward", source)
    try:
        text = textwrap.dedent(inspect.getsource(function))
    except (OSError, TypeError):
        text = ""
    name = getattr(source, "__name__", "forward")
    start = re.search(rf"^def {re.escape(name)}\b", text, re.MULTILINE)
    if not start:
        return lead + str(op._graph)
    return lead + _numbers_used(function) + text[start.start() :].rstrip()


def _numbers_used(function: Callable[..., object]) -> str:
    """A line for each number that the function takes from around it, which its text lacks."""
    around = inspect.getclosurevars(inspect.unwrap(function))
    named = dict(sorted({**around.globals, **around.nonlocals}.items()))
    numbers = {name: value for name, value in named.items() if type(value) in (int, float)}
    return "".join(f"{name} = {value!r}\n" for name, value in numbers.items())
