"""Straight-line vector code for a piece of a formula, with scratch buffers reused by lifetime."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any

from tilewright import kernel as k
from tilewright.ascend.isa.chips import REPEAT
from tilewright.ascend.isa.costs import VECTOR_START_CYCLES
from tilewright.ascend.isa.instructions import Instruction
from tilewright.ascend.lower.floats import is_zero
from tilewright.ascend.lower.steps import (
    ACCUMULATING,
    Scratch,
    Step,
    Value,
    fuse_products,
    last_uses,
    skip_spreads,
)
from tilewright.ir.nodes import Node, Op, walk
from tilewright.ir.simplify import ONE, make

LANES = REPEAT // 4  # of float32; lengths are rounded up to this, because Compare needs it

_UNARY = {Op.ABS: k.Abs, Op.EXP: k.Exp, Op.LOG: k.Ln, Op.SQRT: k.Sqrt}
_COMMUTING = {  # with a tensor, and with a scalar
    Op.ADD: (k.Add, k.Adds),
    Op.MUL: (k.Mul, k.Muls),
    Op.MINIMUM: (k.Min, k.Mins),
    Op.MAXIMUM: (k.Max, k.Maxs),
}
_ROUNDINGS = {
    Op.RINT: k.RoundMode.CAST_RINT,
    Op.FLOOR: k.RoundMode.CAST_FLOOR,
    Op.CEIL: k.RoundMode.CAST_CEIL,
    Op.TRUNC: k.RoundMode.CAST_TRUNC,
    Op.ROUND_AWAY: k.RoundMode.CAST_ROUND,
}
_COMPARISONS = {  # as written, and with the operands swapped
    Op.LT: (k.CMPMODE.LT, k.CMPMODE.GT),
    Op.LE: (k.CMPMODE.LE, k.CMPMODE.GE),
    Op.EQ: (k.CMPMODE.EQ, k.CMPMODE.EQ),
}
_LOGIC = {Op.AND: k.And, Op.OR: k.Or, Op.NOT: k.Not}


class Routine:
    """`leaf` gives the value of each node at which `is_leaf` holds, when it is first needed."""

    def __init__(
        self, label: str, is_leaf: Callable[[Node], bool], leaf: Callable[[Routine, Node], Value]
    ) -> None:
        self.label = label
        self.steps: list[Step] = []
        self.scratch_count = self.mask_count = 0
        self._is_leaf, self._leaf = is_leaf, leaf
        self._values: dict[Node, Value] = {}

    def add(self, action: Instruction | str, *operands: Any, result: Value | None = None) -> Value:
        result = result or Value()
        self.steps.append(Step(action, result, operands))
        return result

    def call(self, stage: str, *operands: Any) -> None:
        self.steps.append(Step(stage, None, operands))

    def compute(self, root: Node) -> Value:
        for node in walk([root], stop=lambda node: node.uniform or self._is_leaf(node)):
            if not (node.uniform or self._is_leaf(node) or node in self._values):
                self._values[node] = self._select(node)
        return self._tensor(root)

    def store(self, root: Node, key: Hashable) -> None:
        """Compute `root` into the given tensor `key`."""
        target = Value(place=key, reusable=False)
        if root.dtype == k.int16 and is_zero(root):
            self.add(k.Duplicate, 0, result=target)
        elif root.dtype == k.int16:
            self.add(k.Adds, self.compute(root), 0, result=target)
        elif root.op is Op.CAST and root.dtype != k.float32:
            self.add(k.Cast, self.compute(root.args[0]), k.RoundMode.CAST_RINT, result=target)
        elif (value := self.compute(root)).place is None:
            value.place, value.reusable = key, False
        else:
            self.add(k.Muls, value, ONE, result=target)

    def _tensor(self, node: Node) -> Value:
        if node.uniform:  # filled anew for each use, which is cheaper than a buffer
            filled = self.add(k.Duplicate, node)
            if node.is_condition:
                return self.add(k.CompareScalar, filled, 0.0, k.CMPMODE.GT, result=Value(True))
            return filled
        if node not in self._values:
            self._values[node] = self._leaf(self, node)
        return self._values[node]

    def _select(self, node: Node) -> Value:
        """The instructions for one node."""
        op, args, tensor = node.op, node.args, self._tensor
        if op in _UNARY:
            return self.add(_UNARY[op], tensor(args[0]))
        if op is Op.CAST:
            return self.add(k.Cast, tensor(args[0]), k.RoundMode.CAST_NONE)
        if op in _ROUNDINGS:
            return self.add(k.Cast, tensor(args[0]), _ROUNDINGS[op])
        if op in _LOGIC:
            return self.add(_LOGIC[op], *map(tensor, args), result=Value(True))
        if op is Op.NEG:
            return self.add(k.Muls, tensor(args[0]), -1.0)
        if op is Op.WHERE:
            return self._where(*args)
        a, b = args
        if op in _COMPARISONS:
            mode = _COMPARISONS[op][a.uniform]
            if a.uniform or b.uniform:
                a, b = (b, a) if a.uniform else (a, b)
                return self.add(k.CompareScalar, tensor(a), b, mode, result=Value(True))
            return self.add(k.Compare, tensor(a), tensor(b), mode, result=Value(True))
        if op in _COMMUTING:
            a, b = (b, a) if a.uniform else (a, b)
            return self.add(_COMMUTING[op][b.uniform], tensor(a), b if b.uniform else tensor(b))
        if op is Op.SUB and b.uniform:
            return self.add(k.Adds, tensor(a), make(Op.NEG, b))
        if op is Op.SUB and a.uniform:
            return self.add(k.Adds, self.add(k.Muls, tensor(b), -1.0), a)
        if op is Op.DIV and b.op is Op.CONSTANT and _has_exact_inverse(b.value):
            return self.add(k.Muls, tensor(a), 1 / b.value)
        return self.add({Op.SUB: k.Sub, Op.DIV: k.Div}[op], tensor(a), tensor(b))

    def _where(self, condition: Node, yes: Node, no: Node) -> Value:
        mask = self._tensor(condition)
        if yes.uniform and not no.uniform:  # only the second source can be a scalar
            mask, yes, no = self.add(k.Not, mask, result=Value(True)), no, yes
        if no.uniform:
            return self.add(
                k.Select, mask, self._tensor(yes), no, k.SELMODE.VSEL_TENSOR_SCALAR_MODE
            )
        sources = self._tensor(yes), self._tensor(no)
        return self.add(k.Select, mask, *sources, k.SELMODE.VSEL_TENSOR_TENSOR_MODE)

    def allocate(self) -> Routine:
        """Give each value a place: that of an operand which has just died, if there is one."""
        self.steps = fuse_products(skip_spreads(self.steps))
        last_use = last_uses(self.steps)
        free: dict[bool, list[Hashable]] = {False: [], True: []}
        counts = {False: 0, True: 0}
        for at, step in enumerate(self.steps):
            for value in dict.fromkeys(reversed(list(step.values))):
                if value is not step.result and value.reusable and last_use[value] == at:
                    free[value.is_mask].append(value.place)
            if (result := step.result) and result.place is None:
                places = free[result.is_mask]
                if not places:
                    places.append(Scratch(result.is_mask, counts[result.is_mask]))
                    counts[result.is_mask] += 1
                result.place = step.operands[0].place if step.action in ACCUMULATING else places[-1]
                if last_use[result] > at:
                    places.remove(result.place)
        self.scratch_count, self.mask_count = counts[False], counts[True]
        return self

    @property
    def uniforms(self) -> list[Node]:
        operands = (operand for step in self.steps for operand in step.operands)
        return [x for x in operands if isinstance(x, Node) and x.op is not Op.CONSTANT]

    @property
    def places(self) -> list[Hashable]:
        return list(dict.fromkeys(value.place for step in self.steps for value in step.values))

    @property
    def source_pairs(self) -> Iterator[tuple[Hashable, Hashable]]:
        """The places that one instruction reads side by side, where that can slow it."""
        for action, _, operands in self.steps:
            sources = [x.place for x in operands if isinstance(x, Value) and not x.is_mask]
            sources = sources[action in ACCUMULATING :]
            if len(sources) == 2 and not isinstance(action, str) and action is not k.Div:
                yield sources[0], sources[1]

    @property
    def cycles_per_repeat(self) -> int:
        return sum(getattr(step.action, "cycles", (1, 1))[1] for step in self.steps)

    @property
    def start_cycles(self) -> int:
        return VECTOR_START_CYCLES * len(self.steps)

    def emit(
        self,
        actions: object,
        tensors: Mapping[Hashable, k.Tensor],
        scalar: Callable[[Node], k.Number],
        length: k.Number,
    ) -> None:
        """`length` is a multiple of LANES."""
        for action, result, operands in self.steps:
            args = [
                tensors[x.place]
                if isinstance(x, Value)
                else scalar(x)
                if isinstance(x, Node)
                else x
                for x in ((result, *operands[action in ACCUMULATING :]) if result else operands)
            ]
            if isinstance(action, str):
                getattr(actions, action)(*args)
            elif action in _LOGIC.values():
                action(*(mask.ReinterpretCast(k.uint16) for mask in args), length // 16)  # type: ignore[union-attr]
            else:
                action(*args, length)


def _has_exact_inverse(number: float) -> bool:
    return 2.0**-126 <= abs(number) <= 2.0**126 and abs(math.frexp(number)[0]) == 0.5
