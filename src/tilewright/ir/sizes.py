"""Sizes: plain integers when a call is at hand, and polynomials when a program serves every call.

A `Polynomial` has integer coefficients, and its variables are *atoms*: the size of an input along
an axis, an integer attribute, or an operation such as `//` that has no polynomial. The form is
canonical, so `n - n // 2 + n // 2` is `n`, and two sizes that compare equal are equal in every
call. The functions here take both kinds, so the code that works out shapes is written once.

A condition is a size too, and is 1 where it holds and 0 elsewhere.
"""

from __future__ import annotations

import hashlib
import math
import operator
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, TypeAlias

import numpy as np

from tilewright.ir.ops import Op, Rule

_PROOF_DEPTH = 4  # how many atoms a proof may replace by their bounds; each one branches the search
_TO_INTEGER = frozenset({Op.CAST, Op.LT, Op.LE, Op.EQ})


@dataclass(frozen=True, eq=False)
class Atom:
    """An INPUT has (name, axis) as operands, and an ATTRIBUTE (name,). Others have sizes.

    FIT is the size that its operands broadcast to. Where a formula computes a size through floats,
    as in `cast(n * 0.5, "int64")`, the atoms beneath the CAST are operations on doubles.
    """

    op: Op
    operands: tuple[Any, ...]
    is_float: bool = False

    @cached_property
    def key(self) -> str:
        """Short however deep the atom is, and the same in every process."""
        return hashlib.blake2b(repr((self.op, self.operands)).encode(), digest_size=12).hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Atom) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return self.key

    def __str__(self) -> str:
        if self.op is Op.INPUT:
            return "{}.shape[{}]".format(*self.operands)
        operands = ", ".join(map(str, self.operands))
        return operands if self.op is Op.ATTRIBUTE else f"{self.op.name.lower()}({operands})"


Monomial: TypeAlias = tuple[Atom, ...]


@dataclass(frozen=True)
class Polynomial:
    """Never a constant: that is a plain `int`."""

    terms: tuple[tuple[Monomial, int], ...]

    def __add__(self, other: Size) -> Size:
        total = Counter(_terms(self))
        total.update(_terms(other))
        return _collected(total)

    def __mul__(self, other: Size) -> Size:
        total: Counter[Monomial] = Counter()
        for first, a in self.terms:
            for second, b in _terms(other).items():
                total[tuple(sorted(first + second, key=repr))] += a * b
        return _collected(total)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other

    def __rsub__(self, other: Size) -> Size:
        return -self + other

    def __bool__(self) -> bool:
        raise TypeError(f"{self} is not known until the operator runs")

    def __str__(self) -> str:
        products = (atoms if atoms and c == 1 else (c, *atoms) for atoms, c in self.terms)
        return " + ".join(" * ".join(map(str, factors)) for factors in products)

    @property
    def atom(self) -> Atom | None:
        """The atom, if the polynomial is nothing more."""
        (atoms, coefficient), *rest = self.terms
        return atoms[0] if not rest and coefficient == 1 and len(atoms) == 1 else None


# An int, PyTorch's symbolic integer, or a `Polynomial`. Shapes are typed as tuples of int.
Size: TypeAlias = Any


def _terms(size: Size) -> dict[Monomial, int]:
    return dict(size.terms) if isinstance(size, Polynomial) else {(): size}


def _collected(terms: Mapping[Monomial, int]) -> Size:
    """The canonical form: terms sorted and without zeros, and a plain int if no atom is left."""
    kept = sorted(((atoms, c) for atoms, c in terms.items() if c), key=lambda t: repr(t[0]))
    return Polynomial(tuple(kept)) if any(atoms for atoms, _ in kept) else terms.get((), 0)


def symbol(op: Op, *operands: Any, is_float: bool = False) -> Polynomial:
    return Polynomial((((Atom(op, operands, is_float),), 1),))


def is_known(*sizes: Size) -> bool:
    return not any(isinstance(size, Polynomial) for size in sizes)


def is_float(size: Size) -> bool:
    if isinstance(size, Polynomial):
        return size.atom is not None and size.atom.is_float
    return isinstance(size, float)


def is_nonnegative(size: Size, depth: int = _PROOF_DEPTH) -> bool:
    """Whether that can be proved. Atoms with bounds are replaced by those, one at a time."""
    if is_known(size):
        return bool(size >= 0)
    if all(c > 0 and all(map(_is_nonnegative_atom, atoms)) for atoms, c in size.terms):
        return True
    if not depth:
        return False
    for atoms, c in size.terms:
        if len(atoms) != 1:
            continue
        op, operands = atoms[0].op, atoms[0].operands
        rest = size - Polynomial(((atoms, c),))
        if op is Op.FLOOR_DIVIDE and is_known(operands[1]) and operands[1] > 0:
            # Multiply through by d. Then d * (a // d) lies between a - d + 1 and a, and it is
            # enough to show d * size > -d, because size is an integer.
            a, d = operands
            worst = a - (d - 1) if c > 0 else a
            if is_nonnegative(rest * d + c * worst + d - 1, depth - 1):
                return True
        elif op in (Op.MINIMUM, Op.MAXIMUM):
            # Adding a maximum, or subtracting a minimum, gives at least what any operand gives.
            enough = any if (op is Op.MAXIMUM) == (c > 0) else all
            if enough(is_nonnegative(rest + c * each, depth - 1) for each in operands):
                return True
    return False


def _is_nonnegative_atom(atom: Atom) -> bool:
    match atom.op:
        case Op.INPUT | Op.FIT | Op.LT | Op.EQ:
            return True
        case Op.FLOOR_DIVIDE | Op.MINIMUM:
            return all(map(is_nonnegative, atom.operands))
        case Op.MAXIMUM:
            return any(map(is_nonnegative, atom.operands))
        case Op.WHERE:
            return all(map(is_nonnegative, atom.operands[1:]))
    return False


def less(a: Size, b: Size) -> Size:
    if is_known(a, b):
        return int(bool(a < b))
    if is_nonnegative(b - a - 1):
        return 1
    return 0 if is_nonnegative(a - b) else symbol(Op.LT, a, b)


def at_most(a: Size, b: Size) -> Size:
    return 1 - less(b, a)


def equal(a: Size, b: Size) -> Size:
    difference = a - b
    if is_known(difference):
        return int(bool(difference == 0))
    if is_nonnegative(difference - 1) or is_nonnegative(-difference - 1):
        return 0
    return symbol(Op.EQ, *sorted((a, b), key=repr))


def select(condition: Size, yes: Size, no: Size) -> Size:
    if is_known(condition):
        return yes if condition else no
    return yes if yes == no else symbol(Op.WHERE, condition, yes, no)


def minimum(a: Size, b: Size) -> Size:
    if is_nonnegative(b - a):
        return a
    return b if is_nonnegative(a - b) else symbol(Op.MINIMUM, *sorted((a, b), key=repr))


def maximum(a: Size, b: Size) -> Size:
    if is_nonnegative(a - b):
        return a
    return b if is_nonnegative(b - a) else symbol(Op.MAXIMUM, *sorted((a, b), key=repr))


def floor_divide(a: Size, b: Size) -> Size:
    """By 0 it gives 0; whoever divides checks the divisor."""
    if is_known(a, b):
        return a // b if b else 0
    if is_known(b) and b > 0:  # multiples of it come out, so that (2 * n + 1) // 2 is n
        whole = _collected({atoms: c // b for atoms, c in a.terms if atoms and c % b == 0})
        if whole != 0:
            return whole + floor_divide(a - whole * b, b)
    exact = _divided_exactly(a, b)
    return symbol(Op.FLOOR_DIVIDE, a, b) if exact is None else exact


def _divided_exactly(a: Size, b: Size) -> Size | None:
    """a / b if b is a single term that divides every term of a, as in (6 * m * n) // (2 * n)."""
    (divisor, factor), *other_terms = _terms(b).items()
    if other_terms or not factor:
        return None
    needed, quotient = Counter(divisor), {}
    for atoms, c in _terms(a).items():
        if c % factor or needed - Counter(atoms):
            return None
        quotient[tuple((Counter(atoms) - needed).elements())] = c // factor
    return _collected(quotient)


def broadcast_size(*sizes: Size) -> Size:
    """The size that these broadcast to. The caller checks that they are equal or 1."""
    members = set()
    for size in sizes:
        atom = None if is_known(size) else size.atom
        members |= set(atom.operands if atom and atom.op is Op.FIT else [size])
    members.discard(1)
    if known := [size for size in members if is_known(size)]:
        return max(known)
    if len(members) > 1:
        return symbol(Op.FIT, *sorted(members, key=repr))
    return members.pop() if members else 1


def product(sizes: tuple[Size, ...] | list[Size]) -> Size:
    return reduce(operator.mul, sizes, 1)


_ON_INTEGERS: dict[Op, Callable[..., Size]] = {
    Op.NEG: operator.neg,
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.FLOOR_DIVIDE: floor_divide,
    Op.REMAINDER: lambda a, b: a - floor_divide(a, b) * b,
    Op.ABS: lambda a: maximum(a, -a),
    Op.MINIMUM: minimum,
    Op.MAXIMUM: maximum,
    Op.CLAMP_MAX: minimum,
    Op.CLAMP_MIN: maximum,
    Op.LT: less,
    Op.LE: at_most,
    Op.EQ: equal,
    Op.NOT: lambda a: 1 - a,  # these three take conditions; see `sizing.python_op`
    Op.AND: operator.mul,
    Op.OR: maximum,
    Op.WHERE: select,
    Op.FIT: broadcast_size,
    Op.CAST: lambda a: a,
}


def apply(op: Op, *operands: Size) -> Size:
    """An operation of the op table on sizes. CAST converts to an integer."""
    has_floats = any(map(is_float, operands))
    if op in _ON_INTEGERS and not has_floats:
        return _ON_INTEGERS[op](*operands)
    if not is_known(*operands):
        gives_float = op not in _TO_INTEGER and (has_floats or op.row.rule is Rule.TO_FLOAT)
        return symbol(op, *operands, is_float=gives_float)
    if op is Op.CAST:
        return math.trunc(operands[0]) if math.isfinite(operands[0]) else 0
    assert op.row.meaning is not None
    with np.errstate(all="ignore"):
        value = np.asarray(op.row.meaning(*map(np.asarray, operands))).item()
    return int(value) if isinstance(value, bool) else value


def value_for(size: Size, leaves: Mapping[Size, Any]) -> Any:
    """What `size` is in one call. `leaves` has each input's sizes, and the attributes."""
    values = {leaf.atom: value for leaf, value in leaves.items()}

    def of_atom(atom: Atom) -> Any:
        if atom not in values:
            values[atom] = apply(atom.op, *map(of_size, atom.operands))
        return values[atom]

    def of_size(each: Size) -> Any:
        return sum(c * product([of_atom(a) for a in atoms]) for atoms, c in _terms(each).items())

    return of_size(size)
