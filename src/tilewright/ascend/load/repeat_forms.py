"""Brings a C++ call's repeat form into the shape that the instruction table takes."""

from collections.abc import Iterator
from typing import Any

from tilewright.ascend.isa.chips import BLOCK, REPEAT
from tilewright.ascend.isa.instructions import Instruction
from tilewright.ascend.isa.instructions.arithmetic import Copy
from tilewright.ascend.isa.instructions.lanes import MAX_REPEATS
from tilewright.ascend.isa.instructions.masks import Compare, CompareScalar, Select
from tilewright.ascend.isa.instructions.quantisation import CastInt4
from tilewright.ascend.isa.instructions.reductions import PartialReduce
from tilewright.ascend.isa.operands import Repeat, View
from tilewright.ascend.load.operands import Counted, Lacked
from tilewright.ascend.sim.core import Core

_BITS_POSITION = {Compare: 0, CompareScalar: 0, Select: 1}  # of the operand that holds mask bits


def table_calls(core: Core, row: Instruction, args: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    """The arguments of each call of `row` that this one call comes to."""
    types = list(map(type, args))
    if Repeat not in types and Counted not in types:
        yield args
        return
    at = types.index(Repeat if Repeat in types else Counted)
    before, extent, after = args[:at], args[at], args[at + 1 :]
    data = [
        arg for i, arg in enumerate(before) if type(arg) is View and i != _BITS_POSITION.get(row)
    ]
    lanes = REPEAT // max(view.dtype.itemsize for view in data)
    if isinstance(row, PartialReduce):
        (dst, src), (stride, *order) = before, after
        for done, (mask, times, blocks, repeats) in _pieces(core, row, extent, lanes):
            target = dst.at(done * stride * row.results_per_repeat(src.dtype, *order))
            source = _moved(src, done * repeats[0])
            yield target, source, mask, times, stride, blocks[0], repeats[0], *order
    elif isinstance(extent, Repeat):
        yield from ((*before, piece, *after) for _, piece in _pieces(core, row, extent, lanes))
    elif row is Copy:
        yield from _counted_copies(before, extent, lanes)
    elif row is not CastInt4 and _is_dense(extent, data, lanes):
        whole_repeats = -(-extent.elements // lanes) * lanes
        yield *before, whole_repeats if _BITS_POSITION.get(row) == 0 else extent.elements, *after
    elif row in _BITS_POSITION or len(data) != len(extent.strides.repeat_strides):
        raise Lacked(f"{row.name} with strides in counter mode")
    else:
        for done, piece in _pieces(core, row, extent, lanes):
            steps = (done * stride for stride in piece.repeat_strides)
            yield *(_moved(a, next(steps)) if type(a) is View else a for a in before), piece


def _pieces(
    core: Core, row: Instruction, extent: Repeat | Counted, lanes: int
) -> Iterator[tuple[int, Repeat]]:
    """Ordinary repeat forms that do the same, each with the number of repeats before it."""
    if isinstance(extent, Counted):
        whole, rest = divmod(extent.elements, lanes)
        for done in range(0, whole, MAX_REPEATS):
            yield done, extent.strides._replace(mask=lanes, times=min(MAX_REPEATS, whole - done))
        if rest:
            yield whole, extent.strides._replace(mask=rest, times=1)
    elif isinstance(extent.mask, int) and extent.mask > lanes and _BITS_POSITION.get(row) != 0:
        problem = f"the mask of {row.name} is {extent.mask}, but one repeat has {lanes} lanes"
        core.report("bad-argument", problem, "count the lanes of one repeat")
        yield 0, extent._replace(mask=lanes)  # as the chip does
    else:
        yield 0, extent


def _counted_copies(
    views: tuple[View, ...], extent: Counted, lanes: int
) -> Iterator[tuple[Any, ...]]:
    """Only Copy keeps its repeats in counter mode: the mask counts the elements of each."""
    strides = extent.strides
    for done in range(0, extent.elements, lanes):
        blocks = done * views[0].dtype.itemsize // BLOCK
        moved = map(_moved, views, (blocks * stride for stride in strides.block_strides))
        yield *moved, strides._replace(mask=min(lanes, extent.elements - done))


def _is_dense(extent: Counted, views: list[View], lanes: int) -> bool:
    blocks, repeats = extent.strides[2:]
    dense = (lanes * view.dtype.itemsize // BLOCK for view in views)
    is_contiguous = all(stride == step for stride, step in zip(repeats, dense, strict=False))
    return set(blocks) == {1} and (extent.elements <= lanes or is_contiguous)


def _moved(view: View, blocks: int) -> View:
    return view._replace(address=view.address + blocks * BLOCK)
