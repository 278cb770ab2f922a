"""From the words of `tilewright check` to a request."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tilewright.api.core_calls import chip_for
from tilewright.cli import common
from tilewright.cli.inputs import Parameters, describe_by_inputs, load_inputs
from tilewright.errors import ArgumentValueError
from tilewright.files.attributes import restore_text
from tilewright.files.cases.vendor_names import operator_key
from tilewright.files.kernels import find_kernel
from tilewright.files.projects import find_project, option_flags
from tilewright.files.references import find_reference
from tilewright.ir.dtypes import parse_dtype
from tilewright.ops import BUILT_IN
from tilewright.verify.cases.options import CaseOptions
from tilewright.verify.judge.references import reference_for
from tilewright.verify.judge.verdict import Rule
from tilewright.verify.session import Request
from tilewright.verify.subject import Subject
from tilewright.verify.targets import parse_targets


def build(
    *,
    name: str | None,
    load_options: dict[str, bool],
    inputs: Sequence[str],
    cases: Path | None,
    on: Sequence[str] | None,
    against: Sequence[str],
    attributes: Sequence[str] | None,
    dtypes: Sequence[str],
    shapes: Sequence[str],
    value_range: str | None,
    only: Sequence[str],
    max_elements: int | None,
    rule: str,
    chip: str | None,
    seed: int,
    jobs: int,
    save: Path,
) -> Request:
    op, reference = None if name is None else _find(name, load_options), find_reference(against)
    tensors = None
    if inputs:
        describe_by_inputs(op, inputs, dtypes, shapes, common.parse_attributes(attributes))
        tensors, dtypes, shapes = _load(op, reference, inputs, dtypes, shapes), [], []
    options = CaseOptions(
        seed,
        restore_text(op, common.parse_attributes(attributes)),
        [parse_dtype(each) for text in dtypes for each in text.split(",")],
        list(map(common.parse_shape, shapes)),
        None if value_range is None else _parse_range(value_range),
        [each for text in only for each in text.split(",")],
        max_elements,
    )
    targets = parse_targets(on) if on else None
    typed = name or "", against, option_flags(load_options)  # for the command that repeats a case
    return Request(
        op,
        tensors,
        cases,
        reference,
        targets,
        chip_for(op, chip),
        Rule.parse(rule),
        options,
        jobs,
        save,
        typed,
    )


def _find(name: str, load_options: dict[str, bool]) -> Any:
    """What `sim` would take, or else a built-in under a vendor's name."""
    project = find_project(name, **load_options)
    try:
        return project or find_kernel(name)
    except ArgumentValueError:
        if name.isidentifier() and operator_key(name) in BUILT_IN:
            return BUILT_IN[operator_key(name)]
        raise


def _load(
    op: Any, against: Any, files: Sequence[str], dtypes: Sequence[str], shapes: Sequence[str]
) -> list[Any]:
    """The tensors of `files`. An input that the reference has as an attribute needs no file."""
    subject = Subject.of(op)
    if formula := reference_for(subject, against).graph:
        subject = subject.beside(formula)
    takes = Parameters(subject.name, subject.inputs, bool(subject.lists), subject.optional)
    return load_inputs(takes, files, dtypes, shapes).tensors


def _parse_range(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.strip("[]() ").split(","))
    except ValueError:
        raise ArgumentValueError(f"--range {text!r} is not valid; write it as -10,10") from None
    return low, high
