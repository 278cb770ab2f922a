"""The page of `tilewright sim --report`."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tilewright.api.simulate import Estimate, Simulation
from tilewright.errors import ArgumentValueError
from tilewright.files.operators import find_operator
from tilewright.verify.cases.case import Case
from tilewright.verify.judge.comparison import Comparison, Trial
from tilewright.verify.judge.outcome import Outcome
from tilewright.verify.judge.verdict import Rule
from tilewright.verify.report.page import write_sim_report
from tilewright.verify.subject import Subject, Tensors, as_results
from tilewright.verify.targets import Run, Target


@dataclass(frozen=True)
class _Finished(Target):
    done: Run

    def run(self, given: Tensors, attributes: Mapping[str, Any]) -> Run:
        return self.done


def write(
    path: Path,
    op: Any,
    against: str | None,
    tensors: Sequence[Any],
    keywords: Mapping[str, Any],
    result: Estimate,
    passed: bool,
) -> None:
    """`tensors` and `keywords` are those of the call that gave `result`."""
    subject, comparison = Subject.of(op), None
    names = [each.name for each in op.inputs] if subject.is_project else subject.inputs
    given = dict(zip(names, tensors, strict=True))
    formula = find_operator(against) if against else None
    with suppress(ArgumentValueError):  # there may be no formula to hold it against
        comparison = Comparison.of(op, formula, ["sim"], result.chip, Rule(), ExitStack())
        subject = comparison.subject
    attributes = {**keywords, **{name: given[name].item() for name in subject.modes}}
    case = Case.given(subject.name, [given[name] for name in subject.inputs], attributes)
    outcome = Outcome("", subject.name, "sim", "skipped", case.dtype, case.shapes, attributes)
    trial, summary = Trial(outcome), "An estimate: no value is computed, and nothing is checked."
    if isinstance(result, Simulation):
        run, count = Run(as_results(result.output), result), len(result.findings)
        summary = f"{count or 'No'} finding{'s' * (count != 1)}."
        if comparison:
            (trial,) = comparison.trials(case, [_Finished("sim", subject, run)])
            summary += f" Values are held against {comparison.reference.name}."
        else:
            summary += " Values are not checked; name a formula with --against."
        trial = replace(trial, outcome=replace(trial.outcome, findings=result.findings), run=run)
    write_sim_report(path, passed, summary, result, trial, subject.inputs)
