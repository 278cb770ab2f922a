"""One check from start to end: its cases, their outcomes, and what is kept of failures."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tilewright.ascend.isa.chips import CHIPS, DEFAULT_CHIP
from tilewright.errors import ArgumentTypeError, ArgumentValueError, FileError
from tilewright.files.cases import CaseFile
from tilewright.files.cases.model import Unusable
from tilewright.files.cases.vendor_names import operator_key
from tilewright.kernel import Chip
from tilewright.ops import BUILT_IN
from tilewright.verify.cases.case import Case
from tilewright.verify.cases.from_files import Finder, cases_in, finder_for
from tilewright.verify.cases.generate import CaseOptions, generate
from tilewright.verify.cases.shrink import shrink
from tilewright.verify.judge.comparison import Comparison, Trial
from tilewright.verify.judge.outcome import Outcome, Shrunk, printable
from tilewright.verify.judge.verdict import Rule
from tilewright.verify.report.saving import repeat_command, save_inputs
from tilewright.verify.result import CheckResult
from tilewright.verify.subject import Tensors, pick
from tilewright.verify.workers import run_all

MAX_JOBS = 256
_MAX_SHRUNK = 4
_MAX_SHOWN_ELEMENTS = 1 << 22


@dataclass(frozen=True)
class Request:
    op: Any = None  # None: the built-in that each case of the file names
    inputs: Tensors | None = None
    cases: Path | None = None
    against: Any = None
    on: Sequence[str] | None = None
    chip: Chip = CHIPS[DEFAULT_CHIP]
    rule: Rule = field(default_factory=Rule)
    options: CaseOptions = field(default_factory=CaseOptions)
    jobs: int = 1
    save: Path | None = None
    typed: tuple[str, Sequence[str]] | None = None  # OP and each --against, from a command line

    def __post_init__(self) -> None:
        if type(self.jobs) is not int or not 1 <= self.jobs <= MAX_JOBS:
            raise ArgumentValueError(f"jobs={self.jobs!r} is not valid; pass 1 to {MAX_JOBS}")
        if self.op is None and (self.cases is None or self.against is not None):
            raise ArgumentValueError(
                "no operator is given; name one, or give a file of cases for the built-in ones"
            )
        if self.cases is not None and (self.inputs or self.options.shapes or self.options.domain):
            raise ArgumentValueError(
                f"{self.cases} says what the inputs are; leave out inputs, shapes and the range"
            )
        if self.inputs and self.options.domain:
            raise ArgumentValueError("a range limits generated values; leave it out with inputs")


class Session:
    """Creating one refuses bad input, before anything runs. `cleanup` must outlive it."""

    def __init__(self, request: Request, cleanup: ExitStack) -> None:
        self.request, self._cleanup = request, cleanup
        self._comparisons: dict[str, Comparison] = {}
        self._shrunk: dict[tuple[str, ...], tuple[Case, str]] = {}
        self._largest: dict[str, tuple[tuple[bool, int], Case, str]] = {}
        self._cases = self._find_cases()
        self.total = sum(1 for _ in self._cases())
        if not self.total:
            raise FileError(f"{request.cases} holds no case; add some, or leave it out")

    def _compare(self, op: Any) -> Comparison:
        asked = self.request
        comparison = Comparison.of(
            op, asked.against, asked.on, asked.chip, asked.rule, self._cleanup
        )
        self._comparisons[comparison.subject.name] = comparison
        return comparison

    def _built_in(self, name: str) -> Comparison | None:
        op = BUILT_IN.get(operator_key(name))
        return None if op is None else self._comparisons.get(op.__name__) or self._compare(op)

    def _find_cases(self) -> Callable[[], Iterable[Case]]:
        request, options = self.request, self.request.options
        find: Finder = self._built_in
        comparison = None if request.op is None else self._compare(request.op)
        if comparison:
            _check_attributes(comparison, options)
            if not comparison.reference.follows_inputs and not request.inputs:
                raise ArgumentValueError(
                    f"{comparison.reference.name} is the result for certain inputs; give those too"
                )
        if request.cases is not None:
            file = CaseFile(request.cases)
            find = finder_for(comparison, file) if comparison else find
            return lambda: cases_in(file, find, options)
        assert comparison is not None
        subject = comparison.subject
        if not request.inputs:
            cases = generate(comparison, options)
        elif [isinstance(t, list) for t in request.inputs] == [
            name in subject.lists for name in subject.inputs
        ]:
            cases = [Case.given(subject.name, request.inputs, options.attributes)]
        else:
            wanted = [
                f"[{name}, ...]" if name in subject.lists else name for name in subject.inputs
            ]
            raise ArgumentTypeError(
                f"the inputs do not fit; {subject.name} takes {', '.join(wanted)}"
            )
        return lambda: cases

    def _outcomes(self, case: Case) -> list[Outcome]:
        if case.operator in self._comparisons:
            return self._comparisons[case.operator].outcomes(case)
        return [Outcome(case.name, "", "", "skipped", reason=case.skip)]

    def run(self, on_case: Callable[[list[Outcome]], None] = lambda outcomes: None) -> CheckResult:
        request = self.request
        result = CheckResult(str(request.rule), request.options.seed, request.chip.name)
        result.references = {name: each.reference.name for name, each in self._comparisons.items()}
        jobs = 1 if "gpu" in (request.on or ()) else request.jobs  # CUDA does not survive a fork
        ran: set[str] = set()
        skips: dict[str, Counter[str]] = {}
        for case, outcomes in run_all(self._outcomes, self._cases(), jobs):
            outcomes = [self._follow_up(case, outcome) for outcome in outcomes]
            for outcome in outcomes:
                result._add(outcome)
                if outcome.status != "skipped":
                    ran.add(outcome.target)
                elif outcome.target not in ran and len(skips.get(outcome.target, ())) < 5:
                    skips.setdefault(outcome.target, Counter())[outcome.reason] += 1
            on_case(outcomes)
        if not ran:
            raise _nothing_ran(f"{request.cases or 'the check'} has no usable case", result.skipped)
        for target in sorted(set(request.on or ()) - ran) if result.passed else ():
            raise _nothing_ran(f"no case can run on {target}", skips.get(target, Counter()))
        return result

    def _follow_up(self, case: Case, outcome: Outcome) -> Outcome:
        """Shrinks the first failure of each kind, and notes the best case to show if none fails."""
        if outcome.status == "passed" and case.elements <= _MAX_SHOWN_ELEMENTS:
            rank = outcome.target in ("sim", "ascendc"), case.elements
            if outcome.operator not in self._largest or rank > self._largest[outcome.operator][0]:
                self._largest[outcome.operator] = rank, case, outcome.target
        key = outcome.operator, outcome.kind
        if outcome.status != "failed" or key in self._shrunk or len(self._shrunk) >= _MAX_SHRUNK:
            return outcome
        self._shrunk[key] = case, outcome.target
        comparison = self._comparisons[case.operator]
        small = shrink(comparison, case, outcome.target)
        shrunk = Shrunk(small.outcome.shapes, small.outcome.mismatch)
        is_new = not self.request.inputs or shrunk.shapes != outcome.shapes
        if self.request.save is not None and is_new:
            try:
                files = save_inputs(self.request.save, small, comparison.subject.inputs)
            except FileError as error:  # the verdict matters more than the file
                return replace(outcome, shrunk=shrunk, notes={"not saved": str(error)})
            command = self._command(comparison, case, outcome.target, files)
            shrunk = replace(shrunk, files=files, command=command)
        return replace(outcome, shrunk=shrunk)

    def _command(self, comparison: Comparison, case: Case, target: str, files: list[str]) -> str:
        if self.request.typed is None:
            return ""
        (op, against), rule = self.request.typed, comparison.rule_for(case)
        options = ["--on", target, *(word for each in against for word in ("--against", each))]
        options += ["--chip", self.request.chip.name] * (self.request.chip.name != DEFAULT_CHIP)
        options += ["--rule", str(rule)] * (rule.name != "mere")
        return repeat_command(op or case.operator, files, case.attributes, options)

    def exhibits(self) -> Iterator[tuple[Trial, Sequence[str]]]:
        """Runs again the cases that a report shows, and gives each with its inputs' names."""
        largest = [(case, target) for _, case, target in self._largest.values()]
        for case, target in list(self._shrunk.values()) or largest:
            comparison = self._comparisons[case.operator]
            yield comparison.trials(case, [comparison.target(target)])[0], comparison.subject.inputs


def _check_attributes(comparison: Comparison, options: CaseOptions) -> None:
    subject, known = comparison.subject, comparison.subject.attributes
    for name, value in options.attributes.items():
        if not pick(known, {name: value}):
            names = ", ".join(each.name for each in known)
            fix = f"its attributes are {names}" if known else "it takes none"
            raise ArgumentTypeError(f"{subject.name} has no attribute {name!r}; {fix}")
    for each in known:
        for value in pick([each], options.attributes).values():
            each.parse(value)
    try:
        comparison.require_heeded(options.attributes)
    except Unusable as cause:
        raise ArgumentTypeError(f"{cause}; leave it at its default") from None


def _nothing_ran(problem: str, reasons: Counter[str]) -> ArgumentValueError:
    lines = [f"  {count:,} skipped: {reason}" for reason, count in reasons.most_common(5)]
    return ArgumentValueError(printable("\n".join([problem, *lines])))
