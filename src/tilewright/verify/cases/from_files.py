"""Matching the cases of a file to an operator's inputs and attributes.

`files.cases` reads what a row states. Here that becomes calls of one operator. A row that is no
call of it is a `Misfit`, and stops the check before anything runs; one that is merely `Unusable`
is skipped with its reason.
"""

from __future__ import annotations

import math
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from tilewright.api.operator import Operator
from tilewright.call.signature import Arguments
from tilewright.errors import ArgumentTypeError, ArgumentValueError, FileError
from tilewright.files.attributes import restore_text
from tilewright.files.cases import CaseFile, Entry
from tilewright.files.cases.limits import MAX_CASES
from tilewright.files.cases.model import (
    DEFAULT,
    Input,
    Misfit,
    StatedCase,
    TensorSpec,
    Unusable,
    flatten,
)
from tilewright.files.cases.records import refusal
from tilewright.files.cases.values import Uniform, draw_tensor
from tilewright.files.cases.vendor_names import DISPENSABLE, attribute_key, operator_key
from tilewright.ir.attributes import Kind
from tilewright.verify.cases.case import Case
from tilewright.verify.cases.options import NOT_PICKED, CaseOptions
from tilewright.verify.judge.comparison import Comparison
from tilewright.verify.judge.outcome import printable
from tilewright.verify.subject import Subject, pick

Finder = Callable[[str], Comparison | None]  # by the operator that a case names
_MISFITS_SHOWN = 20


def finder_for(comparison: Comparison, file: CaseFile) -> Finder:
    """A file for a single operator also serves one of the user's own, whatever its name."""
    subject = comparison.subject
    keys = {"", operator_key(subject.name), *(operator_key(g.name) for g in comparison.graphs)}
    if not comparison.is_built_in:
        named = {operator_key(entry.operator) for entry in file if entry.has_shapes}
        keys |= named if len(named) == 1 else set()
    return lambda name: comparison if operator_key(name) in keys else None


def cases_in(file: CaseFile, find: Finder, options: CaseOptions) -> Iterator[Case]:
    """Raises at the end if some rows are no calls of their operator, and names them."""
    count, misfits = 0, []
    for entry in file:
        try:
            cases = _cases_of(file, entry, find(entry.operator), options)
        except Misfit as cause:
            misfits.append(printable(f"{entry.row}: {cause}"))
            continue
        count += len(cases)
        if count > MAX_CASES:
            cause_text = f"the file has more than the limit of {MAX_CASES:,} cases; split it"
            raise refusal(file.path, entry.row, cause_text)
        yield from cases
    if misfits:
        more = len(misfits) - _MISFITS_SHOWN
        lines = misfits[:_MISFITS_SHOWN] + [f"and {more:,} more rows"] * (more > 0)
        heading = f"{file.path} has cases that do not fit their operator; correct or remove them"
        raise FileError("\n  ".join([heading, *lines]))


def calls_in(file: CaseFile, op: Operator) -> Iterator[Arguments]:
    """The rows as calls of a formula, without data. It takes no trace to read them."""
    source = op._formula.source
    names = {attribute_key(name): name for name in source.defaults}
    for entry in file:
        with suppress(Unusable):
            for stated in entry.cases():
                inputs: list[Input] = list(stated.inputs)
                for position in stated.left_out:
                    inputs.insert(position, None)
                inputs += [None] * (len(source.tensors) - len(inputs))
                given = {names.get(attribute_key(n)): v for n, v in stated.attributes.items()}
                attributes = {n: v for n, v in given.items() if n and v is not DEFAULT}
                yield Arguments(tuple(Case("", "", inputs).stand_ins()), attributes, None)


def names_of(entry: Entry) -> list[str]:
    """What a case can be picked by: its id or name, "case 3" and "line 7"."""
    return [entry.name, _title(entry), *re.findall(r"\w+ \d+", entry.row)]


def _title(entry: Entry) -> str:
    return f"{entry.name} ({entry.row})" if entry.name else entry.row


def _cases_of(
    file: CaseFile, entry: Entry, comparison: Comparison | None, options: CaseOptions
) -> list[Case]:
    name = _title(entry)
    if not options.picks(*names_of(entry)):
        return [Case(name, "", skip=NOT_PICKED)]
    if comparison is None:
        why = f"it is for another operator, {entry.operator}"
        why = why if entry.operator else "it names no operator; give OP"
        return [Case(name, "", skip=why if entry.has_shapes else "the row has no shapes")]
    blank, found = Case(name, comparison.subject.name), []
    try:
        for stated in entry.cases():
            start = _with_prototype(blank, file, entry) if stated.is_task else blank
            found += _bind(stated, start, comparison, options)
    except Unusable as cause:
        found = [replace(blank, skip=str(cause))]
    cases = []
    for number, case in enumerate(found, 1):
        if options.dtypes and not case.skip and case.dtype not in map(str, options.dtypes):
            case = replace(case, skip=f"its dtype is {case.dtype}, which was not asked for")
        cases.append(replace(case, name=f"{name} #{number}") if len(found) > 1 else case)
    return list(map(options.capped, cases))


def _with_prototype(case: Case, file: CaseFile, entry: Entry) -> Case:
    operator, thresholds, outputs = file.judging
    is_its_own = not operator or operator_key(operator) == operator_key(entry.operator)
    return replace(case, stated=thresholds, outputs=outputs) if is_its_own else case


def _bind(
    stated: StatedCase, blank: Case, comparison: Comparison, options: CaseOptions
) -> list[Case]:
    """`blank` with the inputs and attributes of `stated`, under the operator's own names."""
    subject, inputs = comparison.subject, list(stated.inputs)
    for position in stated.left_out:
        if subject.optional.intersection(subject.inputs[position : position + 1]):
            inputs.insert(position, None)
    # The data follows from what a case says, not from where it stands or how its file is saved.
    content = [(each.shape, each.dtype.name) for each in flatten(inputs)]
    seed = options.seed, zlib.crc32(repr(content).encode())
    known = [*comparison.reference.attributes] or [*subject.attributes]
    given, notes = dict(stated.attributes), dict(stated.notes)
    if len(inputs) == len(subject.inputs) + 1 and known and _is_mode(inputs):
        given[known[0].name] = inputs.pop()
    rng = np.random.default_rng(seed)
    attributes: dict[str, Any] = {}
    for position, (name, value) in enumerate(given.items()):
        if value is DEFAULT:
            continue
        if isinstance(value, TensorSpec):
            value = draw_tensor(value.values, rng, (), value.dtype).item()
        by_name = pick(subject.attributes, {name: value}) or pick(known, {name: value})
        if not by_name and stated.by_position and position < len(known):
            by_name = {known[position].name: value}
        if by_name.keys() & attributes.keys():
            raise Misfit(f"it gives the attribute {name} twice")
        if not by_name and attribute_key(name) not in _dispensable(comparison):
            names = ", ".join(each.name for each in subject.attributes)
            fix = f"its attributes are {names}" if names else "it takes none"
            raise Misfit(f"{subject.name} has no attribute {name}; {fix}")
        attributes |= by_name
        notes |= {} if by_name else {f"{name} (not applied)": str(value)}
    attributes = pick(subject.attributes, options.attributes) | attributes
    for each in (*subject.attributes, *known):
        if each.name in attributes and each.kind is not Kind.NUMBER:
            attributes[each.name] = _whole(attributes[each.name])
    attributes = restore_text(subject.op, attributes)
    try:
        comparison.check_values(attributes, complete=True)
    except (ArgumentTypeError, ArgumentValueError) as cause:
        raise Misfit(str(cause)) from None
    comparison.require_heeded(attributes)
    return [
        replace(
            blank,
            inputs=each,
            attributes=attributes,
            seed=(*seed, number),
            notes=notes,
            thresholds=stated.thresholds,
        )
        for number, each in enumerate(_arrange(inputs, subject, stated.may_have_optional_inputs))
    ]


def _whole(value: Any) -> Any:
    """Spreadsheets and data frames write the axis 1 as 1.0."""
    if isinstance(value, list):
        return list(map(_whole, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _dispensable(comparison: Comparison) -> list[str]:
    names = [comparison.subject.name, *(graph.name for graph in comparison.graphs)]
    return [each for name in names for each in DISPENSABLE.get(operator_key(name), ())]


def _is_mode(inputs: Sequence[Input]) -> bool:
    """Whether a list is followed by one integer, as in the vendor's older foreach calls."""
    last = inputs[-1]
    return (
        isinstance(inputs[0], list)
        and isinstance(last, TensorSpec)
        and last.dtype.kind in "iu"
        and math.prod(last.shape) == 1
        and isinstance(last.values, Uniform)
    )


def _arrange(inputs: list[Input], subject: Subject, may_be_optional: bool) -> list[list[Input]]:
    """The calls that a case stands for: an operator without lists takes each member in turn."""
    count = len(subject.inputs)
    lists = [each for each in inputs if isinstance(each, list)]
    wants_lists = [name in subject.lists for name in subject.inputs]
    if all(wants_lists) and not lists and len(inputs) % count == 0:
        size, flat = len(inputs) // count, flatten(inputs)
        return [[flat[index * size : (index + 1) * size] for index in range(count)]]
    inputs = subject.padded(inputs)
    if len(inputs) != count:
        raise (Unusable if may_be_optional and len(inputs) > count else Misfit)(
            f"it has {len(inputs)} inputs, but {subject.name} takes {', '.join(subject.inputs)}"
        )
    given = zip(inputs, wants_lists, strict=True)
    if all(each is None or isinstance(each, list) == wanted for each, wanted in given):
        return [inputs]
    if not any(wants_lists) and len(lists) == count and len(set(map(len, lists))) == 1 and lists[0]:
        return [list(each) for each in zip(*lists, strict=True)]
    raise Unusable(f"its lists of tensors are not those that {subject.name} takes")
