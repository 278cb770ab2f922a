"""From times to ratios: the lead over the fastest peer, and the distance from the memory limit."""

from collections.abc import Callable, Sequence
from statistics import geometric_mean
from typing import Any

from tilewright.bench.grid import Case
from tilewright.bench.runner import LIMIT, OURS, PEERS, Outcome
from tilewright.bench.subjects import CORE
from tilewright.ir.dtypes import parse_dtype

Row = dict[str, Any]
CORE_ROW = "the four core operators"
_NORMALISED = {0: "rows", 1: "columns", -1: "whole"}  # by the axis of lp_norm_v3


def lead(outcome: Outcome) -> float | None:
    """The fastest peer's time over ours."""
    peers = [time for name, time in outcome.microseconds.items() if name in PEERS]
    return min(peers) / outcome.microseconds[OURS] if peers else None


def share_of_limit(outcome: Outcome) -> float | None:
    limit = outcome.microseconds.get(LIMIT)
    return limit and limit / outcome.microseconds[OURS]


def extra_memory(outcome: Outcome) -> float | None:
    """Peak memory beyond the result, as a share of the result; of the input, if that is tiny."""
    case = outcome.case
    if outcome.peak_bytes is None:
        return None
    elements = outcome.peak_bytes / parse_dtype(case.dtype).itemsize
    base = case.input_elements if case.only_reads else case.result_elements
    return max(elements - case.result_elements, 0) / base


def as_record(outcome: Outcome) -> Row:
    case = outcome.case
    return {
        "operator": case.operator,
        "attributes": {name: str(value) for name, value in case.attributes.items()},
        "dtype": case.dtype,
        "size": case.size,
        "shape": case.shape,
        "list_length": case.list_length or None,
        "microseconds": outcome.microseconds,
        "failures": outcome.failures,
        "lead": lead(outcome),
        "share_of_limit": share_of_limit(outcome),
        "extra_memory": extra_memory(outcome),
    }


def by_size(outcomes: Sequence[Outcome]) -> list[Row]:
    """A row per size and operator, and one per size for the core operators together."""
    rows = []
    for size in dict.fromkeys(outcome.case.size for outcome in outcomes):
        sized = [outcome for outcome in outcomes if outcome.case.size == size]
        names = dict.fromkeys(outcome.case.operator for outcome in sized)
        groups = {name: [o for o in sized if o.case.operator == name] for name in names}
        if len(groups) > 1:
            groups[CORE_ROW] = [o for o in sized if o.case.operator in CORE]
        rows += [_row(size, name, group) for name, group in groups.items()]
    return rows


def _kind_of_work(case: Case) -> str:
    """Cases of one kind move their bytes in the same way."""
    if case.list_length:
        return f"{case.operator}, {case.list_length:,} tensors"
    if case.operator == "lp_norm_v3":
        return f"{case.operator}, {_NORMALISED[case.attributes.get('axis', -1)]}"
    return f"{case.operator}, {8 * parse_dtype(case.dtype).itemsize} bits"


def over_limit(outcomes: Sequence[Outcome]) -> list[Row]:
    """At the size that overflows the caches: our time over the limit's, for each kind of work."""
    ratios: dict[str, list[float]] = {}
    for outcome in outcomes:
        if outcome.case.size == "16M" and (share := share_of_limit(outcome)):
            ratios.setdefault(_kind_of_work(outcome.case), []).append(1 / share)
    return [
        {"work": work, "mean": geometric_mean(ratios[work]), "worst": max(ratios[work])}
        for work in sorted(ratios)
    ]


def _mean(figure: Callable[[Outcome], float | None], outcomes: Sequence[Outcome]) -> float | None:
    """Geometric. Each operator counts once, however many cases it has."""
    by_operator: dict[str, list[float]] = {}
    for outcome in outcomes:
        if (value := figure(outcome)) is not None:
            by_operator.setdefault(outcome.case.operator, []).append(value)
    return geometric_mean(map(geometric_mean, by_operator.values())) if by_operator else None


def _row(size: str, operators: str, outcomes: Sequence[Outcome]) -> Row:
    leads, extras = (
        [value for value in map(figure, outcomes) if value is not None]
        for figure in (lead, extra_memory)
    )
    return {
        "size": size,
        "operators": operators,
        "cases": len(outcomes),
        "mean_lead": _mean(lead, outcomes),
        "worst_lead": min(leads, default=None),
        "share_of_limit": _mean(share_of_limit, outcomes),
        "extra_memory": max(extras, default=None),
    }
