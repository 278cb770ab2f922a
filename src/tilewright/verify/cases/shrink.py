"""Shrinking a failure to a small input that fails in the same way.

It is greedy. Lists lose half of their members, then each axis is cut to a window around the wrong
element or else halved, and at last values are made rounder. A step is kept if the kind of failure
stays the same.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tilewright.files.cases.values import narrow
from tilewright.ir.dtypes import Array
from tilewright.verify.cases.case import Case
from tilewright.verify.judge.comparison import Comparison, Trial
from tilewright.verify.judge.errors import wide
from tilewright.verify.subject import Tensors, for_each, members

# Counted, not timed, so that a seed always gives the same result.
_MAX_TRIALS, _MAX_ELEMENTS = 120, 1 << 25
# Of windows. From 9 on each is one past a power of two, so that it still has a tail.
_SIZES = (1, 2, 3, 9, 17, 33, 65, 129, 257, 513, 1025, 2049, 4097, 16385, 65537)
_FEWEST_ERRORS = 3  # that always fail; the rule forgives two among small values


def shrink(comparison: Comparison, case: Case, target: str) -> Trial:
    return _Shrinker(comparison, case, target).run()


class _Shrinker:
    def __init__(self, comparison: Comparison, case: Case, target: str) -> None:
        self._comparison, self._case, self._targets = comparison, case, [comparison.target(target)]
        (self.best,) = comparison.trials(case, self._targets)
        self._trials = self._elements = 0

    def run(self) -> Trial:
        if self.best.outcome.status != "failed" or not self._comparison.reference.follows_inputs:
            return self.best
        while self._accept_first(self._fewer_members()):
            pass
        for axis in sorted(range(-len(self._space), 0), key=lambda axis: -self._space[axis]):
            if not self._accept_first(self._windows(axis)) or self._space[axis] > _FEWEST_ERRORS:
                while self._accept_first(self._halves(axis)):
                    pass
        for position in range(len(self.best.tensors)):
            self._accept_first(self._rounder_values(position))
        return self.best

    def _accept_first(self, candidates: Iterator[Tensors]) -> bool:
        for tensors in candidates:
            if self._trials >= _MAX_TRIALS or self._elements >= _MAX_ELEMENTS:
                return False
            case = replace(self._case, inputs=Case.given("", tensors, {}).inputs)
            self._trials, self._elements = self._trials + 1, self._elements + case.elements
            (trial,) = self._comparison.trials(case, self._targets)
            if trial.outcome.kind == self.best.outcome.kind:
                self.best = trial
                return True
        return False

    @property
    def _space(self) -> tuple[int, ...]:
        """The largest extent of each axis, counted from the last."""
        shapes = [array.shape for each in self.best.tensors for array in members(each)]
        rank = max(map(len, shapes), default=0)
        return tuple(max(s[axis] for s in shapes if len(s) >= -axis) for axis in range(-rank, 0))

    def _fewer_members(self) -> Iterator[Tensors]:
        tensors = self.best.tensors
        count = max((len(each) for each in tensors if isinstance(each, list)), default=0)
        for part in (slice(count // 2), slice(count // 2, None)) if count > 1 else ():
            yield [each[part] if isinstance(each, list) else each for each in tensors]

    def _take(self, axis: int, indices: Array) -> Tensors:
        extent = self._space[axis]

        def cut(array: Array) -> Array:
            spans = array.ndim >= -axis and array.shape[axis] == extent
            return np.take(array, indices, axis) if spans else array

        return for_each(cut, self.best.tensors)

    def _windows(self, axis: int) -> Iterator[Tensors]:
        """Short runs that end at the wrong element, the shortest first."""
        extent, mismatch = self._space[axis], self.best.outcome.mismatch
        index = mismatch.index if mismatch else ()
        last = index[axis] if len(index) == len(self._space) else 0
        for size in (size for size in _SIZES if size < extent):
            start = min(max(0, last + 1 - size), extent - size)
            yield self._take(axis, np.arange(start, start + size))
            if size == _FEWEST_ERRORS and mismatch:  # the wrong element alone, repeated
                yield self._take(axis, np.full(size, min(last, extent - 1)))

    def _halves(self, axis: int) -> Iterator[Tensors]:
        extent = self._space[axis]
        if extent > 1:
            yield self._take(axis, np.arange(extent - extent // 2))
            yield self._take(axis, np.arange(extent // 2, extent))

    def _rounder_values(self, position: int) -> Iterator[Tensors]:
        tensors = list(self.best.tensors)
        for simplify in np.ones_like, _one_digit:
            changed = for_each(simplify, tensors[position : position + 1])
            yield [*tensors[:position], *changed, *tensors[position + 1 :]]


def _one_digit(array: Array) -> Array:
    values = wide(array)
    with np.errstate(all="ignore"):
        scale = 10 ** np.floor(np.log10(np.abs(values)))
        rounded = np.rint(values / scale) * scale
    return narrow(np.where(np.isfinite(rounded), rounded, values), array.dtype)
