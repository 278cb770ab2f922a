"""Outputs whose shape the kernel computes (`OutputShapeDependOnCompute`).

The caller allocates room for the largest result. The kernel takes one more argument after its
outputs, and stores nine words there for each such output: its rank, and then its sizes.
"""

import math

import numpy as np

from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.findings import Finding, Report
from tilewright.ascend.sim.global_memory import GlobalTensor
from tilewright.ir.shapes import Shape

WORDS = 9
WORD = np.dtype(np.uint64)
_RANK_BITS = 0x7FFFFFFF  # the next bit says that the sizes have 64 bits


def computed_shape(
    table: GlobalTensor, row: int, output: GlobalTensor, itemsize: int, report: Report, site: Site
) -> Shape | None:
    """The shape that the kernel has stored for `output`, or None after a finding."""

    def fault(kind: str, problem: str, fix: str) -> None:
        report.add(Finding(kind, *site, problem, fix, buffer=output.name))

    span = slice(row * WORDS * WORD.itemsize, (row + 1) * WORDS * WORD.itemsize)
    first, *sizes = map(int, table.data[span].view(WORD))
    rank, unwritten = first & _RANK_BITS, table.unwritten[span].view(WORD)
    if unwritten[0] or rank >= WORDS or unwritten[1 : 1 + rank].any():
        fix = "store its rank and then its sizes, as uint64_t, in the argument after the outputs"
        fault("unwritten-output", f"no core stores a whole shape for {output.name}", fix)
        return None
    shape = tuple(sizes[:rank])
    size = math.prod(shape) * itemsize
    if size > output.size:
        problem = f"{output.name} is given the shape {shape}, but has only {output.size} bytes"
        fault("overrun", problem, "store the number of elements written, or pass a larger out=")
        return None
    if (missed := output.unwritten[:size]).any():
        element = int(np.flatnonzero(missed)[0]) // itemsize
        problem = f"{output.name} is given the shape {shape}, but element {element} is not written"
        fault("unwritten-output", problem, "check the cores' offsets and the length of the tail")
    return shape
