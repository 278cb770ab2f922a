"""The rank and the sizes of a traced value, for the moments when Python needs them.

Whatever a trace reads of a call narrows the calls that it serves. So both are worked out from the
value's own graph, which asks only for the inputs and attributes that matter to it.
"""

from collections.abc import Callable, Mapping
from typing import Any

from tilewright.ir import marks
from tilewright.ir.attributes import REQUIRED, Attribute, Kind, infer_attributes, value_node
from tilewright.ir.nodes import MOVEMENTS, REDUCTIONS, Axes, Node, Op, intern, moved_rank, walk
from tilewright.ir.shapes import Shape, infer_shapes, resolve_axes, size_value
from tilewright.ir.simplify import ZERO, substitute
from tilewright.ir.sizing import Sizing


def reads_sizes(node: Node) -> bool:
    return any(each.op is Op.SIZE for each in walk([node]))


def rank_of(
    root: Node,
    ranks: dict[Node, int],
    rank_of_input: Callable[[str], int],
    read: Callable[[str], Any],
) -> int:
    """`read` gives an attribute's value, and is asked only if the rank depends on it.

    `ranks` has those that are known already, and gets the new ones.
    """

    def setting(node: Node) -> Any:
        while node.op is Op.SWITCH:
            node = chosen(node)
        return read(node.value) if node.op is Op.ATTRIBUTE else node.value

    def axes(node: Node) -> Axes:
        return Attribute(str(node.value), Kind.AXES).parse(setting(node))  # type: ignore[return-value]

    def chosen(switch: Node) -> Node:
        """The arm that this call takes. The attribute is parsed as this switch alone would."""
        selector, *arms = switch.args
        bare = intern(Op.SWITCH, (selector, *[ZERO] * len(arms)), switch.value)
        (attribute,) = infer_attributes({selector.value: REQUIRED}, [bare])
        code, codes = attribute.parse(read(selector.value)), switch.value.codes
        return arms[codes.index(code)] if code in codes else arms[-1]

    def is_leaf(node: Node) -> bool:
        return node in ranks or node.uniform or node.op in MOVEMENTS or node.op is Op.MARK

    for node in walk([root], is_leaf):
        if node in ranks:
            continue
        if node.uniform:
            rank = 0
        elif node.op is Op.INPUT:
            rank = rank_of_input(node.value)
        elif node.op in MOVEMENTS:
            rank = moved_rank(node)
        elif node.op in REDUCTIONS:
            rank = ranks[node.args[0]]
            if not setting(node.args[2]):
                rank -= len(resolve_axes(axes(node.args[1]), rank))
        elif node.op in (Op.FIT, Op.UNSQUEEZE):
            rank = ranks[node.args[1]]
        elif node.op is Op.MARK:  # its other arguments are gradients, with placeholders
            rank = rank_of(node.args[0], ranks, rank_of_input, read)
        elif node.op is Op.SWITCH and len({ranks[arm] for arm in node.operands}) > 1:
            rank = ranks[chosen(node)]
        else:
            rank = max(ranks[arg] for arg in node.args)
        ranks[node] = rank
    return ranks[root]


class Measurer:
    """Works out sizes in one call, given its inputs' shapes and its attributes as passed."""

    def __init__(self, shape: Callable[[str], Shape], attribute: Callable[[str], Any]) -> None:
        self._shape, self._attribute = shape, attribute

    def value(self, node: Node) -> Any:
        return size_value(*self._filled(node))

    def shape(self, node: Node) -> Shape:
        filled, inputs, sizing = self._filled(node)
        return infer_shapes([filled], inputs, sizing=sizing)[filled]

    def _filled(self, node: Node) -> tuple[Node, Mapping[str, Shape], Sizing]:
        """The node with this call's attributes in it, and what shape inference needs besides."""
        (node,) = marks.strip([node])
        nodes = walk([node])
        names = (each.value for each in nodes if each.op is Op.ATTRIBUTE)
        leaves = {
            each.node: value_node(each.parse(self._attribute(each.name)))
            for each in infer_attributes(dict.fromkeys(names, REQUIRED), [node])
        }
        inputs = {each.value: self._shape(each.value) for each in nodes if each.op is Op.INPUT}
        return substitute([node], leaves)[0], inputs, Sizing()
