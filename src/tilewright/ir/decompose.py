"""The decomposition pass: rewrite each composite of a typed graph in terms of primitives.

A composite's decomposition in the op table is an ordinary function. Called on `Symbol`s, it builds
the nodes that take the composite's place.
"""

from collections.abc import Callable, Iterable

from tilewright.ir.nodes import REDUCTIONS, Node
from tilewright.ir.simplify import make, rewrite
from tilewright.ir.symbols import Symbol, SymbolGroup, node_of


def decompose(roots: Iterable[Node], keeps: Callable[[Node], bool]) -> tuple[Node, ...]:
    """`keeps` picks the composites for which the target has something better."""

    def expand(node: Node) -> Node:
        decomposition = node.op.row.decomposition
        if decomposition is None or keeps(node):
            return node
        # Each node that the decomposition makes comes back here, so composites may use others.
        operands = [Symbol(operand, expand) for operand in node.operands]
        group = [SymbolGroup(*node.args[1:3])] if node.op in REDUCTIONS else []
        return node_of(decomposition(*group, *operands))

    def rule(node: Node, args: tuple[Node, ...]) -> Node | None:
        if node.op.row.decomposition is None:
            return None
        return expand(make(node.op, *args, value=node.value))

    return rewrite(roots, rule)
