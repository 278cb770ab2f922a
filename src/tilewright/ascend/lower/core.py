"""What the parts of one generated kernel share: its members, its tiling data and its cores."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tilewright import kernel as k
from tilewright.ascend.lower.constants import BLOCK_BYTES, COLUMNS, ROWS
from tilewright.ascend.lower.work import Operand, SliceWork, Work
from tilewright.ascend.program.scalars import as_scalar
from tilewright.ascend.program.tensors import Resource
from tilewright.ir.nodes import Node
from tilewright.schedule.stages import Kind


class Slot(NamedTuple):
    """The strides and the offset that the operands of one shape share, in each stage."""

    name: str
    is_written: bool  # by a result that may lack an extent, so that only some tiles write it
    is_summed: bool  # whether it is the shape of a sum's operand that may lack a reduced axis


class Core:
    def __init__(self, kernel: k.Kernel, works: Sequence[Work | SliceWork]) -> None:
        self.members: Any = kernel  # assigning to it declares a member of the kernel class
        self.chip, self.works = kernel.chip, works
        self.slots = _slots(works)
        sizes = [each.dtype.itemsize for work in works for each in work.reads + work.writes]
        # Rows in UB start on a block in every dtype if they are padded to so many elements.
        self.block_length = BLOCK_BYTES // min([*sizes, 4])
        # Each scalar's field, and whether it is in `call`, as one that depends on shapes must be.
        self.uniform_fields: dict[Node, tuple[str, bool]] = {}
        self.attribute_values: dict[str, k.Scalar] = {}  # of those that Init reads from tensors
        # The tiling data of the stage in hand, and of the call or the list's member in hand.
        self.stage: Any = kernel.tiling
        self.call: Any = kernel.tiling
        # Which of the stage's cores this is, and how many it has. A launch may have more.
        self.index, self.count = k.GetBlockIdx(), k.GetBlockNum()
        self.is_active: k.Number = True
        self.hardware: Any = None  # in Tiling, the struct that describes the chip
        self.staged_bytes: Callable[[Operand], k.Number] = lambda operand: 0
        # What no call can need is left out of the code.
        self.reduces = any(getattr(work, "kind", None) is not Kind.MAP for work in works)
        self.may_reduce_rows = True
        self.is_rowwise = False  # whether the tensors are one matrix, as in `rows.py`
        # With one tensor on a side, its copy needs no function of its own.
        self.loads_one = len({each.tensor for work in works for each in work.reads}) == 1
        self.stores_one = len({each.tensor for work in works for each in work.writes}) == 1
        self.loads_whole = all(each.is_whole for work in works for each in work.reads)

    @property
    def reduces_rows(self) -> k.Scalar:
        """Whether the stage in hand reduces the extent along which a tile's rows run."""
        return self.stage.isReduced[ROWS] if self.may_reduce_rows else as_scalar(False)

    @property
    def reduces_columns(self) -> k.Scalar:
        """Likewise for its columns."""
        stage = self.stage
        reduces: k.Scalar = stage.reducesColumns if self.is_rowwise else stage.isReduced[COLUMNS]
        return reduces

    @property
    def has_sync_all(self) -> bool:
        return self.chip.architecture in k.SyncAll.dtypes

    @property
    def has_brcb(self) -> bool:
        return self.chip.architecture in k.Brcb.dtypes

    def movable(self, tensor: k.Tensor) -> k.Tensor:
        """As DataCopyPad takes it. The 310B moves 64-bit elements as pairs of int32."""
        is_taken = tensor.dtype in k.DataCopyPad.dtypes[self.chip.architecture]
        return tensor if is_taken else tensor.ReinterpretCast(k.int32)

    def uniform(self, node: Node) -> k.Scalar:
        name, is_per_call = self.uniform_fields[node]
        field: k.Scalar = getattr(self.call if is_per_call else self.members.tiling, name)
        return field

    def gm(self, operand: Operand) -> k.Tensor:
        tensor: k.Tensor = getattr(self.members, f"{operand.tensor}Gm")
        return tensor.ReinterpretCast(operand.dtype)

    def resource(self, name: str, create: Callable[[], Resource]) -> Any:
        """The queue or buffer of this name. Stages that follow each other share them."""
        if not hasattr(self.members, name):
            setattr(self.members, name, create())
        return getattr(self.members, name)

    def share(self, total: k.Number) -> tuple[k.Scalar, k.Scalar]:
        """This core's part of `total` things, from the first up to the second number."""
        small = k.let("smallShare", total // self.count)
        big_cores = k.let("bigCores", total % self.count)
        first = k.let("first", self.index * small + k.min(self.index, big_cores))
        end = first + small + k.choose(self.index < big_cores, 1, 0)
        return first, k.choose(self.is_active, end, first)


def _slots(works: Sequence[Work | SliceWork]) -> list[Slot]:
    """A slot is named after its first operand, if that is the same in every stage."""
    names: dict[int, set[str]] = {}
    written: set[int] = set()
    summed: set[int] = set()
    for work in works:
        firsts = {each.slot: each.name for each in reversed(work.reads + work.writes)}
        for slot, name in firsts.items():
            names.setdefault(slot, set()).add(name)
        written.update(each.slot for each in work.writes if not each.is_whole)
        summed.update(slot for _, slot in getattr(work, "partial", ()))
    slots: list[Slot] = []
    for number in range(1 + max([0, *names, *summed])):
        name, *others = names.get(number) or {""}
        if others or not name or any(name == slot.name for slot in slots):
            name = f"shape{number}"
        slots.append(Slot(name, number in written, number in summed))
    return slots
