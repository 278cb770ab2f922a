"""The steps of a routine, and the passes over them: dead steps go, and some pairs become one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

from tilewright import kernel as k
from tilewright.ascend.isa.instructions import Instruction
from tilewright.ir.dtypes import DType

MASK_BITS = 1
ACCUMULATING = (k.Axpy, k.FusedMulAdd)  # their result replaces their first operand
BITWISE = (k.And, k.Or, k.Not)
_PAIRWISE = (k.Add, k.Sub, k.Mul, k.Div, k.Max, k.Min)


class Scratch(NamedTuple):
    bits: int  # per element: 1, 32 or 64
    number: int
    name: str = ""  # if it has a better one than its number

    @property
    def is_mask(self) -> bool:
        return self.bits == MASK_BITS


@dataclass(eq=False)
class Value:
    """A tile's bits. `place` is a `Scratch`, or the key of a given tensor."""

    place: Hashable = None
    reusable: bool = True  # whether its place may be overwritten once it is dead
    bits: int = 32  # per element

    @property
    def is_mask(self) -> bool:
        return self.bits == MASK_BITS

    @property
    def scratch_bits(self) -> int:
        """Narrow tiles are few and short-lived, so they share the buffers of 32 bits."""
        return self.bits if self.is_mask else max(self.bits, 32)


class Loop(Enum):
    """The steps between these two are repeated."""

    BEGIN = auto()  # its operand is the number of rounds
    END = auto()  # its operands are the values that must last until then


class Step(NamedTuple):
    action: Instruction | Loop | str  # a string names a method of the stage, which knows its extent
    result: Value | None
    operands: tuple[Any, ...]  # values, nodes that the host computes, and plain constants
    dtype: DType | None = None  # as which it sees its tiles; None leaves them as they are given
    cast_from: DType | None = None  # a Cast sees its source as this
    more_results: tuple[Value, ...] = ()  # of a vector function

    @property
    def results(self) -> list[Value]:
        return [self.result, *self.more_results] if self.result else []

    @property
    def sources(self) -> list[Value]:
        return [x for x in self.operands if isinstance(x, Value)]

    @property
    def values(self) -> list[Value]:
        return self.sources + self.results


class Pairing(NamedTuple):
    """An instruction between a tile and a group's values, which are not spread for it."""

    instruction: Instruction
    tile_first: bool

    @property
    def label(self) -> str:
        return self.instruction.name + ("" if self.tile_first else "Swapped")

    @property
    def template_argument(self) -> str:
        return f"Op::{self.instruction.name.upper()}" if self.tile_first else ""


def last_uses(steps: Sequence[Step]) -> dict[Value, int]:
    return {value: at for at, step in enumerate(steps) for value in step.values}


def drop_dead(steps: Sequence[Step]) -> list[Step]:
    """Drop each instruction whose result is neither stored nor used."""
    used: set[Value] = set()
    kept = []
    for step in reversed(steps):
        is_pure = isinstance(step.action, Instruction) and step.result and step.result.place is None
        if not is_pure or step.result in used:
            used.update(step.sources)
            kept.append(step)
    return kept[::-1]


def skip_spreads(steps: Sequence[Step], divides: bool) -> list[Step]:
    """Drop each Spread whose users can all read the group's values where they are.

    Unless it `divides`, a Div does not count as one that can.
    """
    spreads = {step.result: step.operands[0] for step in steps if step.action == "Spread"}
    kept = {value for value in spreads if value and value.place is not None}
    for step in steps:
        read = [x for x in step.sources if x in spreads]
        if step.action not in _PAIRWISE or len(read) > 1 or (step.action is k.Div and not divides):
            kept.update(read)
    skipped = spreads.keys() - kept

    def paired(step: Step) -> Step:
        if step.action not in _PAIRWISE or skipped.isdisjoint(step.operands):
            return step
        assert isinstance(step.action, Instruction)
        tile_first = step.operands[1] in skipped
        tile, spread = step.operands if tile_first else step.operands[::-1]
        operands = tile, spreads[spread], Pairing(step.action, tile_first)
        return step._replace(action="Apply", operands=operands)

    return [paired(step) for step in steps if step.result not in skipped]


def fuse_products(steps: Sequence[Step]) -> list[Step]:
    """Make one instruction of a float product and the sum that alone uses it.

    Axpy overwrites its addend, and FusedMulAdd its first factor, so that value must die there.
    """
    fused, last_use = dict(enumerate(steps)), last_uses(steps)
    uses = Counter(value for step in steps for value in step.values)

    def is_scratch_float(step: Step) -> bool:
        return step.dtype == k.float32 and step.result is not None and step.result.place is None

    products = {
        step.result: at
        for at, step in enumerate(steps)
        if step.action in (k.Mul, k.Muls) and step.result and is_scratch_float(step)
        if uses[step.result] == 2  # its definition, and one use
    }

    def candidates(add: Step) -> Iterator[tuple[int, Step]]:
        for product, addend in add.operands, add.operands[::-1]:
            if product in products:
                at = products[product]
                a, b = steps[at].operands
                if steps[at].action is k.Muls:
                    yield at, add._replace(action=k.Axpy, operands=(addend, a, b))
                else:
                    yield at, add._replace(action=k.FusedMulAdd, operands=(a, b, addend))
                    yield at, add._replace(action=k.FusedMulAdd, operands=(b, a, addend))

    overwritten: set[Value] = set()  # a product that reads one of these cannot be put off
    for at, step in enumerate(steps):
        if step.action is k.Add and is_scratch_float(step):
            for product_at, both in candidates(step):
                first = both.operands[0]
                if first.reusable and last_use[first] <= at and overwritten.isdisjoint(both.values):
                    overwritten.add(first)
                    del fused[product_at]
                    fused[at] = both
                    last_use |= {value: max(at, last_use[value]) for value in both.values}
                    break
    return list(fused.values())
