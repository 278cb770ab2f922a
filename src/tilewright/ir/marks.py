"""Named gradients. A MARK wraps a result, so the rule survives when operators call operators.

Its arguments are the result, the operator's inputs, and a gradient for each input, written in
terms of a placeholder for the result's gradient. Its value numbers that placeholder.
"""

from collections.abc import Iterable, Iterator, Sequence

from tilewright.ir.nodes import Node, Op, intern, walk
from tilewright.ir.simplify import rewrite, substitute


def _placeholder(number: int) -> Node:
    return intern(Op.INPUT, value=f"<gradient {number}>")


INCOMING_GRADIENT = _placeholder(0)  # what the gradients that `mark` takes are written in


def mark(result: Node, inputs: Sequence[Node], gradients: Sequence[Node]) -> Node:
    """The gradients may hold marks of their own, so this one takes a number that none has."""
    inner_numbers = (node.value for node in walk(gradients) if node.op is Op.MARK)
    number = 1 + max(inner_numbers, default=0)
    numbered = substitute(gradients, {INCOMING_GRADIENT: _placeholder(number)})
    return intern(Op.MARK, (result, *inputs, *numbered), number)


def strip(roots: Iterable[Node]) -> tuple[Node, ...]:
    return rewrite(roots, lambda node, args: args[0] if node.op is Op.MARK else None)


def apply_rule(marked: Node, incoming: Node) -> Iterator[tuple[Node, Node]]:
    """Each input with its gradient."""
    count = len(marked.args) // 2

    def fill(node: Node, _: tuple[Node, ...]) -> Node | None:
        if node.op is Op.MARK and node.value == marked.value:
            return node  # as in f(f(x)): the inner mark's placeholder is its own
        return incoming if node is _placeholder(marked.value) else None

    return zip(marked.args[1 : 1 + count], rewrite(marked.args[1 + count :], fill), strict=True)
