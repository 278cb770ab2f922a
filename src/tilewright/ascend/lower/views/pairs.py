"""A map's even and odd elements, moved together as integers of twice the width.

An interleaved rotary embedding reads and writes windows whose step is 2, in pairs that fill each
other's gaps. Each such pair is one plain window of wider elements, which shifts and masks take
apart and put together. That needs no Gather, and no store of single elements.
"""

from collections.abc import Iterator, Mapping, Sequence

from tilewright.ascend.lower.views.work import ANY_SHAPE
from tilewright.ir import sizes
from tilewright.ir.dtypes import DType, int16, int32, int64
from tilewright.ir.nodes import Node, Op, constant, intern
from tilewright.ir.simplify import convert, make, substitute
from tilewright.schedule.windows import Window

_INTEGERS = {2: int16, 4: int32, 8: int64}


def read_in_pairs(
    roots: Sequence[Node], leaves: Mapping[Node, Window]
) -> tuple[Sequence[Node], dict[Node, Window]]:
    """The roots, and the window of each of their leaves."""
    nodes, found, parts = list(leaves), dict(leaves), {}
    for even, odd, wide in _pairs(list(leaves.values())):
        both = intern(Op.INPUT, value=("pair", even), dtype=wide.dtype)
        dtype, bits = leaves[nodes[even]].dtype, 4 * wide.dtype.itemsize
        upper = make(Op.SHR, both, constant(bits, wide.dtype))
        for at, half in (even, both), (odd, upper):
            parts[nodes[at]] = _seen_as(convert(half, _INTEGERS[dtype.itemsize]), dtype)
            del found[nodes[at]]
        found[both] = wide
    return substitute(roots, parts), found


def written_in_pairs(results: Sequence[tuple[Node, Window]]) -> list[tuple[Node, Window]]:
    """Each result is a root, with the window that it goes to."""
    found = dict(enumerate(results))
    for even, odd, wide in _pairs([window for _, window in results]):
        roots, bits = [results[even][0], results[odd][0]], 4 * wide.dtype.itemsize
        # Host code cannot give a 16-bit float's bits, so a number is made a tile first.
        roots = [intern(Op.FIT, (root, ANY_SHAPE)) if root.uniform else root for root in roots]
        low, high = (convert(_seen_as(r, _INTEGERS[bits // 8]), wide.dtype) for r in roots)
        low = make(Op.AND, low, constant(2**bits - 1, wide.dtype))
        found[even] = make(Op.OR, low, make(Op.SHL, high, constant(bits, wide.dtype))), wide
        del found[odd]
    return list(found.values())


def _seen_as(node: Node, dtype: DType) -> Node:
    return node if node.dtype == dtype else make(Op.REINTERPRET, node, value=dtype.name)


def _pairs(windows: Sequence[Window]) -> Iterator[tuple[int, int, Window]]:
    """The places of an even and an odd window, and the wide window that they make."""
    places = {window: at for at, window in enumerate(windows)}
    for even, at in places.items():
        steps = [stride for n, stride in zip(even.shape, even.strides, strict=True) if n != 1]
        odd = even._replace(offset=even.offset + 1)
        if steps[-1:] != [2] or odd not in places or even.tensor is None or even.indexed:
            continue
        if even.dtype.itemsize not in (2, 4) or even.dtype.kind == "u":
            continue
        # The offset and every stride that matters must be even, to count wide elements.
        axes = zip(even.shape, even.strides, strict=True)
        given = [even.offset, *(0 if size == 1 else stride for size, stride in axes)]
        offset, *strides = halves = [sizes.floor_divide(each, 2) for each in given]
        if [2 * half for half in halves] == given:
            wide = _INTEGERS[2 * even.dtype.itemsize]
            yield at, places[odd], Window(even.tensor, wide, even.shape, tuple(strides), offset)
