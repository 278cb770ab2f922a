"""Equalities between sizes that usually hold, and that let more views fold.

Where two sizes meet in a broadcast, they are usually equal. Each such equality is solved for the
size of an input, and the solution takes that size's place in the input's shape. If a rotary
embedding's last axis becomes `2 * cos.shape[1]`, its halves line up by plain algebra. Host code
checks the equalities for each call.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import reduce
from operator import and_
from typing import NamedTuple

from tilewright.errors import ShapeError
from tilewright.ir import sizes
from tilewright.ir.movement_shapes import Shape
from tilewright.ir.nodes import Op
from tilewright.ir.sizes import Atom, Polynomial, Size
from tilewright.ir.sizing import Sizing


class Hope(NamedTuple):
    size: Atom  # of an input
    value: Size

    @property
    def condition(self) -> Size:
        return sizes.equal(_alone(self.size), self.value)


class _Listener(Sizing):
    """Notes the difference of each two sizes that are broadcast together."""

    def __init__(self, attributes: Mapping[str, Size]) -> None:
        super().__init__(attributes)
        self.differences: list[Size] = []

    def broadcast_size(self, a: Size, b: Size) -> Size:
        if 1 not in (a, b):
            self.differences.append(a - b)
        return super().broadcast_size(a, b)


def find(
    inputs: Mapping[str, Shape],
    attributes: Mapping[str, Size],
    infer: Callable[[Mapping[str, Shape], Sizing], object],
) -> list[Hope]:
    """`infer` works out all of the formula's shapes. Solving one equality may uncover others."""
    hopes: list[Hope] = []
    consistent = 0
    while True:
        listener = _Listener(attributes)
        try:
            infer(granted(inputs, hopes), listener)
        except ShapeError:  # the formula needs one of these sizes to be broadcast
            return hopes[:consistent]
        consistent = len(hopes)
        required = list(_required_differences(listener.checks))
        for difference in (*required, *listener.differences, *_remainders(required)):
            found = _solved(reduce(_replaced, hopes[consistent:], difference), list(inputs))
            # A size that was replaced can come back from inside another atom. It gives way once,
            # or else the search would never end.
            replaced = {hope.size for hope in hopes}
            hopes += [hope for hope in found if hope.size not in replaced]
        if len(hopes) == consistent:
            return hopes


def granted(inputs: Mapping[str, Shape], hopes: Iterable[Hope]) -> dict[str, Shape]:
    """The shapes of the inputs in a call that meets the hopes."""
    shapes = dict(inputs)
    for hope in hopes:
        shapes = {name: tuple(_replaced(n, hope) for n in own) for name, own in shapes.items()}
    return shapes


def _alone(atom: Atom) -> Polynomial:
    return Polynomial((((atom,), 1),))


def _replaced(size: Size, hope: Hope) -> Size:
    """Inside another atom the size stays, where host code gives it the call's own value."""
    if sizes.is_known(size):
        return size
    return sum(
        factor * sizes.product([hope.value if a == hope.size else _alone(a) for a in atoms])
        for atoms, factor in size.terms
    )


def _required_differences(conditions: Iterable[Size]) -> Iterator[Size]:
    for condition in conditions:
        (atoms, _), *others = condition.terms
        for atom in () if others else atoms:
            # `expand` asks for an equal size, or else for 1.
            tested = atom.operands[0].atom if atom.op is Op.WHERE else atom
            if tested is not None and tested.op is Op.EQ:
                yield tested.operands[0] - tested.operands[1]


def _remainders(differences: Iterable[Size]) -> Iterator[Size]:
    """A quotient in a reshape is usually exact."""
    for atom in (atom for difference in differences for atom in _atoms(difference)):
        if atom.op is Op.FLOOR_DIVIDE:
            yield atom.operands[0] - atom.operands[1] * _alone(atom)


def _solved(difference: Size, names: list[str]) -> list[Hope]:
    """One hope that makes it 0, or none. Of several inputs, the last gives way."""
    if sizes.is_known(difference) or any(map(_is_unusable, _atoms(difference))):
        return []
    common = reduce(and_, (Counter(atoms) for atoms, _ in difference.terms))
    divisor = math.gcd(*(factor for _, factor in difference.terms))
    difference = sizes.floor_divide(
        difference, divisor * sizes.product([_alone(atom) for atom in common.elements()])
    )
    options = []
    for atoms, factor in () if sizes.is_known(difference) else difference.terms:
        if len(atoms) == 1 and atoms[0].op is Op.INPUT and abs(factor) == 1:
            value = _alone(atoms[0]) - factor * difference
            if atoms[0] not in _atoms(value) and _only_adds(value):
                options.append(Hope(atoms[0], value))
    return sorted(options, key=lambda hope: names.index(hope.size.operands[0]))[-1:]


def _atoms(size: Size) -> list[Atom]:
    return [] if sizes.is_known(size) else [atom for atoms, _ in size.terms for atom in atoms]


def _is_unusable(atom: Atom) -> bool:
    return atom.op is Op.FIT or atom.is_float


def _only_adds(size: Size) -> bool:
    """Otherwise nothing could prove any more that it is not negative."""
    return bool(size >= 0) if sizes.is_known(size) else all(c > 0 for _, c in size.terms)
