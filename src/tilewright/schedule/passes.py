"""How a fused reduction goes through its data: the passes, and what it keeps per group.

A group is the elements that reduce to one value. Pass k sweeps the groups for every reduction
that waits on k - 1 others, then finishes them. A last sweep writes full-size results.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tilewright.ir.nodes import NORMS, REDUCTIONS, Node, Op, intern, walk

COSTLY = frozenset(
    {Op.EXP, Op.EXPM1, Op.LOG, Op.LOG1P, Op.POW, Op.TANH, Op.ERF, Op.ERFC, Op.SIN, Op.COS}
)


def source_of(reduction: Node) -> Node:
    """The reduction to run for this node. Both halves of a norm come from one."""
    return intern(Op.NORM, reduction.args) if reduction.op in NORMS else reduction


@dataclass(frozen=True)
class Passes:
    reductions: tuple[tuple[Node, ...], ...]  # of each pass
    stored: tuple[Node, ...]  # the per-group values that are kept in memory
    ready_after: dict[Node, int]  # of each per-group node: how many passes it needs

    @property
    def partial_rows(self) -> int:
        """How many running values a chunk keeps per group."""
        return max(map(len, self.reductions))

    def state_words(self, chunks: int) -> int:
        """Per group: the stored values, a scale for a norm's retry, each chunk's running values."""
        return len(self.stored) + 1 + chunks * self.partial_rows


def schedule(roots: Iterable[Node]) -> Passes:
    level: dict[Node, int] = {}
    per_group: dict[Node, int] = {}
    stored: dict[Node, None] = {}
    reductions: dict[int, dict[Node, None]] = {}
    for node in walk(roots):
        level[node] = max((level[arg] for arg in node.args), default=0)
        varying = [arg for arg in node.args if not arg.uniform]
        if node.op in REDUCTIONS:
            reductions.setdefault(level[node], {})[source_of(node)] = None
            per_group[node] = level[node] = level[node] + 1
            stored[node] = None
        elif varying and all(arg in per_group for arg in varying):
            per_group[node] = level[node]
            continue
        stored.update((arg, None) for arg in varying if arg in per_group)
    by_pass = tuple(tuple(reductions[index]) for index in range(len(reductions)))
    return Passes(by_pass, tuple(stored), per_group)


def worth_carrying(roots: Sequence[Node]) -> dict[Node, int]:
    """Costly values per element that a later sweep needs again, each with its first sweep."""
    passes = schedule(roots)
    sweeps = [[node.args[0] for node in reductions] for reductions in passes.reductions]
    costly: dict[Node, int] = {}
    carried = {}

    def is_per_element(node: Node) -> bool:
        return not node.uniform and node not in passes.ready_after

    def is_at_hand(node: Node) -> bool:
        return not is_per_element(node) or (node in costly and not node.is_condition)

    for number, needed in enumerate([*sweeps, roots]):
        for node in filter(is_per_element, walk(needed, is_at_hand)):
            if is_at_hand(node):
                carried[node] = costly[node]
            elif node.op in COSTLY or any(arg in costly for arg in node.args):
                costly.setdefault(node, number)
    return carried
