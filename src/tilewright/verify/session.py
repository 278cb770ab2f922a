"""One check from start to end: its cases, their outcomes, and what is kept of failures.

Cases are generated, read from a file or given. They hold no data until a `Comparison` runs them,
perhaps in a worker. The first failure of each kind is then shrunk and saved, in this process.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from tilewright.api.operator import Operator
from tilewright.ascend.isa.chips import CHIPS, DEFAULT_CHIP
from tilewright.ascend.sim.explain.steps import Explanation
from tilewright.call.signature import Arguments
from tilewright.errors import ArgumentTypeError, ArgumentValueError, FileError, UnsupportedError
from tilewright.files.cases import CaseFile
from tilewright.files.cases.model import Unusable
from tilewright.files.cases.vendor_names import operator_key
from tilewright.ir.dtypes import parse_dtype
from tilewright.kernel import Chip
from tilewright.ops import BUILT_IN
from tilewright.verify.cases.case import Case
from tilewright.verify.cases.from_files import Finder, calls_in, cases_in, finder_for, names_of
from tilewright.verify.cases.generate import generate
from tilewright.verify.cases.options import CaseOptions, is_named
from tilewright.verify.cases.shrink import shrink
from tilewright.verify.comparisons import Comparisons
from tilewright.verify.judge.comparison import Comparison, Trial
from tilewright.verify.judge.outcome import Outcome, Shrunk
from tilewright.verify.judge.verdict import Rule
from tilewright.verify.report.saving import repeat_command, save_inputs
from tilewright.verify.result import CheckResult, with_reasons
from tilewright.verify.subject import Subject, Tensors, pick
from tilewright.verify.workers import check_workers, run_all

_MAX_SHRUNK = 4
_NAMES_SHOWN = 5
_MAX_SHOWN_ELEMENTS = 1 << 22  # of a passed case that the report runs again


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
    # From a command line: OP, each --against, and the flags of tw.load's options.
    typed: tuple[str, Sequence[str], Sequence[str]] | None = None
    executor: Executor | None = None

    def __post_init__(self) -> None:
        check_workers(self.jobs, self.executor)
        if self.op is None and (self.cases is None or self.against is not None):
            raise ArgumentValueError(
                "no operator is given; name one, or give a file of cases for the built-in ones"
            )
        if self.cases is not None and (self.inputs or self.options.shapes or self.options.domain):
            raise ArgumentValueError(
                f"{self.cases} says what the inputs are; leave out inputs, shapes and the range, "
                "or pick among its cases with --case and --max-elements"
            )
        if self.inputs and self.options.only:
            raise ArgumentValueError("the inputs are the only case; leave out which to pick")
        if self.inputs and self.options.domain:
            raise ArgumentValueError("a range limits generated values; leave it out with inputs")


def _calls_of(op: Operator, request: Request) -> Iterator[Arguments]:
    """Calls by which to describe a formula that no guessed call suits."""
    if request.cases is not None:
        yield from calls_in(CaseFile(request.cases), op)
    elif request.inputs:
        yield op._formula.signature.sort(request.inputs, request.options.attributes)
    else:
        for shapes, attributes in op._examples:
            tensors = [np.broadcast_to(np.float32(0), shape) for shape in shapes]
            given = tuple([each] if op._over_lists else each for each in tensors)
            yield Arguments(given, attributes, None)


class Session:
    """Creating one refuses bad input, before anything runs. `cleanup` must outlive it."""

    def __init__(self, request: Request, cleanup: ExitStack) -> None:
        self.request = request
        self._comparisons = Comparisons(
            request.against, request.on, request.chip, request.rule, cleanup
        )
        self._shrunk: dict[tuple[str, ...], tuple[Case, str]] = {}
        self._largest: dict[str, tuple[tuple[bool, int], Case, str]] = {}
        self._cases = self._find_cases()
        self.total = sum(1 for _ in self._cases())
        if not self.total:
            raise FileError(f"{request.cases} holds no case; add some, or leave it out")

    def _built_in(self, name: str) -> Comparison | None:
        op = BUILT_IN.get(operator_key(name))
        known = self._comparisons
        return None if op is None else known.get(op.__name__) or known.add(op)

    def _find_cases(self) -> Callable[[], Iterable[Case]]:
        request, options = self.request, self.request.options
        find: Finder = self._built_in
        for op in request.op, request.against:
            if isinstance(op, Operator):
                op._describe_by(_calls_of(op, request))
        comparison = None if request.op is None else self._comparisons.add(request.op)
        if comparison:
            _check_attributes(comparison, options)
            if not comparison.reference.follows_inputs and not request.inputs:
                raise ArgumentValueError(
                    f"{comparison.reference.name} is the result for certain inputs; give those too"
                )
        if request.cases is not None:
            file = CaseFile(request.cases)
            _check_picked(options, (names_of(entry) for entry in file), str(request.cases))
            find = finder_for(comparison, file) if comparison else find
            return lambda: cases_in(file, find, options)
        assert comparison is not None
        subject = comparison.subject
        if not request.inputs:
            cases = generate(comparison, options)
            _check_picked(options, ([case.name] for case in cases), "the generated check")
        elif _fit(inputs := subject.padded(request.inputs), subject):
            cases = [options.capped(Case.given(subject.name, inputs, options.attributes))]
        else:
            wanted = [
                f"[{name}, ...]" if name in subject.lists else name for name in subject.inputs
            ]
            raise ArgumentTypeError(
                f"the inputs do not fit; {subject.name} takes {', '.join(wanted)}"
            )
        return lambda: cases

    def run(self, on_case: Callable[[list[Outcome]], None] = lambda outcomes: None) -> CheckResult:
        request = self.request
        result = CheckResult(str(request.rule), request.options.seed, request.chip.name)
        result.references = {name: each.reference.name for name, each in self._comparisons.items()}
        jobs = 1 if "gpu" in (request.on or ()) else request.jobs  # CUDA does not survive a fork
        result.required = request.on or ()
        if request.executor is None:  # whose workers build for themselves
            self._prepare_targets()
        judge = self._comparisons.outcomes
        for case, outcomes in run_all(judge, self._cases(), jobs, request.executor):
            outcomes = [self._follow_up(case, outcome) for outcome in outcomes]
            for outcome in outcomes:
                result._add(outcome)
            on_case(outcomes)
        if not result.counts["passed"] + result.counts["failed"]:
            problem = f"{request.cases or 'the check'} has no usable case"
            raise ArgumentValueError(with_reasons(problem, result.skipped))
        return result

    def _prepare_targets(self) -> None:
        for name, comparison in self._comparisons.items():
            for target in comparison.targets:
                cases = (c for c in self._cases() if c.operator == name and not c.skip)
                target.prepare((case.stand_ins(), case.attributes) for case in cases)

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
        shrunk = Shrunk(small.outcome.shapes, small.outcome.mismatch, chain=_chain(small))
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
        (op, against, flags), rule = self.request.typed, comparison.rule_for(case)
        options = ["--on", target, *(word for each in against for word in ("--against", each))]
        options += ["--chip", self.request.chip.name] * (self.request.chip.name != DEFAULT_CHIP)
        options += flags
        spelled = rule.spelled_for(parse_dtype(case.dtype or "float32"))
        options += ["--rule", spelled] * (spelled != "mere")
        return repeat_command(op or case.operator, files, case.attributes, options)

    def exhibits(self) -> Iterator[tuple[Trial, Sequence[str]]]:
        """Runs again the cases that a report shows, and gives each with its inputs' names."""
        largest = [(case, target) for _, case, target in self._largest.values()]
        for case, target in list(self._shrunk.values()) or largest:
            comparison = self._comparisons[case.operator]
            yield comparison.trials(case, [comparison.target(target)])[0], comparison.subject.inputs


def _chain(trial: Trial) -> Explanation:
    """How a simulation made the value that its mismatch shows."""
    run, mismatch = trial.run.simulation, trial.outcome.mismatch
    if run is None or mismatch is None or run.stopped_early:
        return Explanation()
    output = sum(map(len, trial.run.results[: trial.worst_output])) + mismatch.member
    try:
        return run.explain(mismatch.index or 0, output)
    except (ArgumentValueError, UnsupportedError):  # it does not repeat, or is too large to record
        return Explanation()


def _fit(inputs: Tensors, subject: Subject) -> bool:
    return len(inputs) == len(subject.inputs) and all(
        name in subject.optional
        if each is None
        else isinstance(each, list) == (name in subject.lists)
        for name, each in zip(subject.inputs, inputs, strict=True)
    )


def _check_attributes(comparison: Comparison, options: CaseOptions) -> None:
    subject, known = comparison.subject, comparison.subject.attributes
    for name, value in options.attributes.items():
        if not pick(known, {name: value}):
            names = ", ".join(each.name for each in known)
            fix = f"its attributes are {names}" if known else "it takes none"
            raise ArgumentTypeError(f"{subject.name} has no attribute {name!r}; {fix}")
    comparison.check_values(options.attributes)
    try:
        comparison.require_heeded(options.attributes)
    except Unusable as cause:
        raise ArgumentTypeError(f"{cause}; leave it at its default") from None


def _check_picked(options: CaseOptions, cases: Iterable[Sequence[str]], source: str) -> None:
    """Each case that is asked for must exist. `cases` has the names of each."""
    missing, known = list(options.only), dict[str, None]()
    for names in cases if missing else ():
        missing = [each for each in missing if not is_named(each, names)]
        if len(known) < _NAMES_SHOWN:
            known[next(filter(None, names))] = None
    if missing:
        fix = f"name one such as {', '.join(map(repr, known))}"
        raise ArgumentValueError(f"{source} has no case {missing[0]!r}; {fix}")
