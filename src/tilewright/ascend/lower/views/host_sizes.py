"""Symbolic sizes as host code, and as text for its messages.

A size is a polynomial in atoms: the inputs' sizes, attributes, and operations such as `min` and
`//` on other sizes. Each atom becomes a variable, and each polynomial an expression in those.
"""

from __future__ import annotations

from functools import reduce
from operator import mul

from tilewright import kernel as k
from tilewright.ascend.lower.uniforms import compute
from tilewright.ascend.program.scalars import apply, as_scalar, convert
from tilewright.errors import UnsupportedError
from tilewright.ir import sizes
from tilewright.ir.decompose import decompose
from tilewright.ir.dtypes import float32, int64
from tilewright.ir.nodes import Node, Op, intern, walk
from tilewright.ir.sizes import Atom, Size
from tilewright.ir.sizing import Check

_COMPARISONS = {Op.LT: "lt", Op.LE: "le", Op.EQ: "eq"}
_NAMES = {Op.MINIMUM: "smaller", Op.MAXIMUM: "larger", Op.FIT: "common", Op.WHERE: "chosen"}
_SPELLINGS = {Op.FLOOR_DIVIDE: "({} // {})", Op.MINIMUM: "min({}, {})", Op.MAXIMUM: "max({}, {})"}
_LONGEST_SPELLING = 80


class HostSizes:
    """Each atom is worked out once, in the block where it is first asked for."""

    def __init__(self, host: k.Host, known: dict[Atom, k.Scalar] | None = None) -> None:
        self._host, self._known = host, dict(known or {})

    def nested(self) -> HostSizes:
        """For an inner block, whose variables the code after it cannot see."""
        return HostSizes(self._host, self._known)

    def of(self, size: Size) -> k.Scalar:
        if sizes.is_known(size):
            return as_scalar(size)
        if size.atom is not None:
            return self._atom(size.atom)
        total = as_scalar(0)
        for atoms, factor in sorted(size.terms, key=lambda term: (term[1] < 0, not term[0])):
            term = reduce(mul, map(self._atom, atoms), as_scalar(abs(factor)))
            total = total + term if factor > 0 else total - term
        return total

    def holds(self, condition: Size) -> k.Scalar:
        if sizes.is_known(condition):
            return as_scalar(bool(condition))
        opposite = 1 - condition
        value = self.of(condition if opposite.atom is None else opposite)
        if value.kind is bool:
            return value if opposite.atom is None else ~value
        return self.of(condition) != 0

    def require(self, check: Check) -> None:
        message = check.message.format(*map(spelled, check.values))
        self._host.require(self.holds(check.condition), message)

    def _atom(self, atom: Atom) -> k.Scalar:
        if atom not in self._known:
            self._known[atom] = self._work_out(atom)
        return self._known[atom]

    def _work_out(self, atom: Atom) -> k.Scalar:
        op = atom.op
        if op is Op.INPUT:
            name, axis = atom.operands
            return k.let(f"{name}Size{axis}", self._host.shape(name)[axis])
        if op is Op.ATTRIBUTE:
            return self._host.attribute(*atom.operands)
        if op is Op.WHERE:
            condition, *arms = atom.operands
            return k.let(_NAMES[op], k.choose(self.holds(condition), *map(self.of, arms)))
        args = [self.of(operand) for operand in atom.operands]
        if op in _COMPARISONS:
            return apply(_COMPARISONS[op], *args)
        if atom.is_float or any(arg.kind is float for arg in args):
            return k.let("real" if atom.is_float else "whole", _on_floats(op, args))
        if op is Op.FLOOR_DIVIDE:
            return k.let("quotient", _floor_divide(*args, *atom.operands))
        if op is Op.FIT:
            return k.let(_NAMES[op], reduce(lambda a, b: k.choose(b == 1, a, b), args))
        if op in (Op.MINIMUM, Op.MAXIMUM):
            return k.let(_NAMES[op], (k.min if op is Op.MINIMUM else k.max)(*args))
        raise UnsupportedError(
            f"a size is computed with {op.name.lower()}, which host code lacks; use + - * // %"
        )


def _floor_divide(a: k.Scalar, b: k.Scalar, dividend: Size, divisor: Size) -> k.Scalar:
    """C++ rounds towards 0. By 0 it gives 0, as `sizes.floor_divide` does."""
    if sizes.is_nonnegative(dividend) and sizes.is_nonnegative(divisor - 1):
        return a // b
    a, b = k.let("dividend", a), k.let("divisor", b)
    is_rounded_up = (a % b != 0) & ((a < 0) != (b < 0))
    return k.choose(b == 0, 0, a // b - k.choose(is_rounded_up, 1, 0))


def _on_floats(op: Op, args: list[k.Scalar]) -> k.Scalar:
    """In float32, which is what host code gets a float attribute as."""
    leaves = [intern(Op.ATTRIBUTE, value=at, dtype=float32) for at in range(len(args))]
    root = intern(op, tuple(leaves), int64.name if op is Op.CAST else None)
    values: dict[Node, k.Scalar] = {n: convert(a, float) for n, a in zip(leaves, args, strict=True)}
    for node in (nodes := walk(decompose([root], lambda node: node.op is Op.POW))):
        if node not in values:
            values[node] = compute(node, [values[arg] for arg in node.args])
    return values[nodes[-1]]


def spelled(size: Size) -> str:
    """For a message, in terms of the inputs' shapes."""
    if isinstance(size, tuple):
        return f"({', '.join(map(spelled, size))}{',' * (len(size) == 1)})"
    if sizes.is_known(size):
        return str(size)
    terms = []
    for atoms, factor in sorted(size.terms, key=lambda term: (term[1] < 0, not term[0])):
        factors = [str(abs(factor))] * (abs(factor) != 1 or not atoms) + list(map(_named, atoms))
        terms.append(("+ " if factor > 0 else "- ") + " * ".join(factors))
    text = " ".join(terms).removeprefix("+ ")
    return text if len(text) <= _LONGEST_SPELLING else "a computed size"


def _named(atom: Atom) -> str:
    if atom.op in (Op.INPUT, Op.ATTRIBUTE):
        return str(atom)
    operands = [spelled(operand) for operand in atom.operands]
    if atom.op is Op.FLOOR_DIVIDE:
        operands = [f"({each})" if " " in each else each for each in operands]
    usual = f"{_NAMES.get(atom.op, atom.op.name.lower())}({', '.join(['{}'] * len(operands))})"
    return _SPELLINGS.get(atom.op, usual).format(*operands)
