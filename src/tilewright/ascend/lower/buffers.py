"""A stage's UB: the queues of its operands and its other buffers, in the order they are laid out.

Each is as long as a tile, or as a group's values, so the host needs only their bits per element.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from tilewright import kernel as k
from tilewright.ascend.isa.chips import BLOCK, MAX_BUFFERS, MAX_QUEUE_BUFFERS
from tilewright.ascend.lower.banks import BANK_GAP
from tilewright.ascend.lower.constants import BITS_PER_BYTE, WORD_BYTES
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.costs import TileBits
from tilewright.ascend.lower.work import Operand
from tilewright.ascend.program.constants import ElementSize, constant

BUFFER_NUM = constant("BUFFER_NUM", 2, "one tile is copied while the other is computed")
# A kernel has few buffers. Those past this many are cut from one more, the pool.
_OWN_BUFFERS = MAX_BUFFERS - 2 * MAX_QUEUE_BUFFERS - 8
_LEAST_POOLED_BITS = 4  # per element, so that each part of the pool starts on a block


class Buffer(NamedTuple):
    name: str
    bits: int  # per element
    per_group: bool = False
    may_be_pooled: bool = True


class Queue(NamedTuple):
    """Each of its buffers holds a tile of each of its operands, one after the other."""

    name: str
    is_output: bool
    depth: int
    operands: tuple[Operand, ...]

    @property
    def dtype(self) -> Any:
        return self.operands[0].dtype if len(self.operands) == 1 else k.uint8


def queues_for(
    operands: Sequence[Operand], is_output: bool, depth: int = BUFFER_NUM
) -> list[Queue]:
    """A queue for each operand, while the event ids last: each buffer of a queue holds one."""
    if len(operands) > MAX_QUEUE_BUFFERS:
        return [
            Queue("allOutputs" if is_output else "allInputs", is_output, depth, tuple(operands))
        ]
    depth = min(depth, MAX_QUEUE_BUFFERS // max(len(operands), 1))
    return [Queue(operand.name, is_output, depth, (operand,)) for operand in operands]


@dataclass(frozen=True)
class Transfer:
    """Some operands on their way through their queues."""

    core: Core
    queues: tuple[Queue, ...]
    operands: tuple[Operand, ...]
    label: str = field(default="", compare=False)

    def queue(self, queue: Queue) -> k.TQue:
        return _queue(self.core, queue)

    def tiles(self, queue: Queue, buffer: k.Tensor) -> dict[Operand, k.Tensor]:
        """The operands' parts of one of a queue's buffers."""
        tiles = {}
        for at, operand in enumerate(queue.operands):
            if operand in self.operands:
                start = _queued_bytes(self.core, queue.operands[:at])
                tiles[operand] = buffer[start].ReinterpretCast(operand.dtype)
        return tiles

    def all_tiles(self, buffers: Mapping[Queue, k.Tensor]) -> dict[Operand, k.Tensor]:
        parts = (self.tiles(queue, buffer) for queue, buffer in buffers.items())
        return {operand: tile for part in parts for operand, tile in part.items()}

    def fill(self, load: Any) -> None:
        """Send each operand's tile down its queue, once `load(operand, tile)` has filled it."""
        for queue in self.queues:
            buffer = self.queue(queue).AllocTensor(queue.dtype)
            for operand, tile in self.tiles(queue, buffer).items():
                load(operand, tile)
            self.queue(queue).EnQue(buffer)

    def drain(self, store: Any) -> None:
        """Take each operand's tile from its queue, for `store(operand, tile)`."""
        for queue in self.queues:
            buffer = self.queue(queue).DeQue(queue.dtype)
            for operand, tile in self.tiles(queue, buffer).items():
                store(operand, tile)
            self.queue(queue).FreeTensor(buffer)

    def allocate(self) -> dict[Queue, k.Tensor]:
        return {queue: self.queue(queue).AllocTensor(queue.dtype) for queue in self.queues}

    def dequeue(self) -> dict[Queue, k.Tensor]:
        return {queue: self.queue(queue).DeQue(queue.dtype) for queue in self.queues}

    def enqueue(self, buffers: Mapping[Queue, k.Tensor]) -> None:
        for queue, buffer in buffers.items():
            self.queue(queue).EnQue(buffer)

    def free(self, buffers: Mapping[Queue, k.Tensor]) -> None:
        for queue, buffer in buffers.items():
            self.queue(queue).FreeTensor(buffer)


@dataclass(frozen=True)
class Layout:
    """`first` lies before a gap and `second` behind it (see `banks.py`), followed by `rest`."""

    core: Core
    first: tuple[Buffer | Queue, ...]
    second: tuple[Buffer | Queue, ...]
    rest: tuple[Buffer | Queue, ...]

    @cached_property
    def _queues(self) -> list[Queue]:
        return [each for each in self.first + self.second + self.rest if isinstance(each, Queue)]

    @cached_property
    def _buffers(self) -> list[Buffer]:
        return [each for each in self.first + self.second + self.rest if isinstance(each, Buffer)]

    @cached_property
    def _pooled(self) -> dict[str, Buffer]:
        return {
            buffer.name: buffer._replace(bits=max(buffer.bits, _LEAST_POOLED_BITS))
            for buffer in self._buffers[_OWN_BUFFERS:]
            if buffer.may_be_pooled
        }

    def bits(self, per_group: bool) -> int:
        """For each element of a tile, or of a group's values."""
        queued = sum(
            operand.dtype.itemsize * int(queue.depth)
            for queue in self._queues
            for operand in queue.operands
            if operand.per_group == per_group
        )
        buffers = (self._pooled.get(buffer.name, buffer) for buffer in self._buffers)
        own = [buffer.bits for buffer in buffers if buffer.per_group == per_group]
        return TileBits.of(queued, sum(bits // 8 for bits in own), sum(bits % 8 for bits in own))

    @property
    def spare_bytes(self) -> int:
        """What Select needs of UB, a block to round up each mask, and the gap."""
        masks = sum(buffer.bits == 1 for buffer in self._buffers)
        select = self.core.chip.select_scratch * (masks > 0)
        return select + BLOCK * masks + BANK_GAP * bool(self.second)

    def transfer(self, operands: Collection[Operand], label: str = "") -> Transfer:
        queues = tuple(q for q in self._queues if any(each in operands for each in q.operands))
        ordered = tuple(sorted(queues, key=lambda queue: queue.operands[0].slot))
        return Transfer(self.core, ordered, tuple(operands), label)

    def get(self, name: str, dtype: Any = k.float32) -> k.Tensor:
        if name not in self._pooled:
            return buffer(self.core, name, dtype)
        before = list(self._pooled.values())[: list(self._pooled).index(name)]
        return buffer(self.core, "pool", k.uint8)[_bytes(self.core, before)].ReinterpretCast(dtype)

    def lay_out(self) -> None:
        for item in self.first:
            self._add(item)
        if self.second:
            add_buffer(self.core, "bankGap", BANK_GAP)
        for item in self.second + self.rest:
            self._add(item)
        if self._pooled:
            add_buffer(self.core, "pool", _bytes(self.core, self._pooled.values()))

    def _add(self, item: Buffer | Queue) -> None:
        if isinstance(item, Queue):
            size = _queued_bytes(self.core, item.operands)
            self.core.members.pipe.InitBuffer(_queue(self.core, item), item.depth, size)
        elif item.name not in self._pooled:
            add_buffer(self.core, item.name, _bytes(self.core, [item], are_words=True))


def add_buffer(core: Core, name: str, size: k.Number) -> None:
    core.members.pipe.InitBuffer(core.resource(f"{name}Buf", k.TBuf), size)


def buffer(core: Core, name: str, dtype: Any = k.float32) -> k.Tensor:
    tensor: k.Tensor = core.resource(f"{name}Buf", k.TBuf).Get(dtype)
    return tensor


def _queue(core: Core, queue: Queue) -> k.TQue:
    position = k.VECOUT if queue.is_output else k.VECIN
    found: k.TQue = core.resource(f"{queue.name}Queue", lambda: k.TQue(position, BUFFER_NUM))
    return found


def _as_buffer(operand: Operand) -> Buffer:
    return Buffer(operand.name, 8 * operand.dtype.itemsize, operand.per_group)


def _queued_bytes(core: Core, operands: Sequence[Operand]) -> k.Number:
    staged = (core.staged_bytes(operand) for operand in operands if operand.is_staged)
    return sum(staged, _bytes(core, map(_as_buffer, operands)))


def _bytes(core: Core, parts: Iterable[Buffer], are_words: bool = False) -> k.Number:
    """With `are_words`, 32 bits stay 32 bits whichever dtype the kernel has."""
    bits = {False: 0, True: 0}
    for part in parts:
        bits[part.per_group] += part.bits
    total: k.Number = 0
    for per_group, each in bits.items():
        if each:
            length = core.stage.groupLength if per_group else core.stage.tileLength
            whole = WORD_BYTES if each == 32 and are_words else ElementSize(each // 8)
            total = total + (length * whole if each % 8 == 0 else length * each // BITS_PER_BYTE)
    return total
