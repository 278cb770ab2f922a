"""The one call that `tilewright sim` makes, judged by the same code as a case of `check`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tilewright.api.simulate import Estimate, Simulation
from tilewright.errors import ArgumentTypeError, ArgumentValueError
from tilewright.files.cases.model import Unusable
from tilewright.verify.cases.case import Case
from tilewright.verify.judge.comparison import STOPPED_EARLY, Comparison, Trial
from tilewright.verify.judge.errors import wide
from tilewright.verify.judge.outcome import Outcome, plain_json
from tilewright.verify.judge.references import in_a_row
from tilewright.verify.judge.verdict import Rule
from tilewright.verify.subject import Subject, Tensors, as_results
from tilewright.verify.targets import Run, Target


@dataclass(frozen=True)
class _Finished(Target):
    """A run that has been made already."""

    done: Run

    def run(self, given: Tensors, attributes: Mapping[str, Any]) -> Run:
        return self.done


@dataclass(frozen=True)
class OneRun:
    """A call with its reference. Creating one refuses a reference that does not fit."""

    subject: Subject
    case: Case
    comparison: Comparison | None  # None: there is nothing to hold it against

    @staticmethod
    def of(op: Any, arguments: Mapping[str, Any], against: Any, rule: Rule) -> OneRun:
        """`arguments` are the call's tensors and attributes, by name."""
        subject = Subject.of(op)
        if subject.is_project:  # with the optional inputs that this call has
            names = tuple(each.name for each in op.inputs if each.name in arguments)
            subject = replace(subject, inputs=names)
        try:
            comparison = Comparison.of(subject, against, rule)
            subject = comparison.subject
        except (ArgumentTypeError, ArgumentValueError):
            if against is not None:
                raise
            comparison = None
        attributes = {
            name: value.flat[0].item() if name in subject.modes else value
            for name, value in arguments.items()
            if name not in subject.inputs
        }
        if comparison and against is None:
            try:
                comparison.require_heeded(attributes)
            except Unusable:  # the built-in of that name computes something else
                comparison = None
        tensors = subject.spare([arguments.get(name) for name in subject.inputs])
        return OneRun(subject, Case.given(subject.name, tensors, attributes), comparison)

    def judge(self, result: Estimate) -> Judged:
        case = self.case
        blank = Outcome(
            "", case.operator, "sim", "skipped", case.dtype, case.shapes, case.attributes
        )
        if not isinstance(result, Simulation):
            return Judged(Trial(blank), result, "an estimate computes no value")
        run = Run(as_results(result.output), result)
        if result.stopped_early:
            trial, why = Trial(replace(blank, status="failed")), STOPPED_EARLY
        elif self.comparison is None:
            trial, why = Trial(blank), "name a formula with --against"
        else:
            (trial,) = self.comparison.trials(case, [_Finished("sim", self.subject, run)])
            why = "" if trial.answers else trial.outcome.reason
        trial = replace(trial, outcome=replace(trial.outcome, findings=result.findings), run=run)
        return Judged(trial, result, why, self.comparison.reference.name if self.comparison else "")


@dataclass(frozen=True)
class Judged:
    trial: Trial
    result: Estimate
    unchecked: str  # why the values were not judged; empty if they were
    reference: str = ""

    @property
    def passed(self) -> bool:
        outcome = self.trial.outcome
        has_errors = any(finding.severity == "error" for finding in outcome.findings)
        return not has_errors and outcome.status != "failed"

    @property
    def summary(self) -> str:
        if not isinstance(self.result, Simulation):
            return "An estimate: no value is computed, and nothing is checked."
        count = len(self.result.findings)
        values = (
            f"not checked; {self.unchecked}" if self.unchecked else f"held against {self.reference}"
        )
        return f"{count or 'No'} finding{'s' * (count != 1)}. Values are {values}."

    def accuracy(self) -> dict[str, Any] | None:
        """Of the values alone, whatever the findings. None if they were not judged."""
        if self.unchecked:
            return None
        trial = self.trial
        count = sum(array.size for arrays in trial.run.results for array in arrays)
        if not trial.verdicts:  # the shapes or dtypes differ
            reason = trial.difference
            return {
                "values": count,
                "wrong": max(count, 1),
                "largest_error": None,
                "reason": reason,
            }
        largest = 0.0
        for arrays, answer in zip(trial.run.results, trial.answers, strict=True):
            with np.errstate(all="ignore"):
                errors = np.abs(wide(in_a_row(arrays)) - answer.expected.values)
            largest = max(largest, float(errors.max(initial=0, where=np.isfinite(errors))))
        flags = [verdict.wrong for verdict in trial.verdicts if verdict.wrong is not None]
        record = {
            "values": count,
            "wrong": sum(int(np.count_nonzero(each)) for each in flags),
            "largest_error": largest,
            "reason": trial.verdicts[trial.worst_output].reason,
            **{name: getattr(trial.outcome, name) for name in ("mere", "mare", "ulp", "excused")},
        }
        return dict(plain_json(record))
