"""An operator beside its reference, on some targets: runs one case and judges it.

A case fails for the shapes or dtypes of its results, for their values by `verdict.py`, or for what
the sanitizer finds; the last of these that holds gives the reason. A refusal skips it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from tilewright.api.operator import Operator
from tilewright.errors import ArgumentTypeError, ArgumentValueError
from tilewright.files.cases.model import Unusable
from tilewright.files.cases.vendor_names import attribute_key
from tilewright.ir import dtypes
from tilewright.ir.attributes import REQUIRED, Attribute
from tilewright.ir.graph import Graph, value_of
from tilewright.ir.nodes import Op, has_movement, walk
from tilewright.kernel import Chip
from tilewright.ops import BUILT_IN
from tilewright.verify.cases.case import Case
from tilewright.verify.judge.errors import wide
from tilewright.verify.judge.indices import relaxed
from tilewright.verify.judge.outcome import Outcome
from tilewright.verify.judge.placement import Stores, place
from tilewright.verify.judge.precision import degree
from tilewright.verify.judge.references import Answer, Reference, in_a_row, reference_for
from tilewright.verify.judge.verdict import Rule, Verdict, judge
from tilewright.verify.subject import Results, Subject, Tensors, members, pick
from tilewright.verify.targets import CoreTarget, Run, Target, default_targets, open_targets

REFUSALS = (Unusable, ArgumentTypeError, ArgumentValueError)
STOPPED_EARLY = "the run stopped early"
_EXTREME = 2.0**32  # the fourth power of a larger number leaves float32's range
_MAX_DEGREE = 8  # so that no float16 counts as large
_OUT_OF_RANGE = (
    "the reference itself leaves float32's range for some very large or very small numbers, "
    "and those results are not judged"
)
_ROUNDED_TO_NAN = "some results are NaN for a number, which the reference's own rounding can cause"


@dataclass(frozen=True)
class Trial:
    """An outcome with all that led to it."""

    outcome: Outcome
    tensors: Tensors = ()
    run: Run = field(default_factory=lambda: Run([]))
    answers: Sequence[Answer] = ()
    verdicts: Sequence[Verdict] = ()  # one for each output; none if there is a `difference`
    difference: str = ""  # between the shapes or dtypes of the results and the reference's

    @property
    def worst_output(self) -> int:
        ranks = [(bool(verdict.kind), verdict.mare) for verdict in self.verdicts]
        return ranks.index(max(ranks)) if ranks else 0


@dataclass(frozen=True)
class Comparison:
    subject: Subject
    reference: Reference
    targets: Sequence[Target]
    rule: Rule

    @staticmethod
    def of(subject: Subject, against: Any, rule: Rule) -> Comparison:
        """With no target yet."""
        reference = reference_for(subject, against)
        if formula := reference.graph:
            subject = subject.beside(formula)
            theirs = reference.op._formula.source.tensors if reference.op else formula.inputs
            if len(subject.inputs) != len(theirs):
                raise ArgumentTypeError(
                    f"{subject.name} takes {', '.join(subject.inputs)}, but its reference "
                    f"{formula.name} takes {', '.join(theirs)}; give another with --against"
                )
        return Comparison(subject, reference, [], rule)

    def on(self, names: Sequence[str] | None, chip: Chip, cleanup: ExitStack) -> Comparison:
        names = names or default_targets(self.subject)
        targets = open_targets(names, self.subject, self.reference.graph, chip, cleanup)
        return replace(self, targets=targets)

    @property
    def graphs(self) -> list[Graph]:
        return list(dict.fromkeys(filter(None, [self.reference.graph, self.subject.graph])))

    @property
    def formulas(self) -> list[Operator]:
        own = self.subject.op if self.subject.graph else None
        return list(dict.fromkeys(filter(None, [self.reference.op, own])))

    @property
    def shared_attributes(self) -> list[Attribute]:
        """Those that both sides heed: the reference's, under the subject's names."""
        theirs = {attribute_key(each.name): each for each in self.reference.attributes}
        return [
            replace(theirs[attribute_key(each.name)], name=each.name)
            for each in self.subject.attributes
            if attribute_key(each.name) in theirs
        ]

    @property
    def is_built_in(self) -> bool:
        return self.subject.op in BUILT_IN.values()

    def require_heeded(self, attributes: Mapping[str, Any]) -> None:
        """An attribute that only one side knows may not leave its default."""
        shared = {attribute_key(each.name) for each in self.shared_attributes}
        sides = [(self.subject.name, self.reference.attributes)]
        if self.reference.follows_inputs:
            sides.append((self.reference.name, self.subject.attributes))
        for other_side, known in sides:
            for each in known:
                value = pick([each], attributes).get(each.name, each.default)
                if attribute_key(each.name) not in shared and value != each.default:
                    raise Unusable(f"{other_side} has no attribute {each.name}")

    def check_values(self, attributes: Mapping[str, Any], complete: bool = False) -> None:
        """Refuses a value of the wrong kind and, in a `complete` call, one that is missing."""
        given = self._completed(attributes)
        for each in self.subject.attributes:
            for value in pick([each], attributes).values():
                each.parse(value)
            if complete and each.default is REQUIRED and not pick([each], given):
                raise ArgumentTypeError(
                    f"{self.subject.name} needs the attribute {each.name}; pass {each.expects}"
                )

    def target(self, name: str) -> Target:
        return next(target for target in self.targets if target.name == name)

    def targets_for(self, case: Case) -> list[Target]:
        return [t for t in self.targets if not (case.formulas_only and isinstance(t, CoreTarget))]

    def outcomes(self, case: Case) -> list[Outcome]:
        return [trial.outcome for trial in self.trials(case, self.targets_for(case))]

    def trials(self, case: Case, targets: Sequence[Target]) -> list[Trial]:
        """The tensors are drawn, and the reference asked, once for all targets."""
        blank = Outcome(
            case.name, case.operator, "", "skipped", case.dtype, case.shapes, case.attributes
        )
        notes = dict(case.notes)
        if case.stated and self.rule.name == "mere" and not self.rule.stated:
            stated = ", ".join(f"{dtype} {value:g}" for dtype, value in case.stated.items())
            notes["precision_thresholds of proto.yaml (applied)"] = stated
        for at, output in enumerate(case.outputs):
            if output.gather or not output.compare:
                how = "held to the values it points at" if output.gather else "not compared"
                notes[f"result {at}, by proto.yaml"] = how
        blanks = [replace(blank, target=target.name, notes=notes) for target in targets]
        try:
            if case.skip:
                raise Unusable(case.skip)
            tensors = case.tensors()
        except Unusable as refusal:
            return [Trial(replace(each, reason=str(refusal))) for each in blanks]
        attributes = self._completed(case.attributes)
        # A generated 1e38 defeats any x * x. That is worth a note, but is no failure.
        lenient = case.generated and _is_extreme(tensors, self._numbers(attributes), self._largest)
        rule = replace(self.rule_for(case), lenient=lenient)
        answers: list[list[Answer]] = []

        def answer(actual: Results) -> list[Answer]:
            if not answers:
                answers.append(self.reference.answer(tensors, attributes, actual))
            if not case.outputs or self._shape_difference(actual, answers[0]):
                return answers[0]
            defaults = {each.name: each.default for each in self.subject.attributes}
            return relaxed(case.outputs, answers[0], actual, tensors, defaults | attributes)

        def attempt(target: Target, outcome: Outcome) -> Trial:
            try:
                run = target.run(tensors, attributes)
                return self._judge(Trial(outcome, tensors, run), answer, rule)
            except REFUSALS as refusal:
                return Trial(replace(outcome, reason=str(refusal)))

        return list(map(attempt, targets, blanks))

    @cached_property
    def _largest(self) -> float:
        """Beyond this a number is extreme. A product of over four inputs overflows sooner."""
        factors = min(max(map(degree, self.graphs), default=0), _MAX_DEGREE)
        return float(2 ** (128 / factors)) if factors > 4 else _EXTREME

    def _numbers(self, attributes: Mapping[str, Any]) -> list[float]:
        """The float attributes, and the powers that a formula makes of them, such as beta**step."""
        numbers = [value for value in attributes.values() if isinstance(value, float)]
        for graph in self.graphs if numbers else ():
            powers = [n for n in walk(graph.outputs) if n.uniform and n.op in (Op.POW, Op.EXP)]
            powers = [node for node in powers if not has_movement([node])]
            with suppress(*REFUSALS):
                values = graph.bind(pick(graph.attributes, attributes)) if powers else {}
                numbers += [value_of(node, values) for node in powers]
        return numbers

    def _completed(self, attributes: Mapping[str, Any]) -> dict[str, Any]:
        """Where only one side has a default, both use it."""
        both = (*self.subject.attributes, *self.reference.attributes)
        lacking = {attribute_key(each.name) for each in both if each.default is REQUIRED}
        defaults = {
            each.name: each.default
            for each in both
            if each.default is not REQUIRED
            and attribute_key(each.name) in lacking
            and not pick([each], attributes)
        }
        return defaults | dict(attributes)

    def rule_for(self, case: Case) -> Rule:
        rule = self.rule
        return replace(
            rule, thresholds=case.thresholds or rule.thresholds, stated=rule.stated or case.stated
        )

    def _judge(self, trial: Trial, answer: Callable[[Results], list[Answer]], rule: Rule) -> Trial:
        results, simulation = trial.run
        findings = simulation.findings if simulation else []
        outcome = replace(trial.outcome, status="passed", findings=findings)
        answers = answer(results)
        if difference := self._shape_difference(results, answers):
            outcome = replace(outcome, status="failed", kind="shape", reason=difference)
        elif difference := self._dtype_difference(results, answers):
            outcome = replace(outcome, status="failed", kind="dtype", reason=difference)
        else:
            # On the AI Core, the sign of a rounded zero is the chip's choice.
            rule = replace(rule, exact=self.reference.exact, signed_zeros=simulation is None)
            pairs = zip(results, answers, strict=True)
            verdicts = [judge(in_a_row(arrays), each.expected, rule) for arrays, each in pairs]
            trial = replace(trial, answers=answers, verdicts=verdicts)
            outcome = self._with_verdicts(outcome, trial)
        has_stopped = simulation is not None and simulation.stopped_early
        if has_stopped:  # what it has stored so far may well be right
            outcome = replace(outcome, status="failed", kind="stopped", reason=STOPPED_EARLY)
        if errors := [finding for finding in findings if finding.severity == "error"]:
            kinds = ", ".join(dict.fromkeys(finding.kind for finding in errors))
            reason = f"the sanitizer finds {kinds}" + f", and {STOPPED_EARLY}" * has_stopped
            outcome = replace(outcome, status="failed", kind=errors[0].kind, reason=reason)
        return replace(trial, outcome=outcome, answers=answers, difference=difference)

    def _shape_difference(self, results: Results, answers: list[Answer]) -> str:
        if len(results) != len(answers):
            return f"it gives {len(results)} results, and the reference {len(answers)}"
        for arrays, (shapes, _, _) in zip(results, answers, strict=True):
            if len(arrays) != len(shapes):
                return f"it gives a list of {len(arrays)}, and the reference of {len(shapes)}"
            for array, shape in zip(arrays, shapes, strict=True):
                # Ascend's host code often writes a scalar as (1,).
                is_scalar = self.subject.graph is None and {array.shape, shape} <= {(), (1,)}
                if array.shape != shape and not is_scalar:
                    return f"the result has shape {array.shape}, and the reference's {shape}"
        return ""

    def _dtype_difference(self, results: Results, answers: list[Answer]) -> str:
        """Widths may differ, as a reference is usually wider. A formula gives only values."""
        if self.reference.graph:
            return ""
        for arrays, answer in zip(results, answers, strict=True):
            for array, dtype in zip(arrays, answer.dtypes, strict=True):
                if (array.dtype in dtypes.FLOATS) != (dtype in dtypes.FLOATS):
                    return (
                        f"the result is {array.dtype} and the reference's is {dtype}: "
                        "one is an integer and the other a float"
                    )
        return ""

    def _with_verdicts(self, outcome: Outcome, trial: Trial) -> Outcome:
        index, verdicts = trial.worst_output, trial.verdicts
        verdict, arrays = verdicts[index], trial.run.results[index]
        outcome = replace(
            outcome,
            mere=max(each.mere for each in verdicts),
            mare=max(each.mare for each in verdicts),
            ulp=max(each.ulp for each in verdicts),
        )
        if any(each.out_of_range for each in verdicts):
            outcome = replace(outcome, notes={**outcome.notes, outcome.operator: _OUT_OF_RANGE})
        if any(each.rounded_to_nan for each in verdicts):
            outcome = replace(outcome, notes={**outcome.notes, outcome.operator: _ROUNDED_TO_NAN})
        if verdict.wrong is None:
            return replace(outcome, excused=any(each.excused for each in verdicts))
        mismatch = place(
            f"out{index}" if len(verdicts) > 1 else "out",
            arrays,
            bool(self.subject.lists),
            trial.answers[index].expected.values,
            verdict.wrong,
            dict(zip(self.subject.inputs, trial.tensors, strict=True)),
            Stores.of(trial.run.simulation, index, arrays),
        )
        return replace(
            outcome, status="failed", kind=verdict.kind, reason=verdict.reason, mismatch=mismatch
        )


def _is_extreme(tensors: Tensors, numbers: Sequence[float], largest: float) -> bool:
    for array in np.array(numbers), *(member for each in tensors for member in members(each)):
        sizes = np.abs(wide(array))
        if np.any(np.isfinite(sizes) & (sizes > 0) & ((sizes > largest) | (sizes < 1 / _EXTREME))):
            return True
    return False
