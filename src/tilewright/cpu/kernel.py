"""What a compiled kernel is specialised on, and how it is called.

    kernel(parameters, operands, begin, end, numbers, scratch)

`operands` holds the address of each input, then each output, then the state that the tasks of a
split reduction share, then a word to set on meeting an index that is out of range. `numbers` holds
each attribute as float64 and, if it is an integer, as int64 too. `parameters` holds the words of
`Header`, then for each loop its extent and each operand's stride in bytes: first the kept loops,
innermost first, then the reduced ones. Last come the extent and the stride of each axis that an
input is indexed along.
"""

from array import array
from dataclasses import dataclass
from enum import Enum, IntEnum
from functools import cached_property
from typing import Any, NamedTuple

from tilewright.ir.dtypes import DType
from tilewright.ir.nodes import Node, Op, listing, walk
from tilewright.schedule.calls import Region
from tilewright.schedule.passes import worth_carrying

# Rows of per-group state are padded to this many groups, so they are used without masks.
STATE_PADDING = 16
CACHE_LINE = 64
REGISTERS = 4  # vectors in flight at once, which hides the latency of each one's chain
# Of a kernel that transposes. Each side spans several cache lines, and a tile stays in cache.
TILE_ROWS, TILE_COLUMNS = 64, 128


class Access(Enum):
    """How neighbouring vector lanes lie in memory."""

    CONTIGUOUS = "contiguous"
    BROADCAST = "broadcast"
    ALTERNATE = "alternate"  # every second element
    REVERSED = "reversed"
    STRIDED = "strided"
    POSITIONS = "positions"  # no memory: each lane's value is what its address would be


_BY_STEP = {0: Access.BROADCAST, 1: Access.CONTIGUOUS, 2: Access.ALTERNATE, -1: Access.REVERSED}


class Pattern(Enum):
    ELEMENTWISE = "elementwise"  # begin and end count elements
    ROWS = "rows"  # the lanes run along one group; begin and end count tasks
    COLUMNS = "columns"  # each lane is another group


class Header(IntEnum):
    """Where a reduction's settings stand among its parameters."""

    TILE = 0  # groups per tile
    CHUNK = 1  # elements of a group per chunk
    CHUNKS = 2  # chunks per group
    TASKS_PER_TILE = 3
    FIRST_STEP = 4
    LAST_STEP = 5
    STATE_BYTES = 6  # per tile: shared between chunks, or else in the task's scratch memory
    CARRIED_BYTES = 7  # per group and carried value; these follow the state


class Operand(NamedTuple):
    dtype: DType
    access: Access


def operand_for(dtype: DType, extent: int, stride: int) -> Operand:
    """For lanes that run along a loop."""
    by_stride = {step * dtype.itemsize: access for step, access in _BY_STEP.items()}
    found = by_stride.get(stride, Access.STRIDED)
    return Operand(dtype, Access.CONTIGUOUS if extent == 1 else found)


@dataclass(frozen=True)
class CpuKernel:
    roots: tuple[Node, ...]  # an input's value is its operand index; an attribute's, its number's
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
    pattern: Pattern
    kept_loops: int
    reduced_loops: int
    prefetches: bool  # whether inputs are asked for ahead, as they come from memory
    streams: bool  # whether results are stored past the cache (non-temporal stores)
    mixes: bool  # whether only half of each run is; see `Machine.mixes_stores`
    overlaps: bool  # whether a tile's last sweep shares its loop with the next tile's first
    contracts: bool  # whether a * b + c may be one instruction
    shortens: bool  # whether an exponential may have fewer digits; see `codegen/precision.py`
    carries: bool  # whether costly values wait in scratch memory for a later sweep
    short_run: int = 0  # the length of a reduction's runs, if they never fill `REGISTERS` vectors
    dense_lines: tuple[int, ...] = ()  # the inputs that are contiguous along their indexed axis
    # The inputs that are contiguous along the second loop; see `codegen/tiled.py`.
    transposed: tuple[int, ...] = ()

    @property
    def operands(self) -> tuple[Operand, ...]:
        return self.inputs + self.outputs

    @property
    def indexed(self) -> list[int]:
        """The inputs that a TAKE reads."""
        return sorted({node.args[0].value for node in walk(self.roots) if node.op is Op.TAKE})

    @cached_property
    def carried(self) -> dict[Node, int]:
        """The values that wait in scratch memory, each with the sweep that computes it."""
        return worth_carrying(self.roots) if self.carries else {}

    @property
    def carried_rows(self) -> list[Node]:
        """What each row of a group's scratch memory holds. Overlapping tiles take turns in two."""
        return [
            node
            for node, first_sweep in self.carried.items()
            for _ in range(2 if self.overlaps and first_sweep == 0 else 1)
        ]

    def __str__(self) -> str:
        operands = [
            f"{o.dtype.name}{'' if o.dtype.isnative else ' swapped'} {o.access.value}"
            for o in self.operands
        ]
        return (
            f"{self.pattern.value}, {self.kept_loops} kept and "
            f"{self.reduced_loops} reduced loops, prefetches={self.prefetches}, "
            f"streams={self.streams}, mixes={self.mixes}, contracts={self.contracts}, "
            f"shortens={self.shortens}, overlaps={self.overlaps}, carries={self.carries}, "
            f"short_run={self.short_run}, dense_lines={self.dense_lines}, "
            f"transposed={self.transposed}\n"
            f"operands: {', '.join(operands)}\n{listing(self.roots)}"
        )


class CpuLaunch(NamedTuple):
    """Calls of one kernel that may run in parallel: `units` of `unit_work` elements each."""

    kernel: Any  # a `CpuKernel` or a `LineKernel`
    address: int
    parameters: "array[int]"
    regions: tuple[Region, ...]  # the kernel's operands
    units: int
    unit_work: int
    slice_work: int  # the most elements for one call of the kernel, unless one unit has more
    scratch_bytes: int = 0  # per thread
    shared_bytes: int = 0

    @property
    def parameters_address(self) -> int:
        return self.parameters.buffer_info()[0]
