"""Reuse temporaries, so that a chain of any length needs only a few."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from heapq import heappop, heappush

from tilewright.ir.nodes import Node, Op, intern, walk
from tilewright.ir.simplify import rewrite


def tensors_read(roots: Iterable[Node]) -> list[int]:
    """In the order of their first use."""
    return [node.value for node in walk(roots) if node.op is Op.INPUT]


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
    last_read = {t: at for at, step in enumerate(steps) for t in tensors_read(step.values())}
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
