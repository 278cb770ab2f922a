"""The steps of a routine, and the pairs of them that one instruction can do."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tilewright import kernel as k
from tilewright.ascend.isa.instructions import Instruction

ACCUMULATING = (k.Axpy, k.FusedMulAdd)  # their result replaces their first operand
_PAIRWISE = (k.Add, k.Sub, k.Mul, k.Div, k.Max, k.Min)


class Scratch(NamedTuple):
    is_mask: bool
    number: int


@dataclass(eq=False)
class Value:
    """A tile of numbers or of conditions. `place` is a `Scratch`, or the key of a given tensor."""

    is_mask: bool = False
    place: Hashable = None
    reusable: bool = True  # whether its place may be overwritten once it is dead


class Step(NamedTuple):
    action: Instruction | str  # a string names a stage of the kernel, which knows its own extent
    result: Value | None
    operands: tuple[Any, ...]  # values, nodes that the host computes, and plain constants

    @property
    def values(self) -> Iterator[Value]:
        return (x for x in (*self.operands, self.result) if isinstance(x, Value))


class Pairing(NamedTuple):
    """An instruction between a tile and a group's values, which are not spread for it."""

    instruction: Instruction
    tile_first: bool

    @property
    def label(self) -> str:
        return self.instruction.name + ("" if self.tile_first else "Swapped")


def last_uses(steps: Sequence[Step]) -> dict[Value, int]:
    return {value: at for at, step in enumerate(steps) for value in step.values}


def skip_spreads(steps: Sequence[Step]) -> list[Step]:
    """Drop each Spread whose users can all read the group's values where they are."""
    spreads = {step.result: step.operands[0] for step in steps if step.action == "Spread"}
    kept = {value for value in spreads if value and value.place is not None}
    for step in steps:
        read = [x for x in step.operands if isinstance(x, Value) and x in spreads]
        if step.action not in _PAIRWISE or len(read) > 1:
            kept.update(read)
    skipped = spreads.keys() - kept

    def paired(step: Step) -> Step:
        if step.action not in _PAIRWISE or skipped.isdisjoint(step.operands):
            return step
        assert isinstance(step.action, Instruction)
        tile_first = step.operands[1] in skipped
        tile, spread = step.operands if tile_first else step.operands[::-1]
        return Step("Apply", step.result, (tile, spreads[spread], Pairing(step.action, tile_first)))

    return [paired(step) for step in steps if step.result not in skipped]


def fuse_products(steps: Sequence[Step]) -> list[Step]:
    """Make one instruction of a product and the sum that alone uses it."""
    fused, last_use = dict(enumerate(steps)), last_uses(steps)
    uses = Counter(value for step in steps for value in step.values)
    products = {
        step.result: at
        for at, step in enumerate(steps)
        if step.action in (k.Mul, k.Muls)
        and step.result
        and step.result.place is None
        and uses[step.result] == 2
    }

    def candidates(add: Step) -> Iterator[tuple[int, Step]]:
        for product, addend in add.operands, add.operands[::-1]:
            if product in products:
                action, _, (a, b) = steps[at := products[product]]
                if action is k.Muls:
                    yield at, Step(k.Axpy, add.result, (addend, a, b))
                else:
                    yield at, Step(k.FusedMulAdd, add.result, (a, b, addend))
                    yield at, Step(k.FusedMulAdd, add.result, (b, a, addend))

    overwritten: set[Value] = set()  # a product that reads one of these cannot be put off
    for at, step in enumerate(steps):
        if step.action is k.Add and step.result and step.result.place is None:
            for product_at, both in candidates(step):
                first = both.operands[0]
                if first.reusable and last_use[first] <= at and overwritten.isdisjoint(both.values):
                    overwritten.add(first)
                    del fused[product_at]
                    fused[at] = both
                    last_use |= {value: max(at, last_use[value]) for value in both.values}
                    break
    return list(fused.values())
