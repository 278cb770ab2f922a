"""Separates a map's routine from the casts at its two ends.

What lies between them works on float32 whichever float dtype the tensors have, so the exported
kernel has that code once, as a function, and not once for each dtype.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from copy import copy
from itertools import takewhile
from typing import NamedTuple

from tilewright import kernel as k
from tilewright.ascend.lower.routine import Routine
from tilewright.ascend.lower.steps import Scratch, Step, Value
from tilewright.ascend.lower.work import Operand
from tilewright.ir.dtypes import HALVES


class Parts(NamedTuple):
    widen: Routine
    evaluate: Routine
    narrow: Routine
    # By parameter: the place that `evaluate` knows it as, and the place that its caller passes.
    arguments: dict[str, tuple[Hashable, Hashable]]


def split_at_casts(routine: Routine, operands: Sequence[Operand]) -> Parts:
    """For an allocated routine. The scratch that holds a widened input is named after it."""
    steps = routine.steps

    def is_lone_cast(step: Step, outer: Value | None, inner: Value | None) -> bool:
        """Whether it is the only step on the 16-bit operand `outer`, with `inner` in scratch."""
        if step.action is not k.Cast or outer is None or inner is None:
            return False
        uses = sum(value.place == outer.place for each in steps for value in each.values)
        is_half = isinstance(outer.place, Operand) and outer.place.dtype in HALVES
        is_float = k.float32 in (step.dtype, step.cast_from) and isinstance(inner.place, Scratch)
        return is_half and is_float and uses == 1

    def source(step: Step) -> Value | None:
        return next(iter(step.sources), None)

    first = list(takewhile(lambda s: is_lone_cast(s, source(s), s.result), steps))
    rest = steps[len(first) :]
    last = list(takewhile(lambda s: is_lone_cast(s, s.result, source(s)), reversed(rest)))[::-1]
    middle = rest[: len(rest) - len(last)]
    _name_scratch(steps, first)

    # Where a cast is left to the caller, its float32 scratch stands in for the operand.
    known = {operand: (operand, operand) for operand in operands}
    places: dict[Hashable, tuple[Hashable, Hashable]] = dict(known.items())
    for step in first:
        wide = step.values[-1].place
        places[step.sources[0].place] = wide, wide
    results: dict[Value | None, Value] = {}
    for step in last:
        wide_value, output = step.sources[0], step.values[-1].place
        if wide_value not in results and any(each.result is wide_value for each in middle):
            results[wide_value] = Value(output)
            places[output] = output, wide_value.place
    evaluate = _with_steps(routine, [_replaced(step, results) for step in middle])
    used = set(evaluate.places)
    arguments = {f"{each.name}Tile": places[each] for each in operands if places[each][0] in used}
    return Parts(_with_steps(routine, first), evaluate, _with_steps(routine, last), arguments)


def _name_scratch(steps: Sequence[Step], casts: Sequence[Step]) -> None:
    """The casts took the first buffers. The others are numbered from 0, as they are for float32."""
    inputs = {step.values[-1].place: step.sources[0].place for step in casts}
    for value in {value for step in steps for value in step.values}:
        if isinstance(place := value.place, Scratch) and place.bits == 32:
            operand = inputs.get(place)
            name = f"{operand.name}Float" if isinstance(operand, Operand) else ""
            value.place = Scratch(place.bits, place.number - len(inputs), name)


def _replaced(step: Step, values: dict[Value | None, Value]) -> Step:
    operands = tuple(values.get(x, x) if isinstance(x, Value) else x for x in step.operands)
    return step._replace(result=values.get(step.result, step.result), operands=operands)


def _with_steps(routine: Routine, steps: list[Step]) -> Routine:
    part = copy(routine)
    part.steps = steps
    return part
