"""Prints a vector function as a __VEC_SCOPE__ block, with one loop over its registers.

LoadLanes and StoreLanes, of templates/common/registers.j2, convert between a float register and
16-bit floats in UB. So an operator's dtypes mostly print the same lines, which `merge` makes one.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tilewright.ascend.export.code import Code, Compound, Line, Node, Type, commas, fill
from tilewright.ascend.isa.instructions import arithmetic, casts, masks
from tilewright.ascend.isa.instructions.additions import GRADUAL
from tilewright.ascend.isa.instructions.vector_function import (
    LANES,
    MASK,
    Register,
    RegisterStep,
    ScalarArgument,
    VectorFunction,
)
from tilewright.ascend.isa.operands import RoundMode
from tilewright.ir.dtypes import bfloat16, float16, float32

_NAMES = {
    "Copy": "Move",
    "FusedMulAdd": "MulDstAdd",
    "ShiftLeft": "ShiftLefts",
    "ShiftRight": "ShiftRights",
    "CompareScalar": "Compares",
}
_PLAIN = {gradual: plain.name for plain, gradual in GRADUAL.items()}
_SHORT_FLOATS = (float16, bfloat16)


def print_vector_function(
    function: VectorFunction,
    pointers: Sequence[Code],
    scalars: Sequence[Code],
    repeats: Code,
    new_name: Callable[[str], str],
) -> Compound:
    """`pointers` are those of its results, and then of its sources."""
    loop = _Loop(function, pointers, scalars, new_name)
    head = fill("for (uint16_t {0} = 0; {0} < {1}; ++{0})", loop.counter, repeats)
    body: list[Node] = [*loop.declarations(), Compound(((head, loop.lines),), is_whole=True)]
    return Compound(((("__VEC_SCOPE__",), body),), is_whole=True)


class _Loop:
    """A value is loaded just before its first use, and stored as soon as it is known."""

    def __init__(
        self,
        function: VectorFunction,
        pointers: Sequence[Code],
        scalars: Sequence[Code],
        new_name: Callable[[str], str],
    ) -> None:
        self._scalars, self._new_name = scalars, new_name
        self.counter, self._all = new_name("i"), new_name("all")
        self.lines: list[Node] = []
        numbers = [each.number for each in (*function.stores, *function.loads)]
        addresses = [fill("{0} + {1} * {2}", each, self.counter, str(LANES)) for each in pointers]
        places = dict(zip(numbers, addresses, strict=True))
        self._stores = {each.number: places[each.number] for each in function.stores}
        self._loads = {each.number: places[each.number] for each in function.loads}
        steps = self._without_plain_conversions(function.steps)
        self._uses = Counter(source.number for step in steps for source in step.sources)
        self._declared: dict[str, Any] = {}  # each variable's dtype
        self._held: dict[int, str] = {}  # the variable of each value that is live
        for step in steps:
            self._print(step)
        for number in list(self._stores):  # these are only converted
            self._name(Register(number, float32))

    def _without_plain_conversions(self, steps: Sequence[RegisterStep]) -> list[RegisterStep]:
        """Those that LoadLanes and StoreLanes can make are left to them."""
        uses, kept = Counter(s.number for step in steps for s in step.sources), []
        for step in steps:
            if step.instruction is casts.Cast:
                (source, mode), result = step.operands, step.result
                widens = source.dtype in _SHORT_FLOATS and result.dtype == float32
                narrows = source.dtype == float32 and result.dtype in _SHORT_FLOATS
                if widens and source.number in self._loads and uses[source.number] == 1:
                    self._loads[result.number] = self._loads.pop(source.number)
                    continue
                is_last = not uses[result.number] and source.number not in self._stores
                if narrows and mode is RoundMode.CAST_RINT and is_last:
                    self._stores[source.number] = self._stores.pop(result.number)
                    continue
            kept.append(step)
        return kept

    def declarations(self) -> list[Line]:
        everything = f"Reg::MaskReg {self._all} = Reg::CreateMask<float, Reg::MaskPattern::ALL>();"
        lines = []
        for dtype in dict.fromkeys(self._declared.values()):
            kind = ("Reg::MaskReg",) if dtype == MASK else fill("Reg::RegTensor<{0}>", Type(dtype))
            names = (name for name, own in self._declared.items() if own == dtype)
            lines.append(Line(fill("{0} {1};", kind, commas(names))))
        return [*lines, Line((everything,))]

    def _emit(self, name: Code | str, *arguments: Code | str) -> None:
        self.lines.append(Line(fill("{0}({1});", name, commas(arguments))))

    def _free_variable(self, dtype: Any) -> str:
        taken = self._held.values()
        free = (name for name, own in self._declared.items() if own == dtype and name not in taken)
        if name := next(free, ""):
            return name
        is_mask = dtype == MASK
        count = sum((own == MASK) == is_mask for own in self._declared.values())
        name = self._new_name(f"{'when' if is_mask else 'reg'}{count}")
        self._declared[name] = dtype
        return name

    def _name(self, register: Register) -> Code:
        """It loads the value, if that is still to do."""
        if register.number in self._loads:
            self._held[register.number] = self._free_variable(register.dtype)
            self._emit(
                "LoadLanes",
                self._held[register.number],
                self._loads.pop(register.number),
                self._all,
            )
            self._store(register)
        name = self._held[register.number]
        if self._declared[name] == register.dtype:
            return (name,)
        return fill("As<{0}>({1})", Type(register.dtype), name)

    def _store(self, register: Register) -> None:
        if address := self._stores.pop(register.number, None):
            self._emit("StoreLanes", address, self._name(register), self._all)

    def _operand(self, operand: Any) -> Code:
        if isinstance(operand, ScalarArgument):
            return self._scalars[operand.position]
        return self._name(operand) if isinstance(operand, Register) else ()

    def _print(self, step: RegisterStep) -> None:
        row, result, operands = step
        given = [code for code in map(self._operand, operands) if code]
        if row is masks.Select and isinstance(operands[2], ScalarArgument):
            spread = self._free_variable(result.dtype)
            self._emit("Reg::Duplicate", spread, given[2])
            given[2] = (spread,)
        accumulator = self._held[operands[0].number] if getattr(row, "reads_dst", False) else ""
        for source in step.sources:
            self._uses[source.number] -= 1
            if not self._uses[source.number]:
                del self._held[source.number]
        self._held[result.number] = accumulator or self._free_variable(result.dtype)
        given = given[bool(accumulator) :]
        if row is masks.Select:
            given = [*given[1:], given[0]]
        elif row not in (arithmetic.Duplicate, arithmetic.Copy):
            given.append((self._all,))
        if row in (arithmetic.ShiftLeft, arithmetic.ShiftRight):
            given[1] = fill("static_cast<{0}>({1})", Type(np.dtype(np.int16)), given[1])
        self._emit(_call_name(step), self._name(result), *given)
        self._store(result)
        if not self._uses[result.number]:
            del self._held[result.number]


def _call_name(step: RegisterStep) -> Code:
    row, result, operands = step
    name = _NAMES.get(row.name, row.name)
    if row in _PLAIN:
        return fill(
            "Reg::{0}<{1}, &GRADUAL_{2}>", _PLAIN[row], Type(result.dtype), _PLAIN[row].upper()
        )
    if row is casts.Cast:
        mode = RoundMode.CAST_RINT if operands[1] is RoundMode.CAST_NONE else operands[1]
        if operands[0].dtype == result.dtype:
            return fill(
                "Reg::Truncate<{0}, AscendC::RoundMode::{1}>", Type(result.dtype), mode.name
            )
        is_exact = casts.MODES[operands[0].dtype, result.dtype] == (RoundMode.CAST_NONE,)
        return (f"Convert<AscendC::RoundMode::{'UNKNOWN' if is_exact else mode.name}>",)
    if row in (masks.Compare, masks.CompareScalar):
        kind, mode = Type(operands[0].dtype), operands[2]
        return fill("Reg::{0}<{1}, AscendC::CMPMODE::{2}>", name, kind, mode.name)
    return (f"Reg::{name}",)
