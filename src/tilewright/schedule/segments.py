"""Split a long graph into segments of bounded size, before each is cut into stages.

A stage recomputes the elementwise values that it needs, so in a long chain each stage would be
larger than the one before. A segment instead hands all its live values on in temporaries. It ends
where the fewest are live, which in a chain of repeated steps is always the same point of a step,
so that the segments come out identical and share one kernel.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from tilewright.ir.dtypes import float32
from tilewright.ir.nodes import NORMS, REDUCTIONS, Node, Op, intern, walk
from tilewright.ir.simplify import ZERO, convert, make
from tilewright.schedule.passes import COSTLY, source_of

# A graph within these limits stays whole. Sizes count operations, by `_size`.
MAX_WHOLE_SIZE = 384
MAX_WHOLE_DEPTH = 8  # reductions that each need the one before
# Any other is split into segments within these, which bound a kernel's time to compile.
MAX_SEGMENT_SIZE = 128
MAX_SEGMENT_REDUCTIONS = 4
_TURN_COST = 3  # a reduction over new axes starts a stage, which recomputes all before it
_COSTLY_SIZE = 6  # such a function is a polynomial's worth of code


def split(results: Mapping[int, Node], temporaries: Iterator[int]) -> list[dict[int, Node]]:
    """Each segment's values, by the tensor that they go to. It reads those of earlier segments."""
    order = _operations(list(results.values()))
    if sum(map(_size, order)) <= MAX_WHOLE_SIZE and _depth(order) <= MAX_WHOLE_DEPTH:
        return [dict(results)]
    last_use = {arg: at for at, node in enumerate(order) for arg in node.args}
    segments, unwritten = [], dict(results)
    handed_on: dict[Node, Node] = {}  # how a later segment reads the value
    start = 0
    for end in _ends(order, last_use):
        own: dict[Node, Node] = {}
        for node in order[start:end]:
            args = (own.get(arg) or handed_on.get(arg, arg) for arg in node.args)
            own[node] = make(node.op, *args, value=node.value)
        segment = {tensor: own[root] for tensor, root in unwritten.items() if root in own}
        unwritten = {tensor: root for tensor, root in unwritten.items() if root not in own}
        for node, value in own.items():
            if last_use.get(node, 0) >= end:
                tensor = next(temporaries)
                segment[tensor], handed_on[node] = _through_memory(value, tensor)
        segments.append(segment)
        start = end
    segments[-1] |= unwritten  # results that are just an input
    return segments


def _through_memory(value: Node, tensor: int) -> tuple[Node, Node]:
    """What to store in a temporary, and what then stands for `value`."""
    stored = convert(value, float32) if value.is_condition else value
    loaded = intern(Op.INPUT, value=tensor, dtype=stored.dtype)
    return stored, make(Op.LT, ZERO, loaded) if value.is_condition else loaded


def _operations(roots: Sequence[Node]) -> list[Node]:
    """The nodes that a segment computes, in order. The others cost nothing to repeat."""
    together: dict[Node, list[Node]] = {}
    for node in walk(roots):
        source = node.args[0] if node.op is Op.CAST else node
        if not node.uniform and source.op is not Op.INPUT:
            # The two halves of a norm come from one reduction, and are kept side by side.
            together.setdefault(source_of(node), []).append(node)
    return [node for nodes in together.values() for node in nodes]


def _size(node: Node) -> int:
    """Casts count for nothing, so that a formula is split alike for every dtype of floats."""
    return _COSTLY_SIZE if node.op in COSTLY else int(node.op is not Op.CAST)


def _depth(order: Sequence[Node]) -> int:
    depths: dict[Node, int] = {}
    for node in order:
        depths[node] = max(depths.get(arg, 0) for arg in node.args) + (node.op in REDUCTIONS)
    return max(depths.values(), default=0)


def _ends(order: Sequence[Node], last_use: Mapping[Node, int]) -> Iterator[int]:
    """The position after each segment's last operation."""
    changes = [0] * (len(order) + 1)
    for at, node in enumerate(order):
        if node in last_use:
            changes[at + 1] += 1
            changes[last_use[node] + 1] -= 1
    live = list(accumulate(changes))  # how many values a cut before each position hands on

    def continues_norm(at: int) -> bool:
        return order[at].op in NORMS and source_of(order[at]) is source_of(order[at - 1])

    start = 0
    while start < len(order):
        # Grow the segment until it is over a limit. Then go back to the point of its second half
        # with the fewest live values.
        end, size, reductions = start, 0, 0
        axes = None
        while end < len(order):
            if not (end > start and continues_norm(end)):
                size += _size(order[end])
                if order[end].op in REDUCTIONS:
                    reductions += 1 if axes in (None, order[end].args[1]) else _TURN_COST
                    axes = order[end].args[1]
            if size > MAX_SEGMENT_SIZE or reductions > MAX_SEGMENT_REDUCTIONS:
                second_half = range(end, (start + end) // 2, -1)
                allowed = (at for at in second_half if not continues_norm(at))
                end = min(allowed, key=live.__getitem__)
                break
            end += 1
        yield end
        start = end
