"""A cheaper last sweep for the usual group: no scale to divide by, and a harmless divisor."""

import operator
from collections.abc import Collection, Mapping
from functools import reduce

from tilewright.cpu.codegen import maths
from tilewright.cpu.codegen.values import F32, Value
from tilewright.cpu.kernel import Kernel, Pattern
from tilewright.ir.nodes import Node, Op, constant, intern
from tilewright.ir.simplify import rewrite


class Shortcut:
    """`roots` may replace those given wherever `holds`. `known` has each per-group value."""

    def __init__(
        self,
        kernel: Kernel,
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
            # Rounding twice costs a float32 ulp, which is a sliver of a 16-bit one.
            is_narrow = kernel.outputs[output].dtype.itemsize == 2
            divides = root.op is Op.DIV and root.args[1] in known
            if is_narrow and divides and kernel.pattern is Pattern.ROWS:
                self.roots[output] = intern(Op.MUL, (root.args[0], self._invert(root.args[1])))

    def _invert(self, divisor: Node) -> Node:
        size, tiny = abs(self.known[divisor]), maths.smallest_normal(F32)
        self._conditions[Op.DIV, divisor] = (size >= tiny) & (size <= 1 / tiny)
        reciprocal = intern(Op.DIV, (constant(1, divisor.dtype), divisor))
        self.known[reciprocal] = 1.0 / self.known[divisor]
        return reciprocal

    def holds(self) -> Value | None:
        """None if nothing was replaced."""
        return reduce(operator.and_, self._conditions.values()) if self._conditions else None
