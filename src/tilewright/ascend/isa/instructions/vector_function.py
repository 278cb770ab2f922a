"""A vector function of a generated kernel: a chain of elementwise instructions, in registers.

It is called as any instruction is: with its results, its sources, its scalars and a count. It
handles 64 elements at a time, each in a lane of 32 bits, whatever the element's own width.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from tilewright.ascend.isa.chips import REPEAT, Chip
from tilewright.ascend.isa.costs import RegisterWork
from tilewright.ascend.isa.instructions import arithmetic, casts, masks
from tilewright.ascend.isa.instructions.base import (
    Instruction,
    Memory,
    Refusal,
    Work,
    either,
    is_float,
)
from tilewright.ascend.isa.instructions.lanes import vector_work
from tilewright.ir.dtypes import Array, DType

LANES = REPEAT // 4
MASK = np.dtype(bool)
_INTEGER_ARITHMETIC = ("Add", "Adds", "Sub", "Mul", "Muls")


class Register(NamedTuple):
    """A value, which one load or step defines, as one dtype sees its bits."""

    number: int
    dtype: DType


class ScalarArgument(NamedTuple):
    position: int  # among the scalars
    dtype: DType


class RegisterStep(NamedTuple):
    """It has the operands that it has on tensors. One that reads its result has that first."""

    instruction: Instruction
    result: Register
    operands: tuple[Any, ...]

    @property
    def sources(self) -> list[Register]:
        return [operand for operand in self.operands if isinstance(operand, Register)]

    @property
    def cycles(self) -> int:
        """In the 950's table, where two instructions issue at once."""
        row, dtype = self.instruction, self.result.dtype
        if row is casts.Cast:
            source = self.operands[0].dtype
            return 1 if is_float(source) and is_float(dtype) and source != dtype else 2
        if row is masks.Select:  # a scalar is first spread over a register
            return 1 + isinstance(self.operands[2], ScalarArgument)
        if row.name in _INTEGER_ARITHMETIC and not is_float(dtype):
            return 2
        return row.register_cycles(4) if isinstance(row, arithmetic.Elementwise) else 1


@dataclass(frozen=True, eq=False, repr=False)
class VectorFunction(Instruction):
    stores: tuple[Register, ...]
    loads: tuple[Register, ...]
    scalars: tuple[DType, ...]
    steps: tuple[RegisterStep, ...]

    @staticmethod
    def of(
        chip: Chip,
        stores: tuple[Register, ...],
        loads: tuple[Register, ...],
        scalars: tuple[DType, ...],
        steps: tuple[RegisterStep, ...],
    ) -> VectorFunction:
        parameters = [f"dst{n}: LocalTensor" for n in range(len(stores))]
        parameters += [f"src{n}: LocalTensor" for n in range(len(loads))]
        parameters += [*(f"scalar{n}: number" for n in range(len(scalars))), "count: integer"]
        signature, where = ", ".join(parameters), {chip.architecture: ()}
        return VectorFunction("vector function", signature, where, stores, loads, scalars, steps)

    def __post_init__(self) -> None:
        """It belongs to one kernel, so it is no row of the table."""

    def check_operands(self, chip: Chip, args: tuple[Any, ...]) -> None:
        """Each tensor has the dtype of its register."""

    @cached_property
    def _cycles_per_repeat(self) -> float:
        paired = sum(step.cycles for step in self.steps)
        return RegisterWork(paired, 0, len(self.loads), len(self.stores)).cycles

    @property
    def cycles(self) -> tuple[int, int]:
        """As an `Elementwise` has them, for host tiling to plan with."""
        return (math.ceil(self._cycles_per_repeat),) * 2

    def work(self, *args: Any) -> Work:
        return vector_work(args[-1] // LANES, self._cycles_per_repeat)

    def run(self, memory: Memory, *args: Any) -> None:
        *operands, count = args
        if count < 0 or count % LANES:
            raise Refusal(f"the count is {count}", f"pass a multiple of {LANES}")
        first_scalar = len(self.stores) + len(self.loads)
        found = [memory.read(view, count) for view in operands[len(self.stores) : first_scalar]]
        scalars = list(map(memory.scalar, operands[first_scalar:], self.scalars))
        evaluate = partial(self._evaluate, memory.chip, count, [value for value, _ in scalars])
        arrays = [values for values, _ in found]
        is_written = all(flags is None for _, flags in found) and not any(j for _, j in scalars)
        if is_written and len(self.stores) == 1:
            last = partial(_seen_as, self.stores[0])
            memory.compute(operands[0], count, lambda *each: last(evaluate(*each)), arrays, None)
            return
        values = evaluate(*arrays)
        junk = {r.number: either(flags) for r, (_, flags) in zip(self.loads, found, strict=True)}
        for step in self.steps:
            junk[step.result.number] = _unwritten(step, values, junk, [j for _, j in scalars])
        for dst, register in zip(operands, self.stores, strict=False):
            memory.write(dst, count, _seen_as(register, values), junk[register.number])

    def _evaluate(
        self, chip: Chip, count: int, scalars: list[Any], *loaded: Array
    ) -> dict[int, Array]:
        values = {load.number: array for load, array in zip(self.loads, loaded, strict=True)}

        def operand(each: Any) -> Any:
            if isinstance(each, Register):
                return _seen_as(each, values)
            return scalars[each.position] if isinstance(each, ScalarArgument) else each

        for row, result, operands in self.steps:
            given = list(map(operand, operands))
            if row is casts.Cast:
                value = casts.convert(given[0], result.dtype, given[1])
            elif row is masks.Select:
                value = masks.blend(*given[:3])
            elif row is arithmetic.Duplicate:
                value = np.full(count, given[0])
            elif row is arithmetic.Copy:
                value = given[0].copy()  # a store may overwrite the tile that it came from
            elif isinstance(row, arithmetic.Elementwise):
                value = row.meanings.get(chip.architecture, row.meaning)(*given)
            else:
                value = masks.comparison_on(chip, given[2])(*given[:2])
            values[result.number] = value
        return values


def _seen_as(register: Register, values: dict[int, Array]) -> Array:
    return values[register.number].view(register.dtype)


def _unwritten(
    step: RegisterStep, values: dict[int, Array], junk: dict[int, Any], scalars: list[bool]
) -> Any:
    """Which elements of the step's result are made of unwritten data."""

    def flags_of(operand: Any) -> Any:
        if isinstance(operand, ScalarArgument):
            return np.True_ if scalars[operand.position] else None
        return junk[operand.number] if isinstance(operand, Register) else None

    flags = list(map(flags_of, step.operands))
    if step.instruction is masks.Select:  # only the chosen side counts
        chosen = values[step.operands[0].number]
        for at, side in (1, chosen), (2, ~chosen):
            flags[at] = None if flags[at] is None else flags[at] & side
    return either(*flags)
