"""Which buffer or tensor a number or an address from native code stands for, on one core."""

from tilewright.ascend.load import wire
from tilewright.ascend.load.address_space import AddressSpace
from tilewright.ascend.sim.buffers import Buffer, State
from tilewright.ascend.sim.core import Core
from tilewright.ascend.sim.global_tensor import GlobalTensor

NO_BUFFER, ALL_OF_UB, BY_ADDRESS = -1, -2, -3  # tilewright::Place


class Places:
    def __init__(self, core: Core, space: AddressSpace) -> None:
        self.core, self.space = core, space
        self._buffers: list[Buffer] = []
        self._numbers: dict[Buffer, int] = {}
        self._exposed: list[Buffer] = []

    def number(self, *buffers: Buffer) -> bytes:
        """Numbers them in a row, and gives the Place of the first."""
        for buffer in buffers:
            if buffer not in self._numbers:
                self._numbers[buffer] = len(self._buffers)
                self._buffers.append(buffer)
        return wire.words(self._numbers[buffers[0]], buffers[0].start, buffers[0].size)

    def number_of(self, buffer: Buffer) -> int:
        """The inverse of `buffer`."""
        return self._numbers.get(buffer, ALL_OF_UB)

    def buffer(self, number: int) -> Buffer:
        if number == NO_BUFFER:
            self.core.halt(
                "unallocated",
                "a LocalTensor is used that was never given memory",
                "take it from AllocTensor, DeQue or Get first",
            )
        if number < 0:
            return self.core.unmanaged("UB", 0, self.core.chip.ub_bytes)
        return self._buffers[number]

    def buffer_at(self, address: int) -> Buffer:
        live = (
            buffer
            for buffer in (*self.core.buffers, *self._exposed)
            if buffer.state is not State.RESET
        )
        return next((b for b in live if b.start <= address < b.end), None) or self.buffer(ALL_OF_UB)

    def expose(self, number: int) -> None:
        """The kernel has asked for a buffer's address."""
        if number != NO_BUFFER:
            self._exposed.append(self.buffer(number))

    def expose_buffer(self, buffer: Buffer) -> None:
        self._exposed.append(buffer)

    def exposed_buffers(self) -> list[Buffer]:
        """In the order of their addresses. Those that Reset has ended count only if all are."""
        live = [buffer for buffer in self._exposed if buffer.state is not State.RESET]
        if any(buffer.aliases and buffer.size == self.core.chip.ub_bytes for buffer in live):
            return [self.buffer(ALL_OF_UB)]
        self._exposed = live or self._exposed
        return sorted(self._exposed, key=lambda b: (b.start, b.size)) or [self.buffer(ALL_OF_UB)]

    def in_gm(self, origin: int, address: int) -> tuple[GlobalTensor, int]:
        """The tensor, and the distance from its start. One far astray is blamed on its `origin`."""
        found = self.space.find(origin) or self.space.find(address)
        if found is None:
            self.core.halt(
                "unallocated",
                "GM is used at an address that lies in none of the kernel's arguments",
                "give SetGlobalBuffer an argument's address; an input that is left out is null",
            )
        return found[0], address - self.space.address(found[0])
