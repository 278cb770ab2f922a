"""The totals of a check. Their size does not grow with the number of cases."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tilewright.ascend.sim.findings import Finding
from tilewright.verify.judge.outcome import Outcome, plain_json, printable

MAX_KEPT = 100  # failures, warnings, notes and reasons for skipping
_REASONS_SHOWN = 5
_OTHER = "other reasons"


@dataclass
class Row:
    """An operator on one target in one dtype. The figures are the worst of its unexcused cases."""

    operator: str
    target: str
    dtype: str
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    excused: int = 0
    mere: float = 0.0
    mare: float = 0.0
    ulp: float = 0.0

    @property
    def verdict(self) -> str:
        return "FAIL" if self.failed else "pass" if self.passed else "-"

    @property
    def figures(self) -> tuple[str, str, str]:
        if self.passed + self.failed == self.excused:
            return "-", "-", "-"
        ulp = f"{self.ulp:.2f}" if self.ulp < 100 else f"{self.ulp:.1e}"
        return f"{self.mere:.1e}", f"{self.mare:.1e}", ulp


@dataclass(repr=False)
class CheckResult:
    """Counts are of runs: a case on two targets counts twice."""

    rule: str
    seed: int
    chip: str
    references: dict[str, str] = field(default_factory=dict)  # by operator
    counts: Counter[str] = field(default_factory=Counter)  # "passed", "failed" and "skipped"
    failures: list[Outcome] = field(default_factory=list)  # the first ones
    skipped: Counter[str] = field(default_factory=Counter)  # by reason
    warnings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # tolerances that files state, and so on
    required: Sequence[str] = ()  # the targets that were asked for by name
    _ran: set[tuple[str, str]] = field(default_factory=set)  # operators with their targets
    _skips: dict[tuple[str, str], Counter[str]] = field(default_factory=dict)  # their first reasons
    _rows: dict[tuple[str, str, str], Row] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return bool(self.counts["passed"]) and not self.counts["failed"] and not self.refusal

    @property
    def verdict(self) -> str:
        return "PASS" if self.passed else "FAIL" if self.counts["failed"] else "INCOMPLETE"

    @property
    def not_run(self) -> dict[str, list[str]]:
        """For each target, the operators all of whose cases were skipped there."""
        found: dict[str, list[str]] = {}
        for operator, target in sorted(self._skips.keys() - self._ran):
            found.setdefault(target, []).append(operator)
        return found

    @property
    def refusal(self) -> str:
        """Why nothing ran on a target that was asked for by name. Empty if all of them ran."""
        lines = []
        for target in self.required:
            if all(target != other for _, other in self._ran):
                skips = (reasons for (_, other), reasons in self._skips.items() if other == target)
                lines.append(with_reasons(f"no case can run on {target}", sum(skips, Counter())))
        return "\n".join(lines)

    def __bool__(self) -> bool:
        return self.passed

    @property
    def rows(self) -> Sequence[Row]:
        return [self._rows[key] for key in sorted(self._rows)]

    def _add(self, outcome: Outcome) -> None:
        self.counts[outcome.status] += 1
        self._track_target(outcome)
        if outcome.dtype or outcome.status == "failed":
            self._add_to_row(outcome)
        if outcome.status == "skipped":
            has_room = outcome.reason in self.skipped or len(self.skipped) < MAX_KEPT
            self.skipped[outcome.reason if has_room else _OTHER] += 1
        if outcome.status == "failed" and (len(self.failures) < MAX_KEPT or outcome.shrunk):
            self.failures.append(outcome)
        for finding in outcome.findings:
            is_new = all(_site(finding) != _site(known) for known in self.warnings)
            if finding.severity == "warning" and is_new and len(self.warnings) < MAX_KEPT:
                self.warnings.append(finding)
        for name in outcome.notes.keys() - {"note"}:
            note = f"{name}: {outcome.notes[name]}"
            if note not in self.notes and len(self.notes) < MAX_KEPT:
                self.notes = sorted([*self.notes, note])

    def _track_target(self, outcome: Outcome) -> None:
        key = outcome.operator, outcome.target
        if outcome.status != "skipped":
            self._ran.add(key)
        elif outcome.target:
            reasons = self._skips.setdefault(key, Counter())
            if outcome.reason in reasons or len(reasons) < _REASONS_SHOWN:
                reasons[outcome.reason] += 1

    def _add_to_row(self, outcome: Outcome) -> None:
        key = outcome.operator, outcome.target, outcome.dtype
        row = self._rows.setdefault(key, Row(*key))
        setattr(row, outcome.status, getattr(row, outcome.status) + 1)
        row.excused += outcome.excused
        for name in () if outcome.excused else ("mere", "mare", "ulp"):
            setattr(row, name, max(getattr(row, name), getattr(outcome, name) or 0.0))

    @property
    def title(self) -> str:
        if len(self.references) != 1:
            return f"{len(self.references)} operators against their formulas in float64"
        ((operator, reference),) = self.references.items()
        own = reference == f"{operator} in float64"
        return f"{operator} against {'its formula in float64' if own else reference}"

    @property
    def footnote(self) -> str:
        excused = sum(row.excused for row in self.rows)
        note = (
            f"Not in these figures: {excused:,} passed where float32 itself cancels or underflows."
        )
        return note if excused else ""

    @property
    def totals(self) -> str:
        counts = ", ".join(f"{self.counts[s]:,} {s}" for s in ("passed", "failed", "skipped"))
        return "; ".join([counts, *self.gaps])

    @property
    def gaps(self) -> list[str]:
        """`not_run` in words."""
        several = len(self.references) > 1
        return [
            f"nothing ran on {target}" + f" for {', '.join(operators)}" * several
            for target, operators in self.not_run.items()
        ]

    @property
    def examples(self) -> Sequence[Outcome]:
        """The failures that were shrunk: one of each kind."""
        return [each for each in self.failures if each.shrunk] or self.failures[:1]

    def __repr__(self) -> str:
        return f"<CheckResult: {self.totals}>"

    def __str__(self) -> str:
        parts = with_reasons(self.totals, self.skipped), *map(str, self.examples)
        return printable("\n".join(parts))

    def as_json(self) -> dict[str, Any]:
        summary = {
            "passed": self.passed,
            "counts": {status: self.counts[status] for status in ("passed", "failed", "skipped")},
            "rule": self.rule,
            "seed": self.seed,
            "chip": self.chip,
            "references": self.references,
            "rows": [vars(row) for row in self.rows],
            "skipped": self.skipped,
            "not_run": self.not_run,
            "notes": self.notes,
        }
        return dict(plain_json(summary))


def with_reasons(problem: str, reasons: Counter[str]) -> str:
    lines = [f"  {count:,} skipped: {why}" for why, count in reasons.most_common(_REASONS_SHOWN)]
    return printable("\n".join([problem, *lines]))


def _site(finding: Finding) -> tuple[str, str, int]:
    return finding.kind, finding.file, finding.line
