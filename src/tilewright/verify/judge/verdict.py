"""Judging a result: by MERE and MARE as cann-bench does, by msopst's rule, or bit for bit."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tilewright.errors import ArgumentValueError
from tilewright.files.cases.values import float_info, narrow
from tilewright.ir import dtypes
from tilewright.ir.dtypes import Array

MSOPST_THRESHOLDS = (0.01, 0.05)
ENOUGH = 1000  # values, for a mean to show a bias
MAX_BIAS = 0.25  # ulp


class Limits(NamedTuple):
    threshold: float  # of MERE; ten times this, of MARE
    small_value: float
    small_error: float
    cancellation: float


LIMITS = {
    dtypes.float16: Limits(2**-10, 2**-11, 2**-16, 2**-5),
    dtypes.bfloat16: Limits(2**-7, 2**-8, 2**-16, 2**-3),
    dtypes.float32: Limits(2**-13, 2**-14, 2**-30, 2**-8),
    dtypes.float64: Limits(2**-13, 2**-14, 2**-30, 2**-8),
}


class Leeway(NamedTuple):
    """What the reference says about the working precision. Each is flat, or None if unknown."""

    same_precision: Array | None = None  # the reference's own result in that precision
    bound: Array | None = None  # the error that its roundings can cause
    unsaturated: Array | None = None  # what an infinity times a vanishing factor is


@dataclass
class Expected:
    """The reference's values, flat. `leeway` costs more, so it is asked for only when in doubt."""

    values: Array
    explain: Callable[[], Leeway] = Leeway

    @cached_property
    def leeway(self) -> Leeway:
        return self.explain()


@dataclass(frozen=True)
class Rule:
    name: str = "mere"
    thresholds: tuple[float, float] = MSOPST_THRESHOLDS
    exact: bool = False  # equal values, for operators that only round
    signed_zeros: bool = True  # whether `exact` tells -0 from 0
    lenient: bool = False  # forgives the elements that the reference too gets wrong in float32

    @staticmethod
    def parse(text: str) -> Rule:
        name, _, numbers = str(text).strip().lower().partition(":")
        if name in ("mere", "msopst") and not numbers:
            return Rule(name)
        with suppress(ValueError):
            tolerance, share = map(float, numbers.split(","))
            if name == "msopst" and 0 <= tolerance <= 1 and 0 <= share <= 1:
                return Rule(name, (tolerance, share))
        raise ArgumentValueError(
            f"the rule {text!r} is not valid; use mere, msopst, or msopst:0.01,0.05 "
            "with two thresholds from 0 to 1"
        )

    def __str__(self) -> str:
        return self.name if self.name == "mere" else "msopst:{},{}".format(*self.thresholds)


@dataclass(frozen=True)
class Verdict:
    mere: float
    mare: float
    ulp: float  # the largest distance from the float64 value, in units of the result's last place
    kind: str = ""  # of failure: "values", "nan", "overflow" or "bias"
    reason: str = ""
    wrong: Array | None = None  # a flag for each element
    excused: bool = False  # it passed although its figures are over the limits
    out_of_range: bool = False  # it passed only because the rule is lenient


def wide(array: Array) -> Array:
    with np.errstate(invalid="ignore"):  # signalling NaNs
        return array.astype(np.float64, copy=False)


class Errors:
    """Of each element. Those where both sides are NaN, or the same infinity, have none."""

    def __init__(self, actual: Array, exact: Array) -> None:
        self.dtype, self.exact = actual.dtype, wide(exact)
        found, golden = wide(actual), wide(narrow(exact, actual.dtype))
        self.raw, self.raw_golden = found, golden
        finite = np.isfinite(found) & np.isfinite(golden)
        self.clash = np.zeros(found.shape, bool)  # NaN on one side, or opposite infinities
        self.counted = finite
        if not finite.all():
            opposite = np.isinf(found) & (found == -golden)
            self.clash = (np.isnan(found) != np.isnan(golden)) | opposite
            self.counted = ~self.clash & (np.isfinite(found) | np.isfinite(golden))
            top = float(float_info(self.dtype).max) if self.dtype in dtypes.FLOATS else np.inf
            found, golden = (np.where(self.counted, v.clip(-top, top), 0) for v in (found, golden))
        self.found, self.golden = found, golden
        with np.errstate(over="ignore"):
            self.absolute = np.abs(found - golden)
            self.relative = self.absolute / (np.abs(golden) + 1e-7)

    @cached_property
    def signed_ulps(self) -> Array:
        """Positive where the result is too large in magnitude."""
        exact = np.where(self.counted & np.isfinite(self.raw_golden), self.exact, self.golden)
        with np.errstate(over="ignore"):
            return np.asarray((self.found - exact) * np.copysign(1, exact) / self.unit(exact))

    @property
    def overflowed(self) -> Array:
        return np.asarray(np.isinf(self.raw) & np.isfinite(self.raw_golden))

    def without(self, forgiven: Array) -> Errors:
        return Errors(narrow(np.where(forgiven, self.raw_golden, self.raw), self.dtype), self.exact)

    def unit(self, values: Array) -> Array:
        if self.dtype not in dtypes.FLOATS:
            return np.ones(values.shape)
        info = float_info(self.dtype)
        exponent = np.frexp(np.maximum(np.abs(values), float(info.smallest_normal)))[1]
        return np.asarray(np.ldexp(1.0, exponent - 1 - int(info.nmant)))

    def in_zones(self) -> tuple[Array, Array, Array]:
        """The wrong elements among small values, where terms cancel, and among the rest."""
        limits, size = LIMITS[self.dtype], np.abs(self.golden)
        small = size < limits.small_value
        cancelled = ~small & (np.maximum(size, np.abs(self.found)) < limits.cancellation)
        far = self.relative > 10 * limits.threshold
        return (
            small & (self.absolute > limits.small_error),
            cancelled & far,
            ~small & ~cancelled & far,
        )

    def mean_relative(self, among: Array) -> float:
        with np.errstate(over="ignore"):
            return float(self.relative.sum(where=among) / max(1, np.count_nonzero(among)))


class _Fault(NamedTuple):
    kind: str
    reason: str
    wrong: Array


def judge(actual: Array, expected: Expected, rule: Rule) -> Verdict:
    """`actual` is flat. The figures are always those of the untouched result."""
    errors = Errors(actual, expected.values)
    figures = Verdict(
        errors.mean_relative(errors.counted),
        float(errors.relative.max(initial=0)),
        float(np.abs(errors.signed_ulps).max(initial=0)),
    )
    if actual.dtype not in dtypes.FLOATS:
        fault = _unequal(actual != narrow(expected.values, actual.dtype))
        return replace(figures, **fault._asdict()) if fault else figures
    if _fault(errors, None, rule):
        return _second_look(figures, errors, expected.leeway, rule)
    is_over = rule.name == "mere" and figures.mare >= 10 * LIMITS[actual.dtype].threshold
    return replace(figures, excused=is_over)


def _second_look(figures: Verdict, errors: Errors, leeway: Leeway, rule: Rule) -> Verdict:
    """First as cann-bench does; then without the errors that the working precision explains."""
    own = leeway.same_precision
    peer = None if own is None else Errors(narrow(own, errors.dtype), errors.exact)
    if not _fault(errors, peer, rule):
        return replace(figures, excused=True)
    mended = errors.without(_excused(errors, leeway))
    peer = peer and peer.without(_excused(peer, leeway))
    fault = _fault(mended, peer, rule)
    if fault is None:
        return replace(figures, excused=True)
    if fault.kind == "values" and (overflows := fault.wrong & errors.overflowed).any():
        fault = _Fault("overflow", "infinite where the result fits", overflows)
    if peer is not None:
        hopeless = peer.clash | (peer.absolute > 2 * peer.unit(peer.golden))
        if rule.lenient and not _fault(mended.without(hopeless), None, rule):
            return replace(figures, excused=True, out_of_range=True)
        if fault.kind != "bias" and hopeless[fault.wrong].all():
            fault = fault._replace(reason=f"{fault.reason}; the reference fails in float32 too")
    return replace(figures, **fault._asdict())


def _excused(errors: Errors, leeway: Leeway) -> Array:
    """The elements that are no further off than the reference's own arithmetic can be."""
    found, exact = errors.raw, errors.exact
    excused = np.zeros(found.shape, bool)
    with np.errstate(all="ignore"):
        if leeway.bound is not None:
            low, high = (wide(narrow(exact + s * leeway.bound, errors.dtype)) for s in (-1, 1))
            # Equal values differ at most in the sign of zero, which no rounding error explains.
            excused |= (low <= found) & (found <= high) & (found != errors.raw_golden)
            excused |= np.isinf(exact) & np.isinf(leeway.bound) & np.isnan(found)
        if leeway.same_precision is not None:
            excused |= np.isinf(exact) & np.isnan(leeway.same_precision) & np.isnan(found)
        if leeway.unsaturated is not None:
            excused |= np.isnan(exact) & np.isinf(found) & (found == leeway.unsaturated)
    return excused


def _fault(errors: Errors, peer: Errors | None, rule: Rule) -> _Fault | None:
    if errors.clash.any():
        return _Fault("nan", "NaN on one side only, or opposite infinities", errors.clash)
    if rule.name == "msopst":
        return _by_msopst(errors, *rule.thresholds)
    if rule.exact:
        differs = (errors.raw != errors.raw_golden) & errors.counted
        if rule.signed_zeros:
            differs |= (np.signbit(errors.raw) != np.signbit(errors.raw_golden)) & errors.counted
        return _unequal(differs)
    return _by_mere(errors, peer) or _by_rounding_bias(errors)


def _unequal(wrong: Array) -> _Fault | None:
    return _Fault("values", "the result must be exact", wrong) if wrong.any() else None


def _by_mere(errors: Errors, peer: Errors | None) -> _Fault | None:
    limits = LIMITS[errors.dtype]
    mere, mare = errors.mean_relative(errors.counted), float(errors.relative.max(initial=0))
    if mere < limits.threshold and mare < 10 * limits.threshold:
        return None
    zones = errors.in_zones()
    theirs = [np.count_nonzero(zone) for zone in peer.in_zones()] if peer else [0, 0, 0]
    allowed = 2 * max(theirs[0], 1), 2 * max(theirs[1], 1), 2 * theirs[2]
    if any(np.count_nonzero(zone) > most for zone, most in zip(zones, allowed, strict=True)):
        name, figure, limit = ("MERE", mere, 1) if mere >= limits.threshold else ("MARE", mare, 10)
        reason = f"{name} {figure:.2e} is above {limit * limits.threshold:.2e}"
        return _Fault("values", reason, zones[0] | zones[1] | zones[2])

    # cann-bench stops here, and so passes a result that is 0.1 % off in every float32 element.
    sizeable = errors.counted & (np.abs(errors.golden) >= limits.small_value)
    drift = errors.mean_relative(sizeable)
    excuse = 2 * peer.mean_relative(sizeable) if peer else 0
    if np.count_nonzero(sizeable) < ENOUGH or drift < max(limits.threshold, excuse):
        return None
    reason = f"off throughout: MERE {drift:.2e} is above {limits.threshold:.2e}"
    return _Fault("bias", reason, sizeable & (errors.relative >= limits.threshold))


def _by_rounding_bias(errors: Errors) -> _Fault | None:
    """Truncation to 16 bits stays within MERE and MARE, but always errs towards zero."""
    if errors.dtype.itemsize != 2 or errors.exact.size < ENOUGH:
        return None
    normal = np.abs(errors.golden) >= float(float_info(errors.dtype).smallest_normal)
    inexact = normal & np.isfinite(errors.raw_golden) & (errors.exact != errors.golden)
    inexact &= np.abs(errors.signed_ulps) <= 2  # larger errors are no matter of rounding
    if np.count_nonzero(inexact) < ENOUGH:
        return None
    ulps = errors.signed_ulps[inexact]
    exact = errors.exact[inexact]
    bias = float(ulps.mean())
    inherent = float(np.mean((np.abs(errors.golden[inexact]) - np.abs(exact)) / errors.unit(exact)))
    # Constant data is biased even when rounded well, and a near tie may go either way.
    if min(abs(bias), abs(bias - inherent)) <= MAX_BIAS or np.abs(ulps).max() < 0.75:
        return None
    hint = ", as if truncated rather than rounded" * (-0.6 < bias < -0.4)
    reason = f"biased by {bias:+.2f} ulp on average{hint}"
    return _Fault("bias", reason, inexact & (errors.absolute > 0))


def _by_msopst(errors: Errors, tolerance: float, share: float) -> _Fault | None:
    floor = 2**-14 / tolerance if tolerance else 0
    size = np.maximum(np.maximum(np.abs(errors.found), np.abs(errors.golden)), floor) + 1e-9
    error = np.where(errors.absolute < tolerance, errors.absolute, errors.absolute / size)
    wrong = error > tolerance
    if np.count_nonzero(wrong) > share * wrong.size:
        reason = f"{wrong.mean():.1%} of the values are off by more than {tolerance:g}"
        return _Fault("values", f"{reason}; msopst allows {share:.1%}", wrong)
    if (worst := error.max(initial=0, where=wrong)) >= 0.1:
        return _Fault("values", f"an error of {worst:.2g} reaches msopst's limit of 0.1", wrong)
    return None
