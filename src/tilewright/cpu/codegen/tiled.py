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
    with code.range(0, columns, width) as left, code.range(0, rows, width) as top:
        lanes = Lanes(top, width, (rows - top).at_most(width))
        # Past the edge the last column is read again, into a part of the copy that is not used.
        starts = (source + (left + at).at_most(columns - 1) * stride for at in range(width))
        square = [Run(start, element).load(lanes, frame.machine.has_avx512) for start in starts]
        for at, row in enumerate(_transposed(square)):
            copy.store(row, ((top + at) * TILE_COLUMNS + left) * dtype.itemsize)


def _transposed(square: list[Value]) -> list[Value]:
    """Interleaving each vector of the first half with one of the second, log2(width) times."""
    width, half = len(square), len(square) // 2
    lower = [lane // 2 + lane % 2 * width for lane in range(width)]
    upper = [pick + half for pick in lower]
    for _ in range(width.bit_length() - 1):
        pairs = zip(square[:half], square[half:], strict=True)
        square = [a.shuffle(picks, b) for a, b in pairs for picks in (lower, upper)]
    return square
