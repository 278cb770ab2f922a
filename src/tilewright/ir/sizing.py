"""How shape inference and the schedule ask about sizes, whether or not those are known.

With a call's sizes, every question has an answer and a failed check raises at once. With symbolic
sizes, a check is kept for host code to make, and a question is answered "yes" only if that can be
proved. Given an example call, it is also answered "yes" if it holds there; that is then an
*assumption*, and whatever was built on it serves only the calls that meet it.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tilewright.errors import ShapeError
from tilewright.ir import sizes
from tilewright.ir.nodes import Node, Op, walk
from tilewright.ir.ops import Rule
from tilewright.ir.sizes import Size

_BITWISE = {Op.AND: Op.BITWISE_AND, Op.OR: Op.BITWISE_OR, Op.NOT: Op.BITWISE_NOT}


class Check(NamedTuple):
    """A call is refused unless `condition` holds. `message` has a {} for each of `values`."""

    condition: Size
    message: str
    values: tuple[Size | tuple[Size, ...], ...]


class Sizing:
    """`attributes` has those that are numbers. `example` is as `sizes.value_for` takes it."""

    def __init__(
        self, attributes: Mapping[str, Any] | None = None, example: Mapping[Size, Any] | None = None
    ) -> None:
        self.attributes, self._example = attributes or {}, example
        self.checks: dict[Size, Check] = {}  # by condition, in the order in which they are needed
        self.assumptions: dict[Size, None] = {}

    def holds(self, condition: Size) -> bool:
        if sizes.is_known(condition):
            return bool(condition)
        if self._example is None or not sizes.value_for(condition, self._example):
            return False
        self.assumptions[condition] = None
        return True

    def equal(self, a: Size, b: Size) -> bool:
        return self.holds(sizes.equal(a, b))

    def same_shape(self, first: Sequence[Size], second: Sequence[Size]) -> bool:
        if len(first) != len(second):
            return False
        before = dict(self.assumptions)
        if not (found := all(map(self.equal, first, second))):
            self.assumptions = before  # nothing is built on the axes that did match
        return found

    def check(self, condition: Size, message: str, *values: Size | tuple[Size, ...]) -> None:
        if not sizes.is_known(condition):
            self.checks.setdefault(condition, Check(condition, message, values))
        elif not condition:
            raise ShapeError(message.format(*map(_spelled, values)))

    def broadcast_size(self, a: Size, b: Size) -> Size:
        """For two sizes of which at least one is symbolic."""
        if a == 1 or b == 1:
            return sizes.broadcast_size(a, b)
        if self.equal(a, b):  # either will do, so take the simpler
            return a if sizes.is_known(a) or len(str(a)) <= len(str(b)) else b
        common = sizes.broadcast_size(a, b)
        if common not in (a, b) or sizes.is_known(common):
            fits = sizes.equal(a, b) + sizes.equal(a, 1) + sizes.equal(b, 1)
            message = "sizes {} and {} do not broadcast; they must be equal, or one of them 1"
            self.check(sizes.less(0, fits), message, a, b)
        return common

    def evaluate(self, root: Node, shape_of: Callable[[Node], Sequence[Size]]) -> Size:
        """The value of a node that depends on sizes and attributes alone."""
        values: dict[Node, Size] = {}
        for node in walk([root], lambda node: node.op is Op.SIZE):
            if node.op is Op.SIZE:
                values[node] = shape_of(node.args[0])[node.value.axis]
            elif node.op is Op.ATTRIBUTE:
                values[node] = self.attributes[node.value]
            elif node.op is Op.CONSTANT:
                values[node] = int(node.value) if isinstance(node.value, bool) else node.value
            else:
                values[node] = self._apply(node, [values[arg] for arg in node.args])
        return values[root]

    def _apply(self, node: Node, operands: list[Size]) -> Size:
        if node.op in (Op.FLOOR_DIVIDE, Op.REMAINDER) and not sizes.is_float(operands[1]):
            message = "the formula divides the size {} by 0; pass a divisor that is not 0"
            self.check(1 - sizes.equal(operands[1], 0), message, operands[0])
        if node.op is Op.CAST and "float" in node.value:
            return sizes.apply(Op.MUL, operands[0], 1.0)
        if node.op is Op.CAST and node.value == "bool":
            return 1 - sizes.equal(operands[0], 0)
        return sizes.apply(python_op(node), *operands)


def python_op(node: Node) -> Op:
    """What an untyped operation on sizes and attributes is in Python.

    There `& | ~` are bitwise unless they combine conditions, whatever dtypes the tensors have.
    """
    return _BITWISE[node.op] if node.op in _BITWISE and not _is_condition(node) else node.op


def _is_condition(node: Node) -> bool:
    if node.op is Op.CONSTANT:
        return isinstance(node.value, bool)
    if node.op is Op.CAST:
        return bool(node.value == "bool")
    if node.op is Op.WHERE:
        return all(map(_is_condition, node.args[1:]))
    if node.op is Op.SWITCH or node.op.row.rule in (Rule.LOGIC, Rule.BITS):
        return all(map(_is_condition, node.operands))
    return node.op.row.rule in (Rule.COMPARISON, Rule.PREDICATE)


def _spelled(value: Size | tuple[Size, ...]) -> str:
    if not isinstance(value, tuple):
        return str(value)
    return f"({', '.join(map(str, value))}{',' * (len(value) == 1)})"
