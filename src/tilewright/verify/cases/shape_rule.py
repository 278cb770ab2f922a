"""Which shapes a kernel and its reference take, where neither is a formula that could be asked.

It is learnt by running a few small cases. Only a refusal counts against a shape: a wrong value
is what the check is there to find.
"""

from collections.abc import Callable
from typing import NamedTuple

from tilewright.ir.shapes import Shape

_MULTIPLES = 1, 2, 4, 8, 16, 32, 64  # halves and heads need the first, whole blocks the last
_ROWS, _ODD = 5, 7  # of the trial cases


class ShapeRule(NamedTuple):
    rows: int = 0  # the last so many inputs have only the last axis, as a weight and a bias do
    multiple: int = 1  # of which the last axis must be one

    def spread(self, shapes: tuple[Shape, ...]) -> tuple[Shape, ...]:
        """With rows in the places that need them."""
        first_row = len(shapes) - self.rows
        return *shapes[:first_row], *(shape[-1:] for shape in shapes[first_row:])

    def rounded(self, shape: Shape) -> Shape:
        return *shape[:-1], shape[-1] + -shape[-1] % self.multiple


def find_rule(runs: Callable[[tuple[Shape, ...]], bool], inputs: int) -> ShapeRule:
    """The mildest rule under which a case `runs`, or no rule if none does."""

    def suits(rule: ShapeRule) -> bool:
        return runs(rule.spread(((_ROWS, _ODD * rule.multiple),) * inputs))

    if not suits(ShapeRule()):
        for rows in range(inputs):
            if suits(ShapeRule(rows, _MULTIPLES[-1])):
                return next(filter(suits, (ShapeRule(rows, each) for each in _MULTIPLES)))
    return ShapeRule()
