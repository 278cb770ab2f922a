"""The comparisons of one check, as something that any executor can run cases on."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property, lru_cache
from typing import Any

from tilewright.errors import ArgumentTypeError
from tilewright.kernel import Chip
from tilewright.verify.cases.case import Case
from tilewright.verify.judge.comparison import Comparison
from tilewright.verify.judge.outcome import Outcome
from tilewright.verify.judge.verdict import Rule
from tilewright.verify.subject import Subject


class Comparisons(dict[str, Comparison]):
    """By operator.

    What pickles is how to make them, so another machine exports and builds for itself.
    """

    def __init__(
        self, against: Any, on: Sequence[str] | None, chip: Chip, rule: Rule, cleanup: ExitStack
    ) -> None:
        self._settings, self._cleanup = (against, on, chip, rule), cleanup

    def add(self, op: Any) -> Comparison:
        against, on, chip, rule = self._settings
        comparison = Comparison.of(Subject.of(op), against, rule).on(on, chip, self._cleanup)
        self[comparison.subject.name] = comparison
        return comparison

    def outcomes(self, case: Case) -> list[Outcome]:
        if case.operator in self:
            return self[case.operator].outcomes(case)
        return [Outcome(case.name, "", "", "skipped", reason=case.skip)]

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._pickled,)

    @cached_property
    def _pickled(self) -> bytes:
        import cloudpickle  # it also takes lambdas, and what a script or a notebook defines

        try:
            return bytes(cloudpickle.dumps(([c.subject.op for c in self.values()], self._settings)))
        except (pickle.PicklingError, TypeError) as error:
            raise ArgumentTypeError(
                f"the operator or its reference cannot be sent to a worker ({error}); "
                "use jobs=, or an executor of threads"
            ) from None


@lru_cache(maxsize=4)  # a worker is sent them with every batch
def _unpickle(pickled: bytes) -> Comparisons:
    ops, (against, on, chip, rule) = pickle.loads(pickled)
    # A kernel class's exported folder goes when they are collected.
    comparisons = Comparisons(against, on, chip, rule, ExitStack())
    for op in ops:
        comparisons.add(op)
    return comparisons
