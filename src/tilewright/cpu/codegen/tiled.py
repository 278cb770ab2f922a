"""The elementwise kernel for inputs that lie across the results, as in a transpose.

A task is a tile of the two innermost loops. Each such input is first transposed into scratch
memory, in squares that fit the vector registers, so that all memory is moved in whole cache lines.
"""

from tilewright.cpu.codegen import convert
from tilewright.cpu.codegen.access import Lanes, Run
from tilewright.cpu.codegen.builder import Value
from tilewright.cpu.codegen.frame import Frame, locate
from tilewright.cpu.codegen.writing import RunWriter
from tilewright.cpu.kernel import TILE_COLUMNS, TILE_ROWS, CpuKernel
from tilewright.cpu.machine import Machine

_BLOCK_BYTES = 16  # within such a part of a register, x86 interleaves in one instruction


def write(kernel: CpuKernel, machine: Machine, name: str) -> str:
    frame = Frame(kernel, machine, name)
    code, (across, down, *outer) = frame.code, frame.kept
    tiles_across = (across.extent + TILE_COLUMNS - 1) // TILE_COLUMNS
    tiles_down = (down.extent + TILE_ROWS - 1) // TILE_ROWS
    sizes = {operand: kernel.inputs[operand].dtype.itemsize for operand in kernel.transposed}
    copies, free = {}, frame.scratch
    for operand, size in sizes.items():
        copies[operand], free = free, free + TILE_ROWS * TILE_COLUMNS * size
    with code.range(frame.begin, frame.end) as task:
        band = task // tiles_across
        left, top = task % tiles_across * TILE_COLUMNS, band % tiles_down * TILE_ROWS
        plane = locate(frame.addresses, outer, band // tiles_down)
        corner = across.advance(down.advance(plane, top), left)
        columns = (across.extent - left).at_most(TILE_COLUMNS)
        rows = (down.extent - top).at_most(TILE_ROWS)
        for operand, copy in copies.items():
            _copy_transposed(frame, operand, corner[operand], copy, rows, columns)
        with code.range(0, rows) as row:
            addresses = down.advance(corner, row)
            for operand, copy in copies.items():
                addresses[operand] = copy + row * (TILE_COLUMNS * sizes[operand])
            RunWriter(frame, dict(enumerate(kernel.roots)), addresses, columns).write()
    return frame.finish()


def _copy_transposed(
    frame: Frame, operand: int, source: Value, copy: Value, rows: Value, columns: Value
) -> None:
    """In `source`, the elements of a column are neighbours."""
    code, width, dtype = frame.code, frame.machine.lanes, frame.kernel.inputs[operand].dtype
    stride, element = frame.kept[0].strides[operand], convert.stored_type(dtype)
    with code.range(0, columns, width) as left:
        # Past the edge the last column is read again, into a part of the copy that is not used.
        starts = [source + (left + at).at_most(columns - 1) * stride for at in range(width)]

        def turn_square(lanes: Lanes) -> None:
            square = [Run(start, element).load(lanes, frame.machine.has_avx512) for start in starts]
            corner = copy + (lanes.start * TILE_COLUMNS + left) * dtype.itemsize
            for at, row in enumerate(_transposed(square, _BLOCK_BYTES // dtype.itemsize)):
                corner.store(row, at * TILE_COLUMNS * dtype.itemsize)

        frame.vectors(0, rows, 1, turn_square)


def _transposed(square: list[Value], block: int) -> list[Value]:
    """First each small square of `block` lanes, and then the square that those make."""
    width, block = len(square), min(block, len(square))
    rows = [
        row
        for first in range(0, width, block)
        for row in _within_blocks(square[first : first + block])
    ]
    while block < width:
        # Of two rows a block apart, the upper one's odd blocks swap with the other's even ones.
        upper = [lane + (width - block) * bool(lane & block) for lane in range(width)]
        lower = [pick + block for pick in upper]
        for at in (at for at in range(width) if not at & block):
            a, b = rows[at], rows[at + block]
            rows[at], rows[at + block] = a.shuffle(upper, b), a.shuffle(lower, b)
        block *= 2
    return rows


def _within_blocks(rows: list[Value]) -> list[Value]:
    """Interleaving each row of the first half with one of the second, log2(block) times."""
    width, block, half = rows[0].lanes, len(rows), len(rows) // 2
    firsts = range(0, width, block)
    lower = [first + at // 2 + at % 2 * width for first in firsts for at in range(block)]
    upper = [pick + half for pick in lower]
    for _ in range(block.bit_length() - 1):
        pairs = zip(rows[:half], rows[half:], strict=True)
        rows = [a.shuffle(picks, b) for a, b in pairs for picks in (lower, upper)]
    return rows
