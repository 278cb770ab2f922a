"""Reuse temporaries, so that a chain of any length needs only a few.

This is linear-scan allocation: a temporary is free after the last step that reads it, and the next
one of the same shape and dtype takes its number.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from heapq import heappop, heappush

from tilewright.ir.nodes import Node, Op, intern, walk
from tilewright.ir.simplify import rewrite


def tensors_read(roots: Iterable[Node]) -> list[int]:
    """In the order of their first use."""
    return [node.value for node in walk(roots) if node.op is Op.INPUT]


def last_reads(steps: Sequence[Mapping[int, Node]]) -> dict[int, int]:
    """For each tensor that is read, the position of the last step that reads it."""
    return {tensor: at for at, step in enumerate(steps) for tensor in tensors_read(step.values())}


def renumber(roots: Iterable[Node], numbers: Mapping[int, Hashable]) -> tuple[Node, ...]:
    """The roots, reading the tensors that `numbers` puts in the place of theirs."""

    def rule(node: Node, _: tuple[Node, ...]) -> Node | None:
        if node.op is Op.INPUT and node.value in numbers:
            return intern(Op.INPUT, value=numbers[node.value], dtype=node.dtype)
        return None

    return rewrite(roots, rule)


def recycle(
    steps: Sequence[Mapping[int, Node]], kinds: Mapping[int, Hashable], first: int
) -> dict[int, int]:
    """A new number for each temporary, counting from `first`.

    Each step writes some tensors. `kinds` has an entry for each temporary, and one takes the place
    of another of its kind after the last step that reads that one.
    """
    last_read = last_reads(steps)
    dying: dict[int, list[int]] = {}
    free: dict[Hashable, list[int]] = {}
    numbers: dict[int, int] = {}
    unused = first
    for at, step in enumerate(steps):
        for tensor in filter(kinds.__contains__, step):
            if free.get(kinds[tensor]):
                numbers[tensor] = heappop(free[kinds[tensor]])
            else:
                numbers[tensor], unused = unused, unused + 1
            dying.setdefault(last_read.get(tensor, at), []).append(tensor)
        for tensor in dying.pop(at, ()):
            heappush(free.setdefault(kinds[tensor], []), numbers[tensor])
    return numbers
