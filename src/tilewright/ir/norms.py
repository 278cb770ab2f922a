"""The decomposition of the p-norm into sums and maxima.

It depends on the class of p, and has two forms. The *fast* one sums the powers as they are. The
*safe* one first divides by the group's extreme magnitude. A target runs the fast form, and redoes
a tile in the safe one if the *guard* says that a sum has left the range of the first.
"""

import math
from collections.abc import Mapping, Sequence
from enum import Enum
from functools import reduce
from typing import NamedTuple

from tilewright.ir.dtypes import float32, float64
from tilewright.ir.meanings import INFINITE_P, canonical_p
from tilewright.ir.nodes import NORMS, Node, Op, constant
from tilewright.ir.norm_scales import split_norms
from tilewright.ir.simplify import is_constant, rewrite
from tilewright.ir.symbols import Symbol, SymbolGroup, node_of
from tilewright.ir.term import Term

# A sum above this owes nothing to terms that underflowed.
_LEAST_SUM = {float32: 2.0**-80, float64: 2.0**-960}
# Beyond this, exp(log(sum) / p) loses too many digits.
_LOG_NORM_RANGE = 30.0


class Order(Enum):
    """The classes of p that have their own code. Each value is a label for stage names."""

    ZERO = "P0"
    ONE = "P1"
    TWO = "P2"
    INFINITE = "PInf"
    OTHER = "PAny"


def order_of(p: float) -> Order:
    if math.isinf(canonical_p(p)):
        return Order.INFINITE
    return {0.0: Order.ZERO, 1.0: Order.ONE, 2.0: Order.TWO}.get(p, Order.OTHER)


def order_conditions(node: Node) -> dict[Order, Node]:
    """As `order_of`, for a p that is known only at run time."""
    p = Symbol(node)
    special = {Order.ZERO: p == 0, Order.ONE: p == 1, Order.TWO: p == 2}
    special[Order.INFINITE] = abs(p) >= INFINITE_P
    zero, one, two, infinite = special.values()
    conditions = special | {Order.OTHER: ~(zero | one | two | infinite)}
    return {order: node_of(holds) for order, holds in conditions.items()}


class Forms(NamedTuple):
    fast: tuple[Node, ...]
    guard: Node | None = None  # 1 for the groups that need the safe form, else 0
    safe: tuple[Node, ...] = ()


def expand_norms(roots: Sequence[Node], orders: Mapping[Node, Order]) -> Forms:
    """`orders` has the class of every norm's p. Without a guard, the fast form is always right."""
    guards: list[Term] = []

    def rule(node: Node, args: tuple[Node, ...]) -> Node | None:
        if node.op is not Op.NORM:
            return None
        norm = _Norm(args, orders[node.args[3]])
        if norm.has_root:
            guards.append(norm.guard())
        return node_of(norm.fast())

    fast = rewrite(roots, rule)
    if not guards:
        return Forms(fast)
    guard = reduce(lambda first, second: first | second, guards).where(1, 0)
    return Forms(fast, node_of(guard), safe_form(roots, orders))


def safe_form(roots: Sequence[Node], orders: Mapping[Node, Order]) -> tuple[Node, ...]:
    """Right for any values, at the cost of one more reduction."""

    def rule(node: Node, args: tuple[Node, ...]) -> Node | None:
        if node.op not in NORMS:
            return None
        norm = _Norm(args, orders[node.args[3]])
        return node_of(norm.scale() if node.op is Op.NORM_SCALE else norm.scaled())

    return rewrite(split_norms(roots), rule)


class _Norm:
    """The terms of one norm's forms. `sign` is -1 for a negative p, which makes a max a min."""

    def __init__(self, args: Sequence[Node], order: Order) -> None:
        operand, axes, keepdim, p, bias = args
        self.x, self.p, self.bias, self.order = Symbol(operand), Symbol(p), Symbol(bias), order
        self._group = SymbolGroup(axes, keepdim)
        self.has_root = order not in (Order.ZERO, Order.INFINITE)
        self.has_bias = self.has_root and not is_constant(bias, 0)
        self._one = Symbol(constant(1, operand.dtype))
        may_be_negative = order in (Order.INFINITE, Order.OTHER)
        self.sign: Term = (self.p < 0).where(-1, 1) if may_be_negative else self._one

    def fast(self) -> Term:
        if self.order is Order.ZERO:
            return self._group.reduce("sum", (self.x == 0).where(0, 1))
        if self.order is Order.INFINITE:
            return self._unless_empty(self._signed_extreme() * self.sign)
        return self._root(self._total())

    def guard(self) -> Term:
        """Whether the plain sum is out of range. With p = 1 no term can underflow."""
        total, least = self._total(), _LEAST_SUM[self.x.dtype]
        if self.order is Order.OTHER:
            widest = math.floor(-math.log(least))
            return abs(total.log()) > (_LOG_NORM_RANGE * abs(self.p)).minimum(widest)
        overflows = total == math.inf
        return overflows | (total < least) if self.order is Order.TWO else overflows

    def scale(self) -> Term:
        """The group's extreme magnitude, or 1 where it cannot be divided by."""
        if not self.has_root:
            return self._one
        extreme = self._signed_extreme()
        if self.has_bias:  # it counts as one more element
            extreme = extreme.maximum(self.sign * self.bias ** (1 / self.p))
        extreme = extreme * self.sign
        return ((extreme > 0) & (extreme < math.inf)).where(extreme, 1)

    def scaled(self) -> Term:
        if not self.has_root:
            return self.fast()
        scale = self.scale()
        total: Term = self._group.reduce("sum", self._scaled_power(scale))
        if self.has_bias and self.order is Order.OTHER:
            total = total + (self.bias.log() - self.p * scale.log()).exp()
        elif self.has_bias:
            share = self.bias / scale
            total = total + (share if self.order is Order.ONE else share / scale)
        return self._root(total)

    def _signed_extreme(self) -> Term:
        """The largest magnitude, or for a negative p minus the smallest."""
        return self._group.reduce("max", abs(self.x) * self.sign)

    def _total(self) -> Term:
        total = self._group.reduce("sum", self._power(self.x))
        return total + self.bias if self.has_bias else total

    def _power(self, x: Term) -> Term:
        if self.order is Order.OTHER:
            return (self.p * abs(x).log()).exp()
        return abs(x) if self.order is Order.ONE else x * x

    def _scaled_power(self, scale: Term) -> Term:
        if self.order is not Order.OTHER:
            return self._power(self.x / scale)
        # With a small p, abs(x) / scale adds to the sum even if it is too small for the dtype.
        # Its fourth root always fits.
        ratio = abs(self.x).sqrt().sqrt() / scale.sqrt().sqrt()
        return (4 * self.p * ratio.log()).exp()

    def _root(self, total: Term) -> Term:
        if self.order is Order.OTHER:
            return self._unless_empty((total.log() / self.p).exp())
        root = total if self.order is Order.ONE else total.sqrt()
        return self._unless_empty(root) if self.has_bias else root

    def _unless_empty(self, norm: Term) -> Term:
        return (self._group.reduce("count", self.x) > 0).where(norm, 0)
