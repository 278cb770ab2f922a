"""A case file as the example calls of an export."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from tilewright.api.export_examples import LabelledCall
from tilewright.api.export_prescribed import match_formula
from tilewright.api.operator import Operator
from tilewright.ascend.export.prototype import Prototype
from tilewright.errors import FileError
from tilewright.files.cases import CaseFile
from tilewright.files.cases.vendor_names import operator_key
from tilewright.ops import BUILT_IN
from tilewright.verify.cases.from_files import calls_in, cases_in, finder_for
from tilewright.verify.cases.options import CaseOptions
from tilewright.verify.judge.comparison import Comparison
from tilewright.verify.judge.verdict import Rule
from tilewright.verify.subject import Subject


def examples_in(path: Path, op: Any, prototype: Prototype | None = None) -> list[LabelledCall]:
    """The calls of `op` in a case file, as `export` takes them. No data is drawn.

    The file may name attributes as the operator does, or as its prototype does.
    """
    if isinstance(op, Operator):
        op._describe_by(calls_in(CaseFile(path), op))
    try:
        return _calls_of(path, op)
    except FileError:
        if prototype is None or not isinstance(op, Operator):
            raise
    match = match_formula(op._formula, prototype, None)
    own = {new: name for name, new in match.names.items()}
    return [
        LabelledCall(call.label, [{own[name]: value for name, value in call[0].items()}])
        for call in _calls_of(path, Operator(match.renamed(op._formula), op._recipe))
    ]


def _calls_of(path: Path, op: Any) -> list[LabelledCall]:
    subject, file = Subject.of(op), CaseFile(path)
    # Cases are bound to an operator beside its reference. Here nothing is ever compared with it.
    has_formula = subject.graph or operator_key(subject.name) in BUILT_IN
    comparison = Comparison.of(subject, None if has_formula else lambda *_, **__: None, Rule())
    cases = list(cases_in(file, finder_for(comparison, file), CaseOptions()))
    usable = [case for case in cases if not case.skip]
    if not usable:
        why = f" ({cases[0].name}: {cases[0].skip})" if cases else ""
        raise FileError(f"{path} has no case of {op.__name__}{why}; add some, or leave it out")
    by_name = comparison.subject.keywords
    return [
        LabelledCall(f"{path}, {case.name}", [by_name(case.stand_ins(), case.attributes)])
        for case in usable
    ]
