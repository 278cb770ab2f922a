"""What a scan, sort or scatter kernel is specialised on. It is called as those of `kernel` are.

A task is one line along the axis, or if lines lie side by side a tile of them, one in each vector
lane. A scatter of whole rows may also give each task a part of the target's rows. No two tasks
touch the same element, so the result does not depend on the threads.

`parameters` holds the words of `LineHeader`, then the loop along the axis, then the loops over the
lines, innermost first. A loop is its extent and each operand's stride in bytes.
"""

from dataclasses import dataclass
from enum import Enum, IntEnum

from tilewright.cpu.kernel import Operand
from tilewright.schedule.steps import Scan, Scatter, Sort

STATE_ROWS = 2  # per tile of a scan: its running values and indices, a word for each line
WIDE_KEY_BYTES = 8


class LineHeader(IntEnum):
    TILE = 0  # lines per task
    COUNT = 1  # the length of the last operand: a sort's results, or the target of a scatter


class Fill(Enum):
    """What a scatter's task puts in its lines of the target, before it updates them."""

    NOTHING = "nothing"
    ZEROS = "zeros"
    COPY = "copy"  # of a fourth operand, which is laid out as the target is


@dataclass(frozen=True)
class LineKernel:
    step: Scan | Sort | Scatter  # with its windows renumbered as operands, and axis 0
    operands: tuple[Operand, ...]  # the access is that from one line to the next
    loops: int  # over the lines
    side_by_side: bool
    is_contiguous: bool  # whether the source's elements are neighbours along the axis
    key_bytes: int  # of a sort: 4, or 8 for wide dtypes and for lines of 2^32 elements
    fill: Fill = Fill.NOTHING
    parts: int = 1  # of a scatter of whole rows: the tasks that share out the target's rows

    def __str__(self) -> str:
        return repr(self)
