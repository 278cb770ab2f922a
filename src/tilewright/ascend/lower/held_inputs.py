"""The input tiles of a reducing stage, which may stay in UB for several sweeps.

A 16-bit float is cast on arrival, into a buffer of its own, and its queue is free at once. Any
other tile is read where it was loaded, so the kernel holds its queue's buffer in a member.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

from tilewright import kernel as k
from tilewright.ascend.lower.buffers import Buffer, Layout, Queue, Transfer
from tilewright.ascend.lower.rectangles import Rectangles
from tilewright.ascend.lower.work import Operand
from tilewright.ascend.program.definition import kernel_function


def wide_buffer(operand: Operand) -> Buffer:
    return Buffer(f"{operand.name}Tile", 32)


def _member(queue: Queue) -> str:
    """A tile of floats has one name, cast or not, so that the code for all dtypes reads alike."""
    return f"{queue.name}{'Tile' if queue.dtype == k.float32 else 'Held'}"


@dataclass(frozen=True)
class HeldInputs:
    transfer: Transfer
    widened: tuple[Operand, ...]
    layout: Layout
    walk: Rectangles
    label: str = field(default="", compare=False)

    def _is_held(self, queue: Queue) -> bool:
        return any(
            each in self.transfer.operands and each not in self.widened for each in queue.operands
        )

    def _held(self) -> dict[Queue, k.Tensor]:
        members = self.layout.core.members
        held = filter(self._is_held, self.transfer.queues)
        return {queue: getattr(members, _member(queue)) for queue in held}

    @kernel_function
    def NextTile(self, group: k.Scalar, step: k.Scalar) -> None:
        """Bring in a tile, unless it is the group's only one and so stays in UB."""
        members, walk = self.layout.core.members, self.walk
        with k.when(~members.isResident):
            walk.Locate(group, step)
            if self.layout.core.has_sync_all:
                with k.when(~members.isAhead):
                    walk.CopyInRows(self.transfer)
                members.isAhead = False
            else:
                walk.CopyInRows(self.transfer)
            self.Receive()

    @kernel_function
    def LoadAhead(self, group: k.Scalar) -> None:
        """Start on the next sweep's first tile, which arrives while the cores merge."""
        core, walk = self.layout.core, self.walk
        with k.when(~core.members.isResident & core.is_active):
            walk.Locate(group, core.members.firstStep)
            walk.CopyInRows(self.transfer)
            core.members.isAhead = True

    @kernel_function
    def Receive(self) -> None:
        """Make whole rectangles of the loaded tiles."""
        core, transfer, walk = self.layout.core, self.transfer, self.walk
        for queue in transfer.queues:
            buffer = transfer.queue(queue).DeQue(queue.dtype)
            for operand, tile in transfer.tiles(queue, buffer).items():
                if not operand.is_whole:
                    walk.complete(operand, tile)
                if operand in self.widened:
                    wide = self.layout.get(wide_buffer(operand).name)
                    k.Cast(wide, tile, k.RoundMode.CAST_NONE, walk.tile_length())
                    setattr(core.members, f"{operand.name}Tile", wide)
            if self._is_held(queue):
                setattr(core.members, _member(queue), buffer)
            else:
                transfer.free({queue: buffer})

    def tiles(self, wanted: Collection[Operand]) -> dict[Operand, k.Tensor]:
        held, members = self.transfer.all_tiles(self._held()), self.layout.core.members
        return {
            each: getattr(members, f"{each.name}Tile") if each in self.widened else held[each]
            for each in wanted
        }

    @kernel_function
    def Release(self, isDone: k.Scalar) -> None:
        """Free the tiles that were read in their queues. One that was cast is free already."""
        with k.when(isDone):
            self.transfer.free(self._held())

    def release(self, is_done: k.Scalar) -> None:
        if self.transfer.queues:
            self.Release(is_done)
