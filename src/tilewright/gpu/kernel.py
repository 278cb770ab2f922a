"""What a Triton kernel is specialised on, and the names of its arguments."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from tilewright.ir.dtypes import DType
from tilewright.ir.nodes import Node, Op, walk
from tilewright.schedule.steps import Scan, Scatter, Sort

# Triton loads several elements at once only if it can prove that their offset, and the bound of
# their mask, are multiples of their number. Of an argument it knows at most that 16 divides it.
ALIGNED_ELEMENTS = 16


class SortPhase(IntEnum):
    """What a launch of a sort does: make the keys, double the sorted runs, or write the results."""

    KEYS = 0
    MERGE = 1
    RESULTS = 2


@dataclass(frozen=True)
class TritonKernel:
    roots: tuple[Node, ...]  # an input's value is its operand index; an attribute's, its number's
    dtypes: tuple[DType, ...]  # of the inputs, then of the outputs
    kept_loops: int
    reduced_loops: int  # 0 if it is elementwise
    step: int | None  # which launch of a split reduction or a sort; None if one does it all
    wide: bool  # whether offsets need 64 bits
    has_starts: bool = False  # whether operands start somewhere inside their tensors
    positions: tuple[int, ...] = ()  # the inputs without memory, whose value is their offset
    line: Scan | Sort | Scatter | None = None  # instead of roots; its axis is the reduced loop
    # If there are any, rows are cut into an aligned body and two edges; see `reduction.py`. These
    # operands are contiguous along a row, and their bodies start at the same element of it.
    aligned: tuple[int, ...] = ()

    @cached_property
    def indexed(self) -> tuple[int, ...]:
        """The inputs that a TAKE reads."""
        return tuple(sorted({n.args[0].value for n in walk(self.roots) if n.op is Op.TAKE}))

    @property
    def may_fault(self) -> bool:
        return bool(self.indexed) or isinstance(self.line, Scatter)

    @property
    def is_atomic(self) -> bool:
        """Whether it is a scatter that the GPU can add up in any order."""
        is_sum = isinstance(self.line, Scatter) and self.line.combine == "sum"
        return is_sum and self.dtypes[-1].itemsize >= 4

    @cached_property
    def pointers(self) -> tuple[str, ...]:
        return (
            *(f"tensor{i}" for i in range(len(self.dtypes))),
            *["fault"] * self.may_fault,
            *["partials"] * (self.step is not None),
        )

    @cached_property
    def numbers(self) -> tuple[Node, ...]:
        """The attributes that it takes. One that is used in two dtypes is passed in both."""
        return tuple(node for node in walk(self.roots) if node.op is Op.ATTRIBUTE)

    @cached_property
    def sizes(self) -> tuple[str, ...]:
        """The integer arguments. Each loop, innermost first, has an extent and operands' strides.

        All count elements. `groups` and `length` are the totals of the kept and the reduced loops.
        A group is cut into `chunks` of `chunk` elements, and `tasks` programs share it.
        """
        loops = [f"kept{i}" for i in range(self.kept_loops)]
        loops += [f"reduced{i}" for i in range(self.reduced_loops)]
        ends = ["", *(f"_stride{i}" for i in range(len(self.dtypes)))]
        counts = ["groups"]
        if self.line is not None:  # `count` is the last operand's length, or that of sorted runs
            counts += "length", "tasks", "count", "side"
        elif self.reduced_loops:
            counts += "length", "chunk", "chunks", "tasks"
        starts = (f"start{i}" for i in range(len(self.dtypes) * self.has_starts))
        indexed = (f"indexed{i}{end}" for i in self.indexed for end in ("", "_stride"))
        return (*counts, *(loop + end for loop in loops for end in ends), *starts, *indexed)


@dataclass(frozen=True)
class Batch:
    """A kernel that serves many members of a list in one launch.

    Its pointers, and the sizes that differ, come from a table with one row per member: the
    member's first program, then those arguments. `owners` gives each program's row.
    """

    varying: tuple[str, ...]
    aligned: bool  # whether every pointer is a multiple of 16
