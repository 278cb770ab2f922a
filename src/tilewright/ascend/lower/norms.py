"""Norms and means, in terms of sums and maxima.

A norm has a fast form, and a safe one that first divides by the group's extreme magnitude. A
tile takes the safe form when one of its sums has left the range in which the fast one is right.
"""

import math
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import NamedTuple

from tilewright import lang
from tilewright.ir.nodes import NORMS, REDUCTIONS, Node, Op, intern, walk
from tilewright.ir.norms import INFINITE_P, split_norms
from tilewright.ir.simplify import ONE, ZERO, make, rewrite
from tilewright.lang import Expr

COUNT = intern(Op.ATTRIBUTE, value="(count)")  # how many elements each reduction combines

_LEAST_SQUARES = 2.0**-80  # a sum above this owes nothing to squares that underflowed
_LOG_RANGE = 55.0  # likewise for any power, as a logarithm
_LOG_NORM_RANGE = 30.0  # beyond this, exp(log(sum) / p) loses too many digits


class Order(Enum):
    """The classes of p that have their own code. Each value is a label for stage names."""

    ZERO = "P0"
    ONE = "P1"
    TWO = "P2"
    INFINITE = "PInf"
    OTHER = "PAny"


def order_conditions(p: Expr) -> dict[Order, Expr]:
    special = {Order.ZERO: p == 0, Order.ONE: p == 1, Order.TWO: p == 2}
    special[Order.INFINITE] = abs(p) >= INFINITE_P
    zero, one, two, infinite = special.values()
    return special | {Order.OTHER: ~(zero | one | two | infinite)}


class Forms(NamedTuple):
    fast: tuple[Node, ...]
    unsafe: Node | None = None  # 1 for the groups that need the safe form, else 0
    safe: tuple[Node, ...] = ()


def _is_reduced(operand: Node) -> bool:
    """Whether `operand` has one element per group, so that reducing it again changes nothing."""
    leaves = walk([operand], stop=lambda node: node.op in REDUCTIONS)
    return not any(node.op is Op.INPUT for node in leaves)


class _Norm:
    def __init__(self, args: Sequence[Node], order: Order) -> None:
        operand, self._axes, self._keepdim, p, bias = args
        self.x, self.p, self.bias, self.order = Expr(operand), Expr(p), Expr(bias), order
        self.has_bias = bias is not ZERO and order not in (Order.ZERO, Order.INFINITE)
        self.sign = lang.where(self.p < 0, -1, 1) if order in (Order.INFINITE, Order.OTHER) else 1.0

    def fast(self) -> Expr:
        if self.order is Order.ZERO:
            return self._reduce(Op.SUM, lang.where(self.x == 0, 0, 1))
        if self.order is Order.INFINITE:
            return self._unless_empty(self._signed_extreme() * self.sign)
        return self._root(self._total())

    def unsafe(self) -> Expr | None:
        if self.order in (Order.ZERO, Order.INFINITE):
            return None
        total = self._total()
        if self.order is Order.OTHER:
            return abs(lang.log(total)) > lang.minimum(_LOG_RANGE, _LOG_NORM_RANGE * abs(self.p))
        overflows = total == math.inf
        return overflows | (total < _LEAST_SQUARES) if self.order is Order.TWO else overflows

    def scale(self) -> Expr:
        if self.order in (Order.ZERO, Order.INFINITE):
            return Expr(ONE)
        extreme = self._signed_extreme()
        if self.has_bias:  # it counts as one more element
            extreme = lang.maximum(extreme, self.sign * self.bias ** (1 / self.p))
        extreme = extreme * self.sign
        return lang.where((extreme > 0) & (extreme < math.inf), extreme, 1)

    def scaled(self) -> Expr:
        if self.order in (Order.ZERO, Order.INFINITE):
            return self.fast()
        scale = self.scale()
        total = self._reduce(Op.SUM, self._scaled_power(scale))
        if self.has_bias and self.order is Order.OTHER:
            total = total + lang.exp(lang.log(self.bias) - self.p * lang.log(scale))
        elif self.has_bias:
            total = total + (
                self.bias / scale if self.order is Order.ONE else self.bias / scale / scale
            )
        return self._root(total)

    def _reduce(self, op: Op, operand: Expr) -> Expr:
        if _is_reduced(self.x.node):
            return operand
        return Expr(make(op, operand.node, self._axes, self._keepdim))

    def _signed_extreme(self) -> Expr:
        """The largest magnitude, or for a negative p minus the smallest."""
        return self._reduce(Op.MAX, abs(self.x) * self.sign)

    def _total(self) -> Expr:
        total = self._reduce(Op.SUM, self._power(self.x))
        return total + self.bias if self.has_bias else total

    def _power(self, x: Expr) -> Expr:
        if self.order is Order.OTHER:
            return lang.exp(self.p * lang.log(abs(x)))
        return abs(x) if self.order is Order.ONE else x * x

    def _scaled_power(self, scale: Expr) -> Expr:
        if self.order is not Order.OTHER:
            return self._power(self.x / scale)
        # Under a small p, even a ratio beyond float32's range counts. Its fourth root is within.
        ratio = lang.sqrt(lang.sqrt(abs(self.x))) / lang.sqrt(lang.sqrt(scale))
        return lang.exp(4 * self.p * lang.log(ratio))

    def _root(self, total: Expr) -> Expr:
        if self.order is Order.OTHER:
            return self._unless_empty(lang.exp(lang.log(total) / self.p))
        root = total if self.order is Order.ONE else lang.sqrt(total)
        return self._unless_empty(root) if self.has_bias else root

    def _unless_empty(self, norm: Expr) -> Expr:
        return lang.where(Expr(COUNT) > 0, norm, 0)


def expand_reductions(roots: Sequence[Node], orders: Mapping[Node, Order]) -> Forms:
    """`orders` has the class of every norm's p."""
    doubts: list[Expr] = []

    def rule(node: Node, args: tuple[Node, ...]) -> Node | None:
        if node.op not in REDUCTIONS:
            return None
        if node.op not in NORMS:
            if _is_reduced(args[0]):
                return args[0]
            return make(Op.DIV, make(Op.SUM, *args), COUNT) if node.op is Op.MEAN else None
        norm = _Norm(args, orders[node.args[3]])
        if node.op is not Op.NORM:
            return (norm.scale() if node.op is Op.NORM_SCALE else norm.scaled()).node
        if (doubt := norm.unsafe()) is not None:
            doubts.append(doubt)
        return norm.fast().node

    fast = rewrite(roots, rule)
    if not doubts:
        return Forms(fast)
    unsafe = doubts[0]
    for doubt in doubts[1:]:
        unsafe = unsafe | doubt
    return Forms(fast, lang.where(unsafe, 1, 0).node, rewrite(split_norms(roots), rule))
