"""A sort as tasks. The vector unit sorts float32 scores downwards, so elements become such scores.

Floats and integers of up to 16 bits need one pass, and their values come back from the scores.
Wider integers are sorted by one digit after another, the lowest first.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from tilewright.ascend.lower.views.fused import Setting
from tilewright.ascend.lower.views.lines.passes import Passes
from tilewright.ascend.lower.views.lines.words import converted, tile
from tilewright.ascend.lower.views.work import Task
from tilewright.ascend.lower.work import Operand
from tilewright.ir import dtypes
from tilewright.ir.dtypes import DType, float32, int32
from tilewright.ir.nodes import Node
from tilewright.ir.symbols import node_of
from tilewright.ir.term import Term
from tilewright.schedule.steps import Sort
from tilewright.schedule.windows import Window

_DIGIT_BITS = 22  # float32 holds these exactly, and three cover 64 bits
_SIGN, _MAGNITUDE = -(2**31), 2**31 - 1
_POSITION, _SCORE, _PAYLOAD = tile("spare", int32), tile("scores", float32), tile("payloads", int32)


class SortWork(NamedTuple):
    """The nodes read the tiles that `_Key` names."""

    source: Operand
    score: Node
    payload: Node
    writes: tuple[Operand, ...]  # the length of their lines is in `indexed`
    results: tuple[Node, ...]

    @property
    def reads(self) -> tuple[Operand, ...]:
        return (self.source,)


class _Key(NamedTuple):
    """The first two are made of the source and its positions, and the others of those two."""

    score: Term
    payload: Term = _POSITION  # its lowest 31 bits are the position
    value: Term | None = None
    position: Term = _PAYLOAD


def _bits(x: Term) -> Term:
    return x.convert("reinterpret", int32)


def _float_key(x: Term, descending: bool) -> _Key:
    """Upwards, NaN must come after infinity. So the negated numbers all move up to the next float,
    which frees -inf for it. Both zeros get one score, and the payload keeps their sign."""
    if descending:
        return _Key(x, value=_SCORE)
    bits, sorted_score = _bits(x), _SCORE
    moved = (bits > 0).where((bits - 1) | _SIGN, (bits & _MAGNITUDE) + 1)
    score = (x == -math.inf).where(math.nan, moved.convert("reinterpret", float32))
    magnitude = (_bits(_SCORE) & _MAGNITUDE) - 1 - 2 * _bits(_SCORE).shr(31)
    value = (magnitude | (_PAYLOAD & _SIGN)).convert("reinterpret", float32)
    value = (sorted_score > -math.inf).where(value, math.nan)
    value = (sorted_score == sorted_score).where(value, -math.inf)
    payload = _POSITION | (bits & _SIGN)
    return _Key((x == x).where(score, -math.inf), payload, value, _PAYLOAD & _MAGNITUDE)


def _keys(dtype: DType, descending: bool) -> list[_Key]:
    """One for each pass, the least significant first."""
    x = tile("source", dtype)
    if dtypes.is_float(dtype):
        return [_float_key(converted(x, float32), descending)]
    signed: Callable[[Term], Term] = (lambda y: y) if descending else (lambda y: -y)
    if 8 * dtype.itemsize <= _DIGIT_BITS:
        return [_Key(signed(converted(x, float32)), value=converted(signed(_SCORE), int32))]
    *lower, top = (x.shr(at) if at else x for at in range(0, 8 * dtype.itemsize, _DIGIT_BITS))
    digits = [*(converted(each, int32) & (2**_DIGIT_BITS - 1) for each in lower), top]
    return [_Key(signed(converted(converted(each, int32), float32))) for each in digits]


def _add_sort(
    passes: Passes, key: _Key, source: Window, results: list[tuple[Term, Window]]
) -> None:
    operands = passes.setting.operands()
    read = operands.read(source)
    writes = tuple(operands.written(passes.indexed(each, source.shape)) for _, each in results)
    nodes = tuple(node_of(converted(value, window.dtype)) for value, window in results)
    work = SortWork(read, node_of(key.score), node_of(key.payload), writes, nodes)
    passes.add(work, source.shape, operands)


def tasks_of(step: Sort, setting: Setting) -> list[Task]:
    axis, passes = step.axis, Passes(setting, step.axis)
    source = passes.readable(setting.windows[step.source], axis)
    numbers = step.values, step.indices
    values, indices = (None if number is None else setting.windows[number] for number in numbers)
    *lower, key = _keys(source.dtype, step.descending)
    if lower:
        _sort_by_digits(passes, [*lower, key], source, values, indices)
        return passes.tasks
    results, copies = [], []
    for value, result, dtype in (key.value, values, None), (key.position, indices, int32):
        if result is not None and value is not None:
            results.append((value, passes.writable(result, axis, dtype)))
            copies.append((results[-1][1], result))
    _add_sort(passes, key, source, results)
    passes.copy(copies)
    return passes.tasks


def _sort_by_digits(
    passes: Passes, keys: list[_Key], source: Window, values: Window | None, indices: Window | None
) -> None:
    """After each pass, a map puts the elements and their first positions in the new order."""
    axis, origins = passes.axis, None
    for number, key in enumerate(keys, 1):
        is_last = number == len(keys)
        shape = (values or indices or source).shape if is_last else source.shape
        order = passes.temporary(int32, shape, axis)
        _add_sort(passes, key, source, [(key.position, order)])
        moves, copies = [], []
        if values or not is_last:
            result = values if is_last else None
            moved = _place(passes, result, source.dtype, order)
            moves.append((passes.take(source, order), moved))
            copies += [(moved, result)] if result else []
            source = moved
        if indices and origins:
            moved = _place(passes, indices if is_last else None, int32, order)
            moves.append((passes.take(origins, order), moved))
            copies += [(moved, indices)] if is_last else []
            order = moved
        origins = order
        passes.store(moves)
        passes.copy(copies)


def _place(passes: Passes, result: Window | None, dtype: DType, like: Window) -> Window:
    """Where a map puts what it has reordered. The axis lies innermost, where gathers are quick."""
    if result:
        return passes.writable(result, passes.axis, dtype)
    return passes.temporary(dtype, like.shape, passes.axis)
