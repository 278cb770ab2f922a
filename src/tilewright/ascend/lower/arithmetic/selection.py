"""Instruction selection: the steps that compute each legal node.

Most nodes are one instruction, in its form with a scalar where an operand is *uniform*: the same
for every element, and so computed by host code.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

from tilewright import kernel as k
from tilewright.ascend.isa.instructions import Instruction
from tilewright.ascend.isa.instructions.casts import MODES
from tilewright.ascend.isa.instructions.gathers import GatherMask
from tilewright.ascend.lower.steps import MASK_BITS, Loop, Step, Value
from tilewright.ir import dtypes
from tilewright.ir.dtypes import DType, float32, int32, int64
from tilewright.ir.nodes import Node, Op, intern, walk
from tilewright.ir.simplify import ZERO, convert, is_constant, make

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
_BITWISE = {Op.AND: k.And, Op.OR: k.Or, Op.NOT: k.Not}
_SHIFTS = {Op.SHL: k.ShiftLeft, Op.SHR: k.ShiftRight}
_EVEN_LANES, _ODD_LANES = 1, 2  # patterns of GatherMask


class Selector:
    """`leaf` gives the tile of each node at which `is_leaf` holds, when it is first needed."""

    def __init__(self, is_leaf: Callable[[Node], bool], leaf: Callable[[Node], Value]) -> None:
        self.is_leaf, self._leaf = is_leaf, leaf
        self.steps: list[Step] = []
        self._values: dict[Node, Value] = {}
        self._names = count()

    def add(
        self,
        action: Instruction | str,
        *operands: Any,
        dtype: DType | None,
        bits: int | None = None,
    ) -> Value:
        """The result has `bits` for each element, or else as many as `dtype`."""
        result = Value(bits=bits or 8 * (float32 if dtype is None else dtype).itemsize)
        self.steps.append(Step(action, result, operands, dtype))
        return result

    def select(self, roots: Iterable[Node]) -> None:
        def is_given(node: Node) -> bool:
            return node in self._values or node.uniform or self.is_leaf(node)

        for node in walk(roots, stop=is_given):
            # The shift that stands for an int64 tile's upper words is no step of its own.
            if not is_given(node) and (node.op, node.dtype) != (Op.SHR, int64):
                self._values[node] = self._select(node)

    def tile(self, node: Node) -> Value:
        if node.uniform:  # filled anew for each use, which is cheaper than a buffer
            if node.is_condition:
                filled = self.tile(convert(node, float32))
                return self._mask(k.CompareScalar, filled, 0.0, k.CMPMODE.GT)
            return self.add(k.Duplicate, node, dtype=node.dtype)
        if node not in self._values and self.is_leaf(node):
            assert node.dtype is not None
            value = self._values[node] = self._leaf(node)
            value.bits = 8 * node.dtype.itemsize
        self.select([node])
        return self._values[node]

    # Tiles that are no node of the graph.

    def new_name(self, dtype: DType | None) -> Node:
        return intern(Op.INPUT, value=f"(value {next(self._names)})", dtype=dtype)

    def rename(self, node: Node) -> Node:
        """Another node for the same tile."""
        name = self.new_name(node.dtype)
        self._values[name] = self.tile(node)
        return name

    def as_tile(self, node: Node) -> Node:
        """A node of the same value that is not uniform."""
        return self.rename(node) if node.uniform else node

    def copy(self, node: Node) -> Node:
        name = self.rename(node)
        if not node.uniform:
            self._values[name] = self.copy_of(self._values[name])
        return name

    def copy_of(self, value: Value) -> Value:
        """A shift by 0 keeps the bits of any dtype. Not every chip has DataCopy within UB."""
        return self.add(k.ShiftLeft, value, 0, dtype=k.int16, bits=value.bits)

    @contextmanager
    def loop(self, times: int) -> Iterator[None]:
        start = len(self.steps)
        self.steps.append(Step(Loop.BEGIN, None, (times,)))
        yield
        # What the body reads from outside, and its variables, must last through every round.
        own: set[Value | None] = set()
        lasting: dict[Value, None] = {}
        for step in self.steps[start:]:
            lasting |= {value: None for value in step.sources if value not in own}
            own.add(step.result)
        self.steps.append(Step(Loop.END, None, tuple(lasting)))

    def assign(self, variables: Sequence[Node], new: Sequence[Node]) -> None:
        """Overwrite tiles that `copy` has made. No new value may be one of the variables."""
        for variable, node in zip(variables, new, strict=True):
            assert node not in variables
            value, target = self.tile(node), self._values[variable]
            if not self._compute_into(target, value):
                self.copy_of(value)
                self.steps[-1] = self.steps[-1]._replace(result=target)

    def _compute_into(self, target: Value, value: Value) -> bool:
        """Have the step of the open loop that makes `value` write to `target`, if that is safe."""
        start = max(at for at, step in enumerate(self.steps) if step.action is Loop.BEGIN)
        body = self.steps[start:]
        made = next((at for at, step in enumerate(body) if step.result is value), None)
        if made is None or any(target in step.sources for step in body[made + 1 :]):
            return False
        # `fuse_products` moves and rewrites these, and takes each value to be written once.
        fusable = (s for s in body if s.dtype == float32 and s.action in (k.Add, k.Mul, k.Muls))
        if any({target, value}.intersection(step.values) for step in fusable):
            return False
        for at, step in enumerate(body, start):
            result, *operands = (target if x is value else x for x in (step.result, *step.operands))
            self.steps[at] = step._replace(result=result, operands=tuple(operands))
        self._values |= {node: target for node, known in self._values.items() if known is value}
        return True

    # The instructions for one node.

    def _mask(self, action: Instruction, *operands: Any) -> Value:
        return self.add(action, *operands, dtype=float32, bits=MASK_BITS)

    def _bitwise(self, action: Instruction, *tiles: Value) -> Value:
        """The chips have these for 16-bit integers only, which serves every width."""
        return self.add(action, *tiles, dtype=k.uint16, bits=tiles[0].bits)

    def _select(self, node: Node) -> Value:
        op, args, dtype, tile = node.op, node.args, node.dtype, self.tile
        if op is Op.REINTERPRET:
            return tile(args[0])
        if op is Op.CAST:
            return self._convert(node)
        if op in _ROUNDINGS:
            return self._cast(args[0], float32, _ROUNDINGS[op])
        if op in _UNARY:
            return self.add(_UNARY[op], tile(args[0]), dtype=dtype)
        if op in _BITWISE:
            return self._bitwise(_BITWISE[op], *map(tile, args))
        if op is Op.NEG:
            return self._negate(args[0])
        if op is Op.WHERE:
            return self._where(*args)
        a, b = args
        if op in _COMPARISONS:
            mode = _COMPARISONS[op][a.uniform]
            a, b = (b, a) if a.uniform else (a, b)
            if b.uniform:
                return self._mask(k.CompareScalar, tile(a), b, mode)
            return self._mask(k.Compare, tile(a), tile(b), mode)
        if op in _SHIFTS:
            return self.add(_SHIFTS[op], tile(a), b, dtype=dtype)
        if op in _COMMUTING:
            a, b = (b, a) if a.uniform else (a, b)
            instruction = _COMMUTING[op][b.uniform]
            return self.add(instruction, tile(a), b if b.uniform else tile(b), dtype=dtype)
        if op is Op.SUB and b.uniform:
            return self.add(k.Adds, tile(a), make(Op.NEG, b), dtype=dtype)
        if op is Op.SUB and a.uniform:
            return self.add(k.Adds, self._negate(b), a, dtype=dtype)
        if op is Op.DIV and b.op is Op.CONSTANT and _has_exact_inverse(b.value):
            return self.add(k.Muls, tile(a), 1 / b.value, dtype=dtype)
        return self.add({Op.SUB: k.Sub, Op.DIV: k.Div}[op], tile(a), tile(b), dtype=dtype)

    def _negate(self, node: Node) -> Value:
        factor = -1 if node.dtype == int32 else -1.0
        return self.add(k.Muls, self.tile(node), factor, dtype=node.dtype)

    def _convert(self, node: Node) -> Value:
        (source,), dtype = node.args, node.dtype
        assert dtype is not None
        if (source.dtype, dtype) == (int64, int32):  # a Cast would saturate
            is_high = source.op is Op.SHR
            whole = self.tile(source.args[0] if is_high else source)
            return self.add(GatherMask, whole, _ODD_LANES if is_high else _EVEN_LANES, dtype=int32)
        if dtypes.is_float(dtype):
            return self._cast(source, dtype, k.RoundMode.CAST_RINT)
        if source.op in _ROUNDINGS and not self.is_leaf(source):
            return self._cast(source.args[0], dtype, _ROUNDINGS[source.op])
        return self._cast(source, dtype, k.RoundMode.CAST_TRUNC)

    def _cast(self, source: Node, dtype: DType, mode: k.RoundMode) -> Value:
        assert source.dtype is not None
        if mode not in MODES[source.dtype, dtype]:  # such a pair never rounds
            mode = k.RoundMode.CAST_NONE
        result = self.add(k.Cast, self.tile(source), mode, dtype=dtype)
        self.steps[-1] = self.steps[-1]._replace(cast_from=source.dtype)
        return result

    def _where(self, condition: Node, yes: Node, no: Node) -> Value:
        """Select only moves bits, so words pass as floats. Of them only 0 may be the scalar."""
        is_word = yes.dtype == int32
        dtype = float32 if is_word else yes.dtype

        def is_scalar(arm: Node) -> bool:
            return is_constant(arm, 0) if is_word else arm.uniform

        mask = self.tile(condition)
        if is_scalar(yes) and not is_scalar(no):  # only the second source can be a scalar
            mask, yes, no = self._bitwise(k.Not, mask), no, yes
        first = self.tile(yes)
        if is_scalar(no):
            scalar, mode = ZERO if is_word else no, k.SELMODE.VSEL_TENSOR_SCALAR_MODE
            return self.add(k.Select, mask, first, scalar, mode, dtype=dtype)
        mode = k.SELMODE.VSEL_TENSOR_TENSOR_MODE
        return self.add(k.Select, mask, first, self.tile(no), mode, dtype=dtype)


def _has_exact_inverse(number: float) -> bool:
    return 2.0**-126 <= abs(number) <= 2.0**126 and abs(math.frexp(number)[0]) == 0.5
