"""A cheaper last sweep for the usual group.

A norm's scale is nearly always 1, so the division by it is left out. And a 16-bit result that is
divided by a per-group value is multiplied by its reciprocal, if that is a normal number.
"""

import operator
from collections.abc import Collection, Mapping
from functools import reduce

from tilewright.cpu.codegen import maths
from tilewright.cpu.codegen.builder import Value
from tilewright.cpu.codegen.types import F32
from tilewright.cpu.kernel import CpuKernel, Pattern
from tilewright.ir import dtypes
from tilewright.ir.nodes import Node, Op, constant, intern
from tilewright.ir.simplify import rewrite


class Shortcut:
    """`roots` may replace those given wherever `holds`. `known` has each per-group value."""

    def __init__(
        self,
        kernel: CpuKernel,
        roots: Mapping[int, Node],
        known: Mapping[Node, Value],
        carried: Collection[Node],
    ) -> None:
        self.known, self._conditions = dict(known), dict[tuple[Op, Node], Value]()
        self.originals: dict[Node, Node] = {}

        def without_scale(node: Node, args: tuple[Node, ...]) -> Node:
            if node in known or node in carried:
                return node
            if node.op is Op.UNSCALE and node.args[1] in known:
                self._conditions[node.op, args[1]] = known[args[1]].equals(1.0)
                return args[0]
            rebuilt = intern(node.op, args, node.value, node.dtype)
            self.originals[rebuilt] = node
            return rebuilt

        self.roots = dict(zip(roots, rewrite(roots.values(), without_scale), strict=True))
        for output, root in self.roots.items():
            match root:
                # Rounding twice costs a float32 ulp, which is a sliver of a 16-bit one.
                case Node(op=Op.CAST, args=(Node(op=Op.DIV, args=(x, divisor)) as quotient,)) if (
                    root.dtype in dtypes.HALVES
                    and kernel.pattern is Pattern.ROWS
                    and divisor in known
                    and quotient not in carried
                ):
                    product = intern(Op.MUL, (x, self._invert(divisor)))
                    self.roots[output] = intern(Op.CAST, (product,), root.value)

    def _invert(self, divisor: Node) -> Node:
        size, tiny = abs(self.known[divisor]), maths.smallest_normal(F32)
        self._conditions[Op.DIV, divisor] = (size >= tiny) & (size <= 1 / tiny)
        reciprocal = intern(Op.DIV, (constant(1, divisor.dtype), divisor))
        self.known[reciprocal] = 1.0 / self.known[divisor]
        return reciprocal

    def holds(self) -> Value | None:
        """None if nothing was replaced."""
        return reduce(operator.and_, self._conditions.values()) if self._conditions else None
