"""The accuracy rule, which `check` and `sim` share.

A result is judged by MERE and MARE as cann-bench does, by msopst's rule, or bit for bit. One that
fails is judged again without the errors that the reference's own arithmetic can have in the
working precision. That takes longer, so the reference is asked for its `Tolerance` only then.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tilewright.errors import ArgumentValueError
from tilewright.files.cases.values import float_info, narrow
from tilewright.ir import dtypes
from tilewright.ir.dtypes import Array, DType
from tilewright.verify.judge.errors import LIMITS, Errors, Limits, wide
from tilewright.verify.judge.intervals import Interval

MSOPST_THRESHOLDS = (0.01, 0.05)
ENOUGH = 1000  # values, for a mean to show a bias
MAX_BIAS = 0.25  # ulp
# A value has cancelled if rounding may move it by so many ulp of the working precision.
_CANCELLED_ULPS = 1024
# A passed result that is no further off than this needs no look at what has cancelled.
_ORDINARY_ULPS, _ORDINARY_ULPS_IN_16_BITS = 16, 1
_MAX_TRACED = 1 << 19  # elements, for which a tolerance is worked out just to report a figure


class Tolerance(NamedTuple):
    """What the reference says about the working precision. Arrays are flat; None is unknown."""

    same_precision: Array | None = None  # the reference's own result in that precision
    interval: Interval | None = None  # the results that its roundings can lead to
    with_overflow: Callable[[], Interval] | None = None  # the same, if its steps may overflow


@dataclass
class Expected:
    """The reference's values, flat. `tolerance` costs more, so it is asked for only in doubt."""

    values: Array
    explain: Callable[[], Tolerance] = Tolerance

    @cached_property
    def tolerance(self) -> Tolerance:
        return self.explain()


@dataclass(frozen=True)
class Rule:
    name: str = "mere"
    thresholds: tuple[float, float] = MSOPST_THRESHOLDS
    # In place of MERE's usual threshold, by the result's dtype. For integers it is a distance.
    stated: Mapping[DType, float] = field(default_factory=dict)
    exact: bool = False  # equal values, for operators that only round
    signed_zeros: bool = True  # whether `exact` tells -0 from 0
    lenient: bool = False  # forgives the elements for which the reference leaves float32's range

    @staticmethod
    def parse(text: str) -> Rule:
        name, _, numbers = str(text).strip().lower().partition(":")
        if name in ("mere", "msopst") and not numbers:
            return Rule(name)
        with suppress(ValueError):
            match name, [float(number) for number in numbers.split(",")]:
                case "mere", [threshold] if 0 <= threshold < np.inf:
                    return Rule(stated=dict.fromkeys(dtypes.FLOATS + dtypes.INTEGERS, threshold))
                case "msopst", [tolerance, share] if 0 <= tolerance <= 1 and 0 <= share <= 1:
                    return Rule(name, (tolerance, share))
        raise ArgumentValueError(
            f"the rule {text!r} is not valid; use mere, msopst, mere:0.005 with a threshold, "
            "or msopst:0.01,0.05 with two thresholds from 0 to 1"
        )

    def limits(self, dtype: DType) -> Limits:
        return LIMITS[dtype]._replace(threshold=self.stated.get(dtype, LIMITS[dtype].threshold))

    def spelled_for(self, dtype: DType) -> str:
        """As `parse` takes it, for results of `dtype`."""
        if self.name == "msopst":
            return "msopst:{},{}".format(*self.thresholds)
        return f"mere:{self.stated[dtype]}" if dtype in self.stated else "mere"

    def __str__(self) -> str:
        return self.spelled_for(dtypes.float32)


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
    rounded_to_nan: bool = False  # it passed with NaN, which rounding can cause, for a number


class _Fault(NamedTuple):
    kind: str
    reason: str
    wrong: Array


def judge(actual: Array, expected: Expected, rule: Rule) -> Verdict:
    """`actual` is flat. MERE and MARE are always those of the untouched result."""
    errors = Errors(actual, expected.values)
    verdict = Verdict(
        errors.mean_relative(errors.counted),
        float(errors.relative.max(initial=0)),
        float(np.abs(errors.signed_ulps).max(initial=0)),
    )
    stated = rule.stated.get(actual.dtype) if rule.name == "mere" else None
    if actual.dtype not in dtypes.FLOATS:
        fault = _by_distance(actual, expected, stated or 0)
        widest = expected.tolerance.with_overflow if fault and rule.lenient else None
        if widest and not _by_distance(actual, expected, stated or 0, widest()):
            return replace(verdict, excused=True, out_of_range=True)
        return _failed(verdict, fault)
    if stated is not None:
        rule = replace(rule, exact=stated == 0)
    if fault := _fault(errors, None, rule):
        if stated == 0:  # bit for bit, so rounding is no excuse
            return _failed(verdict, fault)
        verdict = _second_look(verdict, errors, expected.tolerance, rule)
    elif rule.name == "mere" and verdict.mare > 0:
        verdict = replace(verdict, excused=verdict.mare >= 10 * rule.limits(actual.dtype).threshold)
    ordinary = _ORDINARY_ULPS_IN_16_BITS if actual.dtype.itemsize == 2 else _ORDINARY_ULPS
    if verdict.kind or verdict.ulp <= ordinary:
        return verdict
    return replace(verdict, ulp=_ulp_without_cancellation(errors, expected))


def _failed(verdict: Verdict, fault: _Fault | None) -> Verdict:
    return replace(verdict, **fault._asdict()) if fault else verdict


def _ulp_without_cancellation(errors: Errors, expected: Expected) -> float:
    """The last place of a value that has cancelled, or has been flushed, means nothing."""
    size, ulps = np.abs(errors.golden), np.abs(errors.signed_ulps)
    tolerance = expected.tolerance if size.size <= _MAX_TRACED else Tolerance()
    kept = (size >= float(float_info(errors.dtype).smallest_normal)) & ~errors.overflowed
    if tolerance.interval is None:  # cancelled values are among the smaller ones
        return float(ulps.max(initial=0, where=kept & (size >= np.median(size))))
    low, high, _ = tolerance.interval
    eps = float(np.finfo(dtypes.arithmetic_dtype(errors.dtype)).eps)
    with np.errstate(all="ignore"):
        kept &= high - low <= 2 * _CANCELLED_ULPS * eps * size
        if tolerance.same_precision is not None:
            kept &= np.abs(tolerance.same_precision - errors.exact) <= _CANCELLED_ULPS * eps * size
    return float(ulps.max(initial=0, where=kept))


def _second_look(verdict: Verdict, errors: Errors, tolerance: Tolerance, rule: Rule) -> Verdict:
    """Forgives what rounding explains, and as cann-bench does what the reference gets wrong too."""
    own = tolerance.same_precision
    peer = None if own is None else Errors(narrow(own, errors.dtype), errors.exact)
    mended = errors.without(_within(errors, tolerance.interval))
    if not _fault(mended, None, rule):
        has_nan = bool(np.any(np.isnan(errors.raw) & np.isfinite(errors.exact)))
        return replace(verdict, excused=True, rounded_to_nan=has_nan and not rule.lenient)
    fault = _fault(errors, peer, rule)
    peer = peer and peer.without(_within(peer, tolerance.interval))
    fault = fault and _fault(mended, peer, rule)
    if fault is None:
        return replace(verdict, excused=True, out_of_range=rule.lenient)
    peer_fails = np.zeros(errors.raw.shape, bool)
    if peer is not None:
        peer_fails = peer.clash | (peer.absolute > 2 * peer.unit(peer.golden))
        if rule.lenient:
            interval = tolerance.with_overflow() if tolerance.with_overflow else None
            fault = _fault(mended.without(peer_fails | _within(errors, interval)), None, rule)
    if fault is None:
        return replace(verdict, excused=True, out_of_range=True)
    if fault.kind == "values" and (overflows := fault.wrong & errors.overflowed).any():
        fault = _Fault("overflow", "infinite where the result fits", overflows)
    if fault.kind != "bias" and peer_fails[fault.wrong].all():
        fault = fault._replace(reason=f"{fault.reason}; the reference fails in float32 too")
    return _failed(verdict, fault)


def _within(errors: Errors, interval: Interval | None) -> Array:
    """The elements that are no further off than the reference's own arithmetic can be."""
    found = errors.raw
    if interval is None:
        return np.zeros(found.shape, bool)
    low, high = (wide(narrow(end, errors.dtype)) for end in (interval.low, interval.high))
    # Equal values differ at most in the sign of zero, which no rounding error explains.
    inside = (low <= found) & (found <= high) & (found != errors.raw_golden)
    return np.asarray(inside | (np.isnan(found) & interval.may_be_nan))


def _by_distance(
    actual: Array, expected: Expected, allowed: float, interval: Interval | None = None
) -> _Fault | None:
    """Integers are compared as integers, since float64 does not hold them all."""
    exact = expected.values
    if exact.dtype in dtypes.FLOATS:
        exact = narrow(exact, actual.dtype)
    wrong = actual != exact if allowed < 1 else np.abs(wide(actual) - wide(exact)) > allowed
    if wrong.any() and (interval := interval or expected.tolerance.interval) is not None:
        # One that comes from computed floats is right if their rounding can lead to it.
        low, high, _ = interval
        wrong &= ~((low < high) & (low <= actual) & (actual <= high))
    if allowed < 1:
        return _unequal(wrong)
    return _Fault("values", f"off by more than {allowed:g}", wrong) if wrong.any() else None


def _fault(errors: Errors, peer: Errors | None, rule: Rule) -> _Fault | None:
    """`peer` has the errors of the reference itself, evaluated in the working precision."""
    if errors.clash.any():
        return _Fault("nan", "NaN on one side only, or opposite infinities", errors.clash)
    if rule.name == "msopst":
        return _by_msopst(errors, *rule.thresholds)
    if rule.exact:
        differs = (errors.raw != errors.raw_golden) & errors.counted
        if rule.signed_zeros:
            differs |= (np.signbit(errors.raw) != np.signbit(errors.raw_golden)) & errors.counted
        return _unequal(differs)
    limits = rule.limits(errors.dtype)
    is_loosened = limits.threshold > LIMITS[errors.dtype].threshold
    return _by_mere(errors, peer, limits) or (None if is_loosened else _by_rounding_bias(errors))


def _unequal(wrong: Array) -> _Fault | None:
    return _Fault("values", "the result must be exact", wrong) if wrong.any() else None


def _by_mere(errors: Errors, peer: Errors | None, limits: Limits) -> _Fault | None:
    mere, mare = errors.mean_relative(errors.counted), float(errors.relative.max(initial=0))
    if mere < limits.threshold and mare < 10 * limits.threshold:
        return None
    zones = errors.in_zones(limits)
    theirs = [np.count_nonzero(zone) for zone in peer.in_zones(limits)] if peer else [0, 0, 0]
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
    """An error is absolute while it is below `tolerance`, and relative from there on."""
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
