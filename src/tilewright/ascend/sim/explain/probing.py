"""Which elements of its sources an instruction makes one result of.

No row of the table says so. But each tells which results are made of unwritten data, for the
sanitizer. So the instruction is run again on its recorded values, with some of them *tainted* as
unwritten: if the result is then tainted too, it depends on one of those. Bisection finds which.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from tilewright.ascend.isa.instructions.base import Refusal, Unwritten, Where, scalar_converter
from tilewright.ascend.isa.operands import View
from tilewright.ascend.sim.explain.recording import Access
from tilewright.ir.dtypes import Array, DType

ALL_BITS = -1


class Probe:
    """The `Memory` of such runs. Its target is the `bits` of one element of a write."""

    def __init__(self, write: Access, position: int, bits: int) -> None:
        self._write, self._position, self._bits = write, position, bits
        self.chip, self.registers = write.call.core.chip, write.call.registers

    def reaches(self, source: Access | None, positions: Any = (), bits: int = ALL_BITS) -> bool:
        """Whether the target is tainted if those elements of `source` are."""
        call = self._write.call
        assert call.instruction
        self._source, self._is_tainted = source, False
        if source and source.values is not None:
            self._taint = np.zeros(source.values.shape, f"u{source.values.itemsize}")
            self._taint.flat[positions] = bits % (1 << 8 * source.values.itemsize)
        self._reads, self._writes = iter(call.reads), iter(call.writes)
        self.registers = replace(call.registers)
        with np.errstate(all="ignore"):
            call.instruction.run(self, *call.args)
        return self._is_tainted

    def holds_addresses(self, source: Access) -> bool:
        """Such as Gather's offsets, which an instruction refuses if they are unwritten."""
        try:
            self.reaches(source, slice(None))
        except Refusal:
            return True
        return False

    def first(self, source: Access, candidates: Array) -> int | None:
        """The index of the first of `candidates` that the target depends on."""
        if not candidates.size or not self.reaches(source, candidates):
            return None
        counts = range(1, candidates.size)
        return bisect_left(counts, True, key=lambda count: self.reaches(source, candidates[:count]))

    def bits_used(self, source: Access, position: int) -> int:
        """Of one element, which may be a mask."""
        if source.view.dtype.kind != "u" or source.view.dtype.itemsize > 2:
            return ALL_BITS
        bits = [1 << bit for bit in range(8 * source.view.dtype.itemsize)]
        used = [bit for bit in bits if self.reaches(source, [position], bit)]
        return used[0] if len(used) == 1 else ALL_BITS

    def read(self, view: View, where: Where, align: int = 0) -> tuple[Array, Unwritten]:
        access = next(self._reads)
        assert access.values is not None
        return access.values, self._taint if access is self._source else None

    def write(
        self, view: View, where: Where, values: Any, unwritten: Unwritten, align: int = 0
    ) -> None:
        if next(self._writes, None) is self._write and unwritten is not None:
            assert self._write.values is not None
            flag = np.broadcast_to(unwritten, self._write.values.shape).flat[self._position]
            self._is_tainted = bool(flag if unwritten.dtype == bool else int(flag) & self._bits)

    def compute(
        self,
        view: View,
        where: Where,
        function: Callable[..., Any],
        operands: list[Any],
        unwritten: Unwritten,
        align: int = 0,
    ) -> None:
        self.write(view, where, None, unwritten)

    def scalar(self, value: Any, dtype: DType) -> tuple[Any, bool]:
        return scalar_converter(dtype)(value), False

    def report(
        self, kind: str, problem: str, fix: str, view: View | None = None, harmless: bool = False
    ) -> None:
        """The run itself has reported it."""

    def check_select_scratch(self) -> None:
        """Likewise."""
