"""What a Triton kernel is specialised on, and the names of its arguments."""

from dataclasses import dataclass
from functools import cached_property

from tilewright.ir.dtypes import DType
from tilewright.ir.nodes import Node, Op, walk


@dataclass(frozen=True)
class TritonKernel:
    roots: tuple[Node, ...]  # an input's value is its operand index; an attribute's, its number's
    dtypes: tuple[DType, ...]  # of the inputs, then of the outputs
    kept_loops: int
    reduced_loops: int  # 0 if it is elementwise
    step: int | None  # which launch of a split reduction this is; None if one does it all
    wide: bool  # whether offsets need 64 bits

    @cached_property
    def pointers(self) -> tuple[str, ...]:
        return (
            *(f"tensor{i}" for i in range(len(self.dtypes))),
            *["partials"] * (self.step is not None),
        )

    @cached_property
    def numbers(self) -> tuple[Node, ...]:
        """The attributes that it takes. One that is used in two dtypes is passed in both."""
        return tuple(node for node in walk(self.roots) if node.op is Op.ATTRIBUTE)

    @cached_property
    def sizes(self) -> tuple[str, ...]:
        """Each loop, innermost first, has an extent and a stride in elements per operand."""
        loops = [f"kept{i}" for i in range(self.kept_loops)]
        loops += [f"reduced{i}" for i in range(self.reduced_loops)]
        ends = ["", *(f"_stride{i}" for i in range(len(self.dtypes)))]
        counts = (
            ("groups", "length", "chunk", "chunks", "tasks") if self.reduced_loops else ("groups",)
        )
        return (*counts, *(loop + end for loop in loops for end in ends))


@dataclass(frozen=True)
class Batch:
    """A kernel that serves many members of a list in one launch.

    Its pointers, and the sizes that differ, come from a table with one row per member: the
    member's first program, then those arguments. `owners` gives each program's row.
    """

    varying: tuple[str, ...]
    aligned: bool  # whether every pointer is a multiple of 16
