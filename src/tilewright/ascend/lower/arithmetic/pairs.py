"""int64 as a pair of words. Each operation is written in the words' own notation."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tilewright.ascend.lower.arithmetic.words import SIGN_BIT, WORD_BITS, unsigned_shift
from tilewright.ir.nodes import Node, Op
from tilewright.ir.term import Term


@dataclass(frozen=True, eq=False)
class Pair:
    """high * 2^32 + low, where `low` counts as unsigned."""

    low: Term
    high: Term
    tile: Node | None = None  # the int64 tile that it was split from, if any


def sign_extend(x: Term) -> Pair:
    return Pair(x, x.shr(WORD_BITS - 1))


def _top_bit(x: Term) -> Term:
    return unsigned_shift(x, WORD_BITS - 1)


def _add(a: Pair, b: Pair) -> Pair:
    """The top bits carry if both are set, or if one is and the sum's is not."""
    low = a.low + b.low
    carry = _top_bit((a.low & b.low) | ((a.low | b.low) & ~low))
    return Pair(low, a.high + b.high + carry)


def _subtract(a: Pair, b: Pair) -> Pair:
    low = a.low - b.low
    borrow = _top_bit((~a.low & b.low) | ((~a.low | b.low) & low))
    return Pair(low, a.high - b.high - borrow)


def _negate(a: Pair) -> Pair:
    return Pair(-a.low, -a.high - _top_bit(a.low | -a.low))


def _upper_product(a: Term, b: Term) -> Term:
    """The upper word of an unsigned product, by long multiplication of 16-bit digits."""
    (a_low, a_high), (b_low, b_high) = ((x & 0xFFFF, unsigned_shift(x, 16)) for x in (a, b))
    first = a_high * b_low + unsigned_shift(a_low * b_low, 16)
    second = a_low * b_high + (first & 0xFFFF)
    return a_high * b_high + unsigned_shift(first, 16) + unsigned_shift(second, 16)


def _multiply(a: Pair, b: Pair) -> Pair:
    return Pair(a.low * b.low, _upper_product(a.low, b.low) + a.low * b.high + a.high * b.low)


def _constant_count(count: Pair) -> int:
    assert count.low.known is not None
    return int(count.low.known)


def _shift_left(a: Pair, by: Pair) -> Pair:
    if (count := _constant_count(by)) >= WORD_BITS:
        return Pair(a.low & 0, a.low.shl(count - WORD_BITS))
    if count == 0:
        return a
    return Pair(a.low.shl(count), a.high.shl(count) | unsigned_shift(a.low, WORD_BITS - count))


def _shift_right(a: Pair, by: Pair) -> Pair:
    if (count := _constant_count(by)) >= WORD_BITS:
        return sign_extend(a.high.shr(count - WORD_BITS))
    if count == 0:
        return a
    return Pair(unsigned_shift(a.low, count) | a.high.shl(WORD_BITS - count), a.high.shr(count))


def _equal(a: Pair, b: Pair) -> Term:
    return (a.low - b.low) | (a.high - b.high) == 0


def _less(a: Pair, b: Pair) -> Term:
    # With their top bits flipped, unsigned words are ordered as signed ones.
    return (a.high < b.high) | ((a.high == b.high) & (a.low + SIGN_BIT < b.low + SIGN_BIT))


def _where(condition: Term, yes: Pair, no: Pair) -> Pair:
    return Pair(condition.where(yes.low, no.low), condition.where(yes.high, no.high))


# A shift's count is a constant here; `emulations` reduces the others to that.
OPERATIONS: dict[Op, Callable[..., Any]] = {
    Op.ADD: _add,
    Op.SUB: _subtract,
    Op.NEG: _negate,
    Op.MUL: _multiply,
    Op.ABS: lambda a: _where(a.high < 0, _negate(a), a),
    Op.MINIMUM: lambda a, b: _where(_less(a, b), a, b),
    Op.MAXIMUM: lambda a, b: _where(_less(a, b), b, a),
    Op.AND: lambda a, b: Pair(a.low & b.low, a.high & b.high),
    Op.OR: lambda a, b: Pair(a.low | b.low, a.high | b.high),
    Op.NOT: lambda a: Pair(~a.low, ~a.high),
    Op.SHL: _shift_left,
    Op.SHR: _shift_right,
    Op.EQ: _equal,
    Op.LT: _less,
    Op.LE: lambda a, b: ~_less(b, a),
    Op.WHERE: _where,
}
