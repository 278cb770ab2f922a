"""The type rules of the op table, applied to one operation whose operands are typed already.

The operands are promoted to a common dtype, and the row's `Rule` says whether that is allowed. The
operation is then built in one of three ways: on floats, on words (integers that wrap, as in
PyTorch), or on integers that never wrap (see `unbounded`).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tilewright.ir import dtypes, unbounded
from tilewright.ir.dtypes import NUMBER_RANK, DType, TensorType, bool_, float32, float64, int64
from tilewright.ir.nodes import REDUCTIONS, Node, Op
from tilewright.ir.ops import Rule
from tilewright.ir.simplify import convert
from tilewright.ir.typed_values import TypedValue, holds, rebuild

_SPELLINGS = {
    Op.NEG: "-",
    Op.SUB: "-",
    Op.POW: "**",
    Op.FLOOR_DIVIDE: "//",
    Op.REMAINDER: "%",
    Op.AND: "&",
    Op.OR: "|",
    Op.NOT: "~",
    Op.XOR: "^",
    Op.LEFT_SHIFT: "<<",
    Op.RIGHT_SHIFT: ">>",
}


class RefusedDType(Exception):
    """An operation does not take its operands' dtype. The graph knows the line of `node`."""

    def __init__(self, node: Node, dtype: DType, instead: str, role: str = "") -> None:
        name = _SPELLINGS.get(node.op, f"lang.{node.op.name.lower()}")
        super().__init__(f"{name} does not take {dtype} {role}".rstrip())
        self.node, self.fix = node, f'convert its operands first, as in lang.cast(a, "{instead}")'


class CallTypes(NamedTuple):
    has_floats: bool  # whether any tensor of the call is a float
    arithmetic: DType  # floats are computed in this at least

    def float_for(self, dtype: DType) -> DType:
        return float64 if dtype == float64 else self.arithmetic


@dataclass(frozen=True)
class OperationTyper:
    call: CallTypes
    node: Node  # untyped
    condition: Sequence[Node]  # that of a WHERE, which takes no part in promotion
    operands: Sequence[TypedValue]
    rank: int  # of the result
    index: Sequence[Node] = ()  # that of a SCATTER, likewise

    def typed(self) -> TypedValue:
        op, rule = self.node.op, self.node.op.row.rule
        deciding = self.operands[:1] if op in REDUCTIONS else self.operands
        common = dtypes.promote(operand.type for operand in deciding)
        is_float = dtypes.is_float(common)
        is_unbounded = all(operand.bounds for operand in deciding)
        if rule is Rule.PREDICATE:
            return self._condition(self._build(self.call.float_for(common)), declared=True)
        if rule is Rule.LOGIC and self.call.has_floats and (is_float or is_unbounded):
            declared = any(each.declared and each.dtype == bool_ for each in self.operands)
            return self._condition(self._build(bool_), declared)
        if is_float and rule in (Rule.INTEGER, Rule.BITS, Rule.LOGIC):
            raise RefusedDType(self.node, common, "int32")
        if rule is Rule.FLOAT and not (is_float or self.call.has_floats):
            raise RefusedDType(self.node, common, "float32")
        if is_float or rule in (Rule.TO_FLOAT, Rule.FLOAT):
            return self._on_floats(common if is_float else float32)
        if rule is Rule.ROUNDING:
            return self.operands[0]
        return self._on_unbounded(common) if is_unbounded else self._on_words(common)

    def _build(self, dtype: DType) -> Node:
        """The operation, with its operands converted to `dtype`."""
        operands = (each.to(dtype) for each in self.operands)
        return rebuild(self.node, [*self.condition, *operands, *self.index])

    def _condition(self, node: Node, declared: bool = False) -> TypedValue:
        bounds = (0, 1) if self.call.has_floats else None
        return TypedValue(TensorType(bool_, self.rank), {bool_: node}, bounds, declared)

    def _on_floats(self, dtype: DType) -> TypedValue:
        computed = self.call.float_for(dtype)
        if self.node.op.row.rule is Rule.COMPARISON:
            return self._condition(self._build(computed))
        forms = (computed, float64) if self.rank == NUMBER_RANK else (computed,)
        return TypedValue(TensorType(dtype, self.rank), {form: self._build(form) for form in forms})

    def _on_words(self, dtype: DType) -> TypedValue:
        """Integers and bools as PyTorch has them: of a fixed width, which wraps."""
        rule = self.node.op.row.rule
        if dtype == bool_ and rule in (Rule.NUMERIC, Rule.INTEGER):
            raise RefusedDType(self.node, dtype, "int32")
        if rule is Rule.WIDENING or dtype not in dtypes.COMPUTED_INTEGERS:
            dtype = int64
        # Bools add and compare as floats do, which every target has at full speed.
        as_number = dtype == bool_ and rule not in (Rule.BITS, Rule.LOGIC)
        node = self._build(self.call.arithmetic if as_number else dtype)
        if rule is Rule.COMPARISON:
            return self._condition(node)
        forms = {dtype: convert(node, dtype)}
        return TypedValue(TensorType(dtype, self.rank), forms, declared=True)

    def _on_unbounded(self, dtype: DType) -> TypedValue:
        """Integers and bools beside a float tensor."""
        op, arithmetic = self.node.op, self.call.arithmetic
        bounds = [operand.bounds for operand in self.operands if operand.bounds]
        if op.row.rule is Rule.COMPARISON:
            first, second = self.operands
            return self._condition(unbounded.compare(op, first, second, arithmetic))
        if op is Op.POW and bounds[1][0] < 0:  # it may be a fraction
            return self._on_floats(float32)
        if (result := unbounded.result_bounds(op, bounds)) is not None:
            if op.row.rule is Rule.WIDENING or (dtype == bool_ and not holds(bool_, result)):
                dtype = int64
            return unbounded.compute(
                op, bounds, self._build, TensorType(dtype, self.rank), arithmetic
            )
        # A shift or a division works in PyTorch's dtype, unless an operand has outgrown that.
        tensors = [each.bounds for each in self.operands if each.bounds and not each.is_number]
        value = self._on_words(dtype if holds(dtype, *tensors) else unbounded.word_for(*tensors))
        return replace(value, bounds=dtypes.limits(value.dtype), declared=False)
