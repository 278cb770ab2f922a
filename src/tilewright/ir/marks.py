"""Named gradients. A MARK wraps a result, so the rule survives when operators call operators.

Its arguments are the result, the operator's inputs, and a gradient for each input, written in
terms of a placeholder for the result's gradient. Its value numbers that placeholder.
"""

from collections.abc import Iterable, Iterator, Sequence

from tilewright.ir.nodes import Node, Op, intern, walk
from tilewright.ir.simplify import rewrite


def placeholder(number: int) -> Node:
    return intern(Op.INPUT, value=f"<gradient {number}>")


def unused_number(roots: Iterable[Node]) -> int:
    return 1 + max((int(node.value) for node in walk(roots) if node.op is Op.MARK), default=0)


def mark(result: Node, inputs: Sequence[Node], gradients: Sequence[Node], number: int) -> Node:
    return intern(Op.MARK, (result, *inputs, *gradients), number)


def strip(roots: Iterable[Node]) -> tuple[Node, ...]:
    return rewrite(roots, lambda node, args: args[0] if node.op is Op.MARK else None)


def apply_rule(marked: Node, incoming: Node) -> Iterator[tuple[Node, Node]]:
    """Each input with its gradient."""
    count = len(marked.args) // 2

    def fill(node: Node, _: tuple[Node, ...]) -> Node | None:
        if node.op is Op.MARK and node.value == marked.value:
            return node  # as in f(f(x)): the inner mark's placeholder is its own
        return incoming if node is placeholder(marked.value) else None

    return zip(marked.args[1 : 1 + count], rewrite(marked.args[1 + count :], fill), strict=True)
