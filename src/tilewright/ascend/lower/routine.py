"""Vector code for a piece of a formula, with scratch buffers reused by lifetime.

A stage asks a routine to compute and store nodes. `arithmetic` turns those into steps; `allocate`
gives their values places; `emit` records the instructions in the kernel that is being traced.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

from tilewright import kernel as k
from tilewright.ascend.isa.costs import VECTOR_START_CYCLES
from tilewright.ascend.isa.instructions import Instruction
from tilewright.ascend.isa.instructions.gathers import GatherMask
from tilewright.ascend.isa.instructions.vector_function import VectorFunction
from tilewright.ascend.lower.arithmetic.legalise import Legaliser
from tilewright.ascend.lower.arithmetic.selection import Selector
from tilewright.ascend.lower.constants import BITS_PER_SHORT
from tilewright.ascend.lower.fusion import fuse
from tilewright.ascend.lower.steps import (
    ACCUMULATING,
    BITWISE,
    Loop,
    Scratch,
    Step,
    Value,
    drop_dead,
    fuse_products,
    last_uses,
    skip_spreads,
)
from tilewright.ascend.program.builder import current
from tilewright.ir.dtypes import DType
from tilewright.ir.nodes import Node, Op

# A place, and the dtype as which a step sees it. None stands for the dtype that the place has.
View = tuple[Hashable, DType | None]


class Routine:
    """`leaf` gives the value of each node at which `is_leaf` holds, when it is first needed.

    Leaves and stored results are tiles of their node's dtype, as they lie in memory.
    """

    def __init__(
        self, label: str, is_leaf: Callable[[Node], bool], leaf: Callable[[Routine, Node], Value]
    ) -> None:
        self.label = label
        self._selector = Selector(is_leaf, lambda node: leaf(self, node))
        self._legaliser = Legaliser(self._selector)
        self.steps = self._selector.steps

    def add(self, action: str, *operands: Any, dtype: DType | None = None) -> Value:
        """A step that the stage carries out, on tiles that it is handed as `dtype`."""
        return self._selector.add(action, *operands, dtype=dtype)

    def compute(self, root: Node) -> Value:
        return self._selector.tile(self._legaliser.stored(root))

    def store(self, root: Node, key: Hashable) -> None:
        """Compute `root` into the given tensor `key`."""
        value = self.compute(root)
        if value.place is not None:
            value = self._selector.copy_of(value)
        value.place, value.reusable = key, False

    def allocate(self) -> Routine:
        """Give each value a place: that of an operand which has just died, if there is one."""
        chip = current().chip
        # With registers, a Div on tensors would flush subnormal numbers.
        self.steps = fuse_products(
            skip_spreads(drop_dead(self.steps), not chip.traits.has_registers)
        )
        if chip.traits.has_registers:
            self.steps = fuse(self.steps, chip)
        last_use = last_uses(self.steps)
        free: dict[int, list[Hashable]] = defaultdict(list)
        counts: Counter[int] = Counter()
        for at, step in enumerate(self.steps):
            # A given tile that is narrower than scratch is too small to be reused as that.
            dead = [
                value
                for value in dict.fromkeys(reversed(step.sources))
                if value.reusable and last_use[value] == at
                if isinstance(value.place, Scratch) or value.bits == value.scratch_bits
            ]
            # An instruction that changes the width of the elements cannot work in place.
            # Nor can one with several results, whose stores need not wait for all its loads.
            in_place = [value for value in dead if [value.bits] == [r.bits for r in step.results]]
            for value in in_place:
                free[value.scratch_bits].append(value.place)
            for result in (result for result in step.results if result.place is None):
                bits = result.scratch_bits
                if not (places := free[bits]):
                    places.append(Scratch(bits, counts[bits]))
                    counts[bits] += 1
                result.place = step.operands[0].place if step.action in ACCUMULATING else places[-1]
                if last_use[result] > at or step.more_results:
                    places.remove(result.place)
            for value in dead:
                if value not in in_place:
                    free[value.scratch_bits].append(value.place)
        return self

    @property
    def uniforms(self) -> list[Node]:
        """The scalars that the host must pass, each a float32 or an int32."""
        operands = (operand for step in self.steps for operand in step.operands)
        return [x for x in operands if isinstance(x, Node) and x.op is not Op.CONSTANT]

    @property
    def views(self) -> list[View]:
        return list(dict.fromkeys(_view(s, value) for s in self.steps for value in s.values))

    @property
    def places(self) -> list[Hashable]:
        return list(dict.fromkeys(place for place, _ in self.views))

    @property
    def source_pairs(self) -> Iterator[tuple[Hashable, Hashable]]:
        """The places that one instruction reads side by side, where that can slow it."""
        for step, _ in self._runs():
            if isinstance(step.action, VectorFunction):  # its loads are spread over many cycles
                continue
            sources = [x.place for x in step.sources if not x.is_mask]
            sources = sources[step.action in ACCUMULATING :]
            if len(sources) == 2 and not isinstance(step.action, str) and step.action is not k.Div:
                yield sources[0], sources[1]

    @property
    def cycles_per_repeat(self) -> int:
        return sum(_cycles(step) * times for step, times in self._runs())

    @property
    def start_cycles(self) -> int:
        return VECTOR_START_CYCLES * sum(times for _, times in self._runs())

    def _runs(self) -> Iterator[tuple[Step, int]]:
        """Each step, and how many times it is run for a tile."""
        times = 1
        for step in self.steps:
            if isinstance(step.action, Loop):
                times = step.operands[0] if step.action is Loop.BEGIN else 1
            else:
                yield step, times

    def emit(
        self,
        actions: object,
        tensors: Mapping[View, k.Tensor],
        scalar: Callable[[Node], k.Number],
        length: k.Number,
    ) -> None:
        """`length` is a multiple of LANES. `actions` has the methods that steps name."""

        def argument(step: Step, x: Any) -> Any:
            if isinstance(x, Value):
                return tensors[_view(step, x)]
            return scalar(x) if isinstance(x, Node) else x

        def emit_until_end(steps: Iterator[Step]) -> None:
            for step in steps:
                if step.action is Loop.END:
                    return
                if step.action is Loop.BEGIN:
                    for _ in k.range(step.operands[0], name="round"):
                        emit_until_end(steps)
                    continue
                operands = *step.results, *step.operands[step.action in ACCUMULATING :]
                args = [argument(step, x) for x in operands]
                if isinstance(step.action, str):
                    getattr(actions, step.action)(*args)
                else:
                    _call(step, args, length)

        emit_until_end(iter(self.steps))


def _view(step: Step, value: Value) -> View:
    """Compare and Select take a mask as bytes, while bitwise steps take it as 16-bit words."""
    if value.is_mask and step.action not in BITWISE:
        return value.place, k.uint8
    if isinstance(step.action, VectorFunction):
        registers = (*step.action.stores, *step.action.loads)
        return value.place, registers[[*step.results, *step.sources].index(value)].dtype
    is_cast_source = step.cast_from is not None and value is not step.result
    return value.place, step.cast_from if is_cast_source else step.dtype


def _call(step: Step, args: Sequence[Any], length: k.Number) -> None:
    assert isinstance(step.action, Instruction)
    assert step.result is not None
    bits = step.result.bits
    if step.action is GatherMask:  # a single repeat, over all the words of the tile
        GatherMask(*args, 2 * length, 1, 1, 0, 0)
    elif step.dtype in (k.int16, k.uint16) and bits != 16:  # the tile in units of 16 bits
        step.action(*args, length * (bits // 16) if bits > 16 else length // _per_short(bits))
    else:
        step.action(*args, length)


def _per_short(bits: int) -> int:
    return BITS_PER_SHORT if bits == 1 else 16 // bits


def _cycles(step: Step) -> int:
    """For a repeat's worth of 32-bit elements."""
    cycles: int = 2 if step.action is GatherMask else getattr(step.action, "cycles", (1, 1))[1]
    return cycles * (2 if any(value.bits == 64 for value in step.values) else 1)
