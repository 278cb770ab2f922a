"""Makes one vector function of each chain of elementwise steps, on a chip that has registers.

A value that only its chain uses stays in a register, and needs no scratch. The others are loaded
or stored, once each. Some steps stay instructions on tensors: those on tiles of 64 bits, on
masks that a chain would share with other steps, and on the variables of loops.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from tilewright import kernel as k
from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.isa.instructions import Instruction, arithmetic
from tilewright.ascend.isa.instructions.additions import GRADUAL
from tilewright.ascend.isa.instructions.vector_function import (
    MASK,
    Register,
    RegisterStep,
    ScalarArgument,
    VectorFunction,
)
from tilewright.ascend.lower.steps import BITWISE, Step, Value, last_uses
from tilewright.ir.dtypes import DType

_ON_LANES = (
    *(k.Add, k.Sub, k.Mul, k.Div, k.Max, k.Min, k.Adds, k.Muls, k.Maxs, k.Mins, k.Axpy),
    *(k.FusedMulAdd, k.Abs, k.Exp, k.Ln, k.Sqrt, k.ShiftLeft, k.ShiftRight, k.Duplicate),
    *(k.Cast, k.Compare, k.CompareScalar, k.Select),
)
_MODES = (k.RoundMode, k.CMPMODE, k.SELMODE)


def fuse(steps: Sequence[Step], chip: Chip) -> list[Step]:
    last_use, fused, end = last_uses(steps), [], 0
    for is_chain, group in _chains(steps):
        end += len(group)
        # A lone step gains nothing, unless on tensors it would flush subnormal numbers.
        if is_chain and (len(group) > 1 or group[0].action in GRADUAL):
            results = (step.result for step in group if step.result)
            stored = [each for each in results if each.place is not None or last_use[each] >= end]
            fused.append(_function(group, stored, chip))
        else:
            fused += group
    return fused


def _chains(steps: Sequence[Step]) -> list[tuple[bool, list[Step]]]:
    """The steps in groups, each with whether it is a chain.

    A mask register cannot be shared with another group, so the steps on such a mask go back to
    tensors. That splits chains and may part further masks, so it is repeated until none is.
    """
    seen: set[Value] = set()
    fits = []
    for step in steps:
        # A result that has been seen before is a loop's variable.
        fits.append(_fits_registers(step) and step.result not in seen)
        seen.update(step.values)
    while True:
        groups = [(f, list(g)) for f, g in groupby(range(len(steps)), fits.__getitem__)]
        homes: dict[Value, set[int]] = {}
        for number, (_, members) in enumerate(groups):
            for mask in (value for at in members for value in steps[at].values if value.is_mask):
                homes.setdefault(mask, set()).add(number)
        shared = {mask for mask, numbers in homes.items() if len(numbers) > 1}
        unfit = [at for at, step in enumerate(steps) if fits[at] and shared & set(step.values)]
        if not unfit:
            return [(is_chain, [steps[at] for at in members]) for is_chain, members in groups]
        for at in unfit:
            fits[at] = False


def _is_copy(step: Step) -> bool:
    return step.action is k.ShiftLeft and type(step.operands[1]) is int and step.operands[1] == 0


def _dtype(step: Step, value: Value) -> DType:
    """As which the step sees a value. On tensors, a bitwise step counts in units of 16 bits."""
    if value.is_mask:
        return MASK
    if step.action in BITWISE or _is_copy(step):
        return np.dtype(f"u{value.bits // 8}")
    dtype = step.cast_from if step.cast_from and value is not step.result else step.dtype
    assert dtype is not None
    return dtype


def _fits_registers(step: Step) -> bool:
    """Whether it has a form on registers, and each of its elements fits one lane of 32 bits."""
    if step.action not in (*_ON_LANES, *BITWISE) or step.dtype is None:
        return False
    return all(
        step.action is not k.ShiftLeft
        if value.is_mask
        else 8 * _dtype(step, value).itemsize == value.bits <= 32
        for value in step.values
    )


def _function(chain: Sequence[Step], stored: Sequence[Value], chip: Chip) -> Step:
    registers: dict[Value, Register] = {}  # each as the step that defines or loads it sees it
    loaded: list[Value] = []
    scalars: dict[tuple[str, Any, DType], ScalarArgument] = {}

    def operand(step: Step, given: Any) -> Any:
        if isinstance(given, Value):
            if given not in registers:
                registers[given] = Register(len(registers), _dtype(step, given))
                loaded.append(given)
            return registers[given]._replace(dtype=_dtype(step, given))
        if isinstance(given, _MODES):
            return given
        assert step.dtype is not None
        sign = repr(given) if isinstance(given, float) else ""  # 0.0 and -0.0 are two scalars
        return scalars.setdefault(
            (sign, given, step.dtype), ScalarArgument(len(scalars), step.dtype)
        )

    steps = []
    for step in chain:
        assert isinstance(step.action, Instruction)
        assert step.result is not None
        row, given = GRADUAL.get(step.action, step.action), step.operands
        if _is_copy(step):
            row, given = arithmetic.Copy, given[:1]
        operands = tuple(operand(step, each) for each in given)
        registers[step.result] = Register(len(registers), _dtype(step, step.result))
        steps.append(RegisterStep(row, registers[step.result], operands))
    function = VectorFunction.of(
        chip,
        tuple(registers[value] for value in stored),
        tuple(registers[value] for value in loaded),
        tuple(each.dtype for each in scalars.values()),
        tuple(steps),
    )
    operands = (*loaded, *(given for _, given, _ in scalars))
    return Step(function, stored[0], operands, more_results=tuple(stored[1:]))
