"""High-level APIs over several tensors, each written as one NumPy function.

The function reads its operands from an `Operands` as float64, and hands it its results, which are
rounded once. Its annotations are the row's signature. To learn which results depend on unwritten
elements, the function runs a second time with NaN in their place. Costs are assumed.
"""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import BLOCK, Chip
from tilewright.ascend.isa.instructions.base import (
    REALS,
    Barriers,
    Instruction,
    Memory,
    Overlap,
    Refusal,
    Rows,
    Unwritten,
    Where,
    Work,
    is_float,
    within,
)
from tilewright.ascend.isa.instructions.casts import convert
from tilewright.ascend.isa.instructions.lanes import repeats, vector_work
from tilewright.ascend.isa.operands import RoundMode, View
from tilewright.ir.dtypes import Array, DType

ROUTINE_CYCLES = (16, 10)  # per repeat of a 2-byte and of a 4-byte type
_KINDS: dict[Any, str] = {
    View: "LocalTensor",
    View | None: "LocalTensor",
    View | float: "LocalTensor|number",
    int: "integer",
    float: "number",
}


class Operands:
    """One call's view of UB. Its writes wait until the function has returned."""

    def __init__(self, memory: Memory, name: str) -> None:
        self._memory, self._name = memory, name
        self._sources: list[tuple[Array, Unwritten]] = []
        self._results: list[tuple[View, Where, Array]] = []
        self.is_probe = False  # whether this is the second run

    def matrix(self, view: View, rows: int, columns: int, pitch: int) -> Rows:
        """The first `columns` elements of rows that each start on a block."""
        within("the number of elements", rows * pitch, 2 * self._memory.chip.ub_bytes)
        within("the length of a row", columns, pitch, "pad each row to at least its length")
        if rows > 1 and (size := pitch * view.dtype.itemsize) % BLOCK and not self.is_probe:
            problem = f"the rows of {self._name} have {size} bytes, so some start inside a block"
            fix = f"pad each row to a multiple of {BLOCK} bytes"
            self._memory.report("misaligned", problem, fix, view)
        return Rows(rows, columns, pitch)

    def read(self, operand: View | float, where: Where) -> Any:
        """A number stands for a tensor that holds it everywhere."""
        if not isinstance(operand, View):
            return np.float64(operand)
        if not self.is_probe:
            elements, unwritten = self._memory.read(operand, where)
            self._sources.append((elements.astype(np.float64), unwritten))
            return self._sources[-1][0]
        values, unwritten = self._sources.pop(0)
        finite = np.where(np.isfinite(values), values, 1)
        return finite if unwritten is None else np.where(unwritten, np.nan, finite)

    def write(self, view: View, where: Where, values: Any) -> None:
        self._results.append((view, where, np.asarray(values)))

    def run(self, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        answer = function(self, *args)
        results, self._results = self._results, []
        flags: list[Unwritten] = [None] * len(results)
        if any(unwritten is not None for _, unwritten in self._sources):
            self.is_probe = True
            function(self, *args)
            probes = (np.isnan(probe) for _, _, probe in self._results)
            flags = [probe if probe.any() else None for probe in probes]
        for (view, where, values), unwritten in zip(results, flags, strict=True):
            if not is_float(view.dtype):
                values = convert(values, view.dtype, RoundMode.CAST_RINT)
            self._memory.write(view, where, values, unwritten)
        return answer


@dataclass(frozen=True, eq=False, repr=False)
class Routine(Instruction):
    function: Callable[..., Any]
    reduces = True

    def check_operands(self, chip: Chip, args: tuple[Any, ...]) -> None:
        """The first operand decides. The C++ declaration ties the others' dtypes to it."""
        self.check_dtype(chip, args[0].dtype)

    def work(self, *args: Any) -> Work:
        named = zip(self.parameters, args, strict=False)
        count = math.prod(arg for (name, _), arg in named if name in ("batches", "rows", "columns"))
        size = max(2, args[0].dtype.itemsize)
        return vector_work(repeats(count, size), ROUTINE_CYCLES[size > 2])

    def barriers(self, chip: Chip, *args: Any) -> Barriers:
        return Barriers.WITHIN

    def run(self, memory: Memory, *args: Any) -> Any:
        for (name, kind), arg in zip(self.parameters, args, strict=False):
            if kind == "integer":
                within(name, arg, 2**31 - 1, "pass a size")
                if arg == 0 and name in ("batches", "rows", "columns"):
                    return None
        return Operands(memory, self.name).run(self.function, args)


def routine(
    name: str,
    dtypes: tuple[DType, ...] = REALS,
    overlap: Overlap = Overlap.IN_PLACE,
    architectures: tuple[str, ...] = ("910B",),
) -> Callable[[Callable[..., Any]], Routine]:
    """Makes a row of a function. Its sizes are named `batches`, `rows` and `columns`."""

    def add(function: Callable[..., Any]) -> Routine:
        _, *parameters = inspect.signature(function).parameters.values()
        signature = ", ".join(
            f"{each.name}: {_KINDS[each.annotation]}{'?' * (each.default is None)}"
            for each in parameters
        )
        by_chip = dict.fromkeys(architectures, dtypes)
        return Routine(name, signature, by_chip, function, overlap=overlap)

    return add


def require(holds: bool, problem: str, fix: str) -> None:
    if not holds:
        raise Refusal(problem, fix)


def padded(count: int, dtype: DType) -> int:
    """`count` elements, rounded up to whole blocks."""
    per_block = BLOCK // dtype.itemsize
    return -(-count // per_block) * per_block


def as_bits(view: View) -> View:
    """For routines that only move elements, and so must keep every bit of a NaN."""
    return view.cast(np.dtype(f"u{view.dtype.itemsize}"))
