"""What cutting a graph into stages must know about shapes, and the answers when they are known.

The CPU and CUDA plan for one call, so their shapes are tuples of sizes. An AI Core program serves
every call, and gets its answers from `symbolic.py`.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol, TypeVar

from tilewright.ir.nodes import Node
from tilewright.ir.shapes import Shape, infer_shapes, pad, reduced_shape, resolve_axes

S = TypeVar("S")  # a shape
A = TypeVar("A")  # a set of axes


class ShapeRules(Protocol[S, A]):
    def infer(self, roots: Iterable[Node], tensors: Mapping[Any, S]) -> dict[Node, S]:
        """The shape of every node, arguments first."""

    def reduced_axes(self, reduction: Node, operand: S) -> A: ...

    def share_loops(self, first: tuple[S, A], second: tuple[S, A]) -> bool:
        """Whether one stage can do two reductions, given each one's operand and axes."""

    def fills(self, result: S, space: S) -> bool:
        """Whether a stage that loops over `space` can write `result` element by element."""

    def lines_up(self, reduction: Node, operand: S) -> bool:
        """Whether the result broadcasts against the operand as it would with keepdim=True."""

    def drop_alike(self, first: S, second: S) -> bool:
        """Whether two per-group values that do not line up still meet group by group."""


class KnownShapes:
    def infer(self, roots: Iterable[Node], tensors: Mapping[Any, Shape]) -> dict[Node, Shape]:
        return infer_shapes(roots, tensors)

    def reduced_axes(self, reduction: Node, operand: Shape) -> tuple[int, ...]:
        axes = resolve_axes(reduction.args[1].value, len(operand))
        return tuple(axis for axis in axes if operand[axis] != 1)

    def share_loops(
        self, first: tuple[Shape, tuple[int, ...]], second: tuple[Shape, tuple[int, ...]]
    ) -> bool:
        return first == second

    def fills(self, result: Shape, space: Shape) -> bool:
        return result == space

    def lines_up(self, reduction: Node, operand: Shape) -> bool:
        axes = resolve_axes(reduction.args[1].value, len(operand))
        result = reduced_shape(operand, axes, bool(reduction.args[2].value))
        return pad(result, len(operand)) == reduced_shape(operand, axes, True)

    def drop_alike(self, first: Shape, second: Shape) -> bool:
        # Values that dropped different axes of length 1 have different shapes.
        return first == second
