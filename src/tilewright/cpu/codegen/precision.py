"""Which exponentials may be computed with fewer digits or less range, as no result can tell.

A short exponential has a relative error of at most 1e-5, a fiftieth of a float16 ulp. Products,
quotients and sums of terms of one sign pass a relative error on without magnifying it. A difference
may magnify it without limit, and a comparison may flip. So an exponential qualifies only if all
its paths to the results are of the first kind, and end in a cast to 16 bits.
"""

from collections.abc import Sequence

from tilewright.ir import dtypes
from tilewright.ir.nodes import Node, Op, walk

_MAX_PATHS = 4  # errors along separate paths add up, as in e * e
_ABSORBS = 2.0**-60  # added to a number of this size, 2**-124 is far less than half an ulp
_KEEP_RELATIVE_ERROR = frozenset({Op.MUL, Op.DIV, Op.NEG, Op.ABS, Op.SQRT})
_KEEP_SIGN = frozenset({Op.ADD, Op.MUL, Op.DIV})


def never_negative(roots: Sequence[Node]) -> set[Node]:
    """The float nodes that are positive, +0 or NaN, whatever the inputs."""
    found = set[Node]()
    for node in walk(roots):
        if dtypes.is_float(node.dtype) and (
            node.op in (Op.EXP, Op.ABS)
            or (node.op is Op.CONSTANT and node.value > 0)
            or (node.op in _KEEP_SIGN and found.issuperset(node.args))
        ):
            found.add(node)
    return found


def is_below_peak(node: Node) -> bool:
    """Whether this is x - max(x), as in a softmax, and so never positive."""
    match node:
        case Node(op=Op.SUB, args=(x, Node(op=Op.MAX, args=(reduced, *_)))):
            return x is reduced
    return False


def absorbed_exponentials(roots: Sequence[Node]) -> set[Node]:
    """The EXP nodes that are only added to a constant, as in a sigmoid. They need not underflow."""
    nodes, seen = walk(roots), set(roots)
    for node in nodes:
        constants = (arg.value for arg in node.args if arg.op is Op.CONSTANT)
        if not (node.op is Op.ADD and any(abs(value) >= _ABSORBS for value in constants)):
            seen.update(node.args)
    return {node for node in nodes if node.op is Op.EXP and node not in seen}


def short_exponentials(roots: Sequence[Node]) -> set[Node]:
    """The EXP nodes of an elementwise kernel that may be short."""
    nodes, positive = walk(roots), never_negative(roots)
    unlimited = _MAX_PATHS + 1
    # By how much the results can magnify each node's relative error. Users come first.
    gain = dict.fromkeys(nodes, 0)
    for root in roots:
        gain[root] += 1 if root.op is Op.CAST and root.dtype in dtypes.HALVES else unlimited
    for node in reversed(nodes):
        keeps_error = (
            node.op in _KEEP_RELATIVE_ERROR
            or node.op is Op.WHERE  # its condition is no float, so it is never short
            or (node.op is Op.ADD and node in positive)
            or (node.op is Op.CAST and node in roots and gain[node] == 1)
        )
        for arg in node.args:
            gain[arg] += min(gain[node], unlimited) if keeps_error else unlimited
    exponentials = [node for node in nodes if node.op is Op.EXP and node.dtype == dtypes.float32]
    chosen = [node for node in exponentials if gain[node] <= _MAX_PATHS]
    return set(chosen) if sum(gain[node] for node in chosen) <= _MAX_PATHS else set()
