"""Reading the arguments of views, indexing and sorts: tensors, axes, sizes and flags.

Sizes stay run-time values. Axes and flags decide which nodes there are, so Python reads them.
"""

import numbers
from typing import Any, NamedTuple

from tilewright.errors import FormulaError
from tilewright.ir import movement
from tilewright.ir.movement import SizeLike
from tilewright.ir.nodes import Axes, Node, Op, moved_rank
from tilewright.ir.ops import Move
from tilewright.ir.shapes import check_rank, resolve_axes
from tilewright.ir.symbols import Symbol
from tilewright.lang.branching import require
from tilewright.lang.expr import Expr, as_number, noted, python_value


class RankedTensor(NamedTuple):
    """A node with its rank in the call at hand, which every view must know."""

    node: Node
    rank: int

    @property
    def shape(self) -> list[SizeLike]:
        return movement.shape_of(self.node, self.rank)

    @property
    def with_an_axis(self) -> "RankedTensor":
        """As in PyTorch, a tensor of rank 0 has one element along axis 0."""
        return self if self.rank else RankedTensor(movement.reshape(self.node, 0, [1]), 1)

    def along(self, dim: object) -> Move:
        return Move(self.rank, axis_of(dim, self.rank))

    def shaped(self, shape: list[SizeLike]) -> Expr:
        return result(movement.reshape(self.node, self.rank, shape))


def tensor(name: str, x: object) -> RankedTensor:
    """The tensor argument of `lang.<name>`. From here on the trace holds for one rank."""
    node = as_number(x)
    if node.uniform:
        raise FormulaError(f"lang.{name} is given a number", "pass a tensor; lang.full makes one")
    return RankedTensor(node, Expr(node).ndim)


def result(node: Node) -> Expr:
    """A new movement node as the formula gets it, unless its rank is above the limit."""
    check_rank("a value in the formula", (1,) * moved_rank(node))
    return noted(node)


def plain(name: str, value: Any) -> Any:
    """As a Python value. If it is an attribute, the formula is traced for each of its values."""
    if isinstance(value, list | tuple):
        return tuple(plain(name, item) for item in value)
    if not isinstance(value, Expr):
        return value
    return python_value(
        value, f"{name} is a tensor or a float", "pass a plain value or an attribute"
    )


def integer(name: str, value: object) -> int:
    found = plain(name, value)
    if not isinstance(found, numbers.Integral) or isinstance(found, bool):
        raise FormulaError(f"{name}={found!r} is not valid", "pass one integer")
    return int(found)


def axis_of(dim: object, rank: int) -> int:
    return resolve_axes(Axes((integer("dim", dim),)), max(rank, 1))[0]


def size(value: object) -> SizeLike:
    """An integer as it is, and anything else as a `Symbol`."""
    node = as_number(value)
    if not node.uniform:
        raise FormulaError("a size is a tensor", "use x.shape, an integer or an integer attribute")
    return integer("a size", node.value) if node.op is Op.CONSTANT else Symbol(node)


def sequence(name: str, given: Any) -> tuple[Any, ...]:
    """A list, or an attribute that is one. A single number is a list of one."""
    if isinstance(given, Expr) and given.node.op is Op.ATTRIBUTE:
        given = plain(name, given)
    return tuple(given) if isinstance(given, list | tuple | range) else (given,)


def spread_out(name: str, given: tuple[Any, ...]) -> tuple[Any, ...]:
    """For functions that take `f(x, 2, 3)` as well as `f(x, (2, 3))`."""
    return sequence(name, given[0]) if len(given) == 1 else given


def is_literal(size: SizeLike, value: int) -> bool:
    return isinstance(size, int) and size == value


def require_sizes(condition: SizeLike, fix: str) -> None:
    require(Expr(movement.as_size(condition)), fix)


def in_python(value: SizeLike) -> int:
    """A size in the call at hand. The trace then serves only calls in which it is the same."""
    return integer("a size", Expr(movement.as_size(value)))
