"""The parts of a formula that depend on no tensor. The host computes them, once per call."""

from collections.abc import Iterator

from tilewright import kernel as k
from tilewright.ascend.program.scalars import apply, as_scalar, convert
from tilewright.ir.nodes import Node, Op, walk

_COMPARISONS = {Op.LT: "lt", Op.LE: "le", Op.EQ: "eq"}
_LOGIC = {Op.AND: "and", Op.OR: "or", Op.NOT: "not"}
_RENAMED = {Op.ABS: "fabs", Op.ROUND_AWAY: "round", Op.UNSCALE: "div"}
_DEEPEST_INLINE = 3


class HostValues:
    """Turns such nodes into host scalars. `known` has those that are no attribute of the call."""

    def __init__(self, host: k.Host, known: dict[Node, k.Scalar] | None = None) -> None:
        self._host, self._known = host, known or {}

    def of(self, root: Node) -> k.Scalar:
        """Temporaries are declared in the current block, so nothing is kept for the next call."""
        values: dict[Node, k.Scalar] = {}
        depths: dict[Node, int] = {}
        for node in walk([root]):
            value = self._compute(node, [values[arg] for arg in node.args])
            depths[node] = 1 + max((depths[arg] for arg in node.args), default=-1)
            if depths[node] > _DEEPEST_INLINE and node is not root:
                value, depths[node] = k.let("term", value), 0
            values[node] = value
        return values[root]

    def arms(self, switch: Node) -> Iterator[tuple[Node, k.Scalar]]:
        """Each arm, with the condition under which it is taken."""
        selector, others = self.of(switch.args[0]), as_scalar(True)
        for code, arm in zip(switch.value.codes, switch.args[1:], strict=False):
            yield arm, selector == code
            others = others & (selector != code)
        if switch.value.has_default:
            yield switch.args[-1], others

    def _compute(self, node: Node, args: list[k.Scalar]) -> k.Scalar:
        if node in self._known:
            return self._known[node]
        match node.op:
            case Op.CONSTANT:
                return as_scalar(node.value)
            case Op.ATTRIBUTE:
                return self._host.attribute(node.value)
            case Op.SWITCH:
                result = args[-1]
                for code, arm in zip(node.value.codes, args[1:-1], strict=False):
                    result = k.choose(args[0] == code, arm, result)
                return result
            case Op.WHERE:
                return k.choose(*args)
            case op if op in _LOGIC:
                return apply(_LOGIC[op], *args)
            case op if op in _COMPARISONS:
                if any(arg.kind is not float for arg in args):  # integers compare exactly
                    args = [
                        _whole(source, arg) for source, arg in zip(node.args, args, strict=True)
                    ]
                return apply(_COMPARISONS[op], *args)
        floats = [convert(arg, float) for arg in args]
        if node.op in (Op.MINIMUM, Op.MAXIMUM):
            a, b = floats
            return k.choose((a < b if node.op is Op.MINIMUM else a > b) | (a != a), a, b)
        return apply(_RENAMED.get(node.op, node.op.name.lower()), *floats)


def _whole(node: Node, value: k.Scalar) -> k.Scalar:
    if node.op is Op.CONSTANT and float(node.value).is_integer() and abs(node.value) < 2**63:
        return as_scalar(int(node.value))
    return value
