"""Typing: rebuild a traced graph for one call's dtypes, with every conversion as a node.

The rules are PyTorch's, with two exceptions. Floats of 16 bits are computed in float32. And in a
call that has a float tensor, integers and conditions are plain numbers: they never wrap (see
`unbounded`), `& | ~` are logical, and a result has the tensors' common dtype. There, only the
values that come from a `cast` follow PyTorch.

In the typed graph, only an INPUT or a CAST has a 16-bit float dtype, and a condition is used only
by logical operations and WHERE. Each root has the dtype in which its result is stored.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tilewright.ir import dtypes
from tilewright.ir.dtypes import NUMBER_RANK, DType, TensorType, bool_, float32, float64, int64
from tilewright.ir.movement_typing import typed_movement, typed_size
from tilewright.ir.nodes import MOVEMENTS, REDUCTIONS, Axes, Node, Op, constant, intern
from tilewright.ir.simplify import convert, make
from tilewright.ir.type_rules import CallTypes, OperationTyper
from tilewright.ir.typed_values import TypedValue, rebuild


class Typing:
    """The typed values of one call.

    `attributes` gives each one's value. Only its type is used, except to follow a switch between
    tensors and to find the rank of a reduction; the attribute itself stays in the graph.
    """

    def __init__(
        self,
        tensors: Mapping[Any, TensorType],
        attributes: Mapping[str, Any],
        least_arithmetic: DType = float32,
    ) -> None:
        self._tensors, self._attributes = tensors, attributes
        floats = [tensor for tensor in tensors.values() if dtypes.is_float(tensor.dtype)]
        self._common = dtypes.promote(floats) if floats else None
        is_double = bool(floats) and self._common == float64
        self._call = CallTypes(bool(floats), float64 if is_double else least_arithmetic)
        self._values: dict[Node, TypedValue] = {}

    def value(self, root: Node) -> TypedValue:
        """Depth first, on a stack of its own: a long chain would exhaust Python's."""
        pending = [root]
        while pending:
            node = pending[-1]
            needed = self._needed(node)
            if missing := [operand for operand in needed if operand not in self._values]:
                pending += missing
            elif pending.pop() not in self._values:
                self._values[node] = self._infer(node, [self._values[each] for each in needed])
        return self._values[root]

    def result_dtype(self, root: Node) -> DType:
        value = self.value(root)
        return value.dtype if value.declared or self._common is None else self._common

    def result(self, root: Node, dtype: DType) -> Node:
        """`root` as it is stored. A value that a cast has just rounded is not rounded again."""
        if dtype not in dtypes.HALVES:
            return self.value(root).to(dtype)
        node = self.value(root).to(float32)
        is_rounded = _is_widened(node, dtype) and node.args[0].op is Op.CAST
        return node.args[0] if is_rounded else convert(node, dtype)

    def _needed(self, node: Node) -> Sequence[Node]:
        """A switch between tensors is typed by the arm that is taken, since arms may differ."""
        return [self._chosen(node)] if node.op is Op.SWITCH and not node.uniform else node.operands

    def _chosen(self, node: Node) -> Any:
        """The arm that a switch takes in this call, or the value of a setting."""
        if node.op is Op.SWITCH:
            code = constant(self._chosen(node.args[0]))
            return make(Op.SWITCH, code, *node.args[1:], value=node.value)
        return self._attributes[node.value] if node.op is Op.ATTRIBUTE else node.value

    def _infer(self, node: Node, operands: list[TypedValue]) -> TypedValue:
        match node.op:
            case Op.INPUT:
                return self._input(node)
            case Op.CONSTANT | Op.ATTRIBUTE:
                return self._number(node)
            case Op.CAST:
                return self._cast(operands[0], dtypes.parse_dtype(node.value))
            case Op.SWITCH if not node.uniform:
                return operands[0]
            case Op.SIZE:
                return typed_size(self._call, node)
            case op if op in MOVEMENTS:
                return typed_movement(self._call, node, operands)
            case Op.FIT | Op.UNSQUEEZE:
                value, model = operands
                is_number = value.type.rank == NUMBER_RANK  # such as the 0 of an unused input
                dtype = self._call.float_for(model.dtype if is_number else value.dtype)
                typed = rebuild(node, [value.to(dtype), model.to(dtype)])
                return TypedValue(TensorType(dtype, model.type.rank), {dtype: typed})
        rank = self._rank(node, operands)
        condition = [operands.pop(0).to(bool_)] if node.op is Op.WHERE else []
        return OperationTyper(self._call, node, condition, operands, rank).typed()

    def _input(self, node: Node) -> TypedValue:
        given = self._tensors[node.value]
        dtype = dtypes.native(given.dtype)
        leaf = intern(Op.INPUT, value=node.value, dtype=dtype)
        if dtype in dtypes.HALVES:
            return TypedValue(TensorType(dtype, given.rank), {float32: convert(leaf, float32)})
        never_wraps = self._call.has_floats and not dtypes.is_float(dtype)
        bounds = dtypes.limits(dtype) if never_wraps else None
        return TypedValue(TensorType(dtype, given.rank), {dtype: leaf}, bounds)

    def _number(self, node: Node) -> TypedValue:
        """A constant or an attribute, with a form for each dtype that it may meet."""
        number = self._chosen(node)
        if isinstance(number, bool):
            dtype, forms = bool_, [bool_]
        else:
            dtype = int64 if isinstance(number, int) else float64
            forms = [self._call.arithmetic, float64, float32, dtype]
        if node.op is Op.CONSTANT:
            leaves = {form: constant(number, form) for form in forms}
        else:
            leaves = {form: intern(Op.ATTRIBUTE, value=node.value, dtype=form) for form in forms}
        bounds = None
        if self._call.has_floats and dtype != float64:
            bounds = (int(number),) * 2 if node.op is Op.CONSTANT else dtypes.limits(dtype)
        return TypedValue(TensorType(dtype, NUMBER_RANK), leaves, bounds)

    def _cast(self, value: TypedValue, dtype: DType) -> TypedValue:
        """A cast to 16 bits rounds, and widens again, because arithmetic goes on in float32."""
        node = value.to(float32 if dtype in dtypes.HALVES else dtype)
        if dtype in dtypes.HALVES and not _is_widened(node, dtype):
            node = convert(convert(node, dtype), float32)
        assert node.dtype is not None
        rank = max(value.type.rank, 0)  # a number that is cast promotes as a tensor does
        return TypedValue(TensorType(dtype, rank), {node.dtype: node}, declared=True)

    def _rank(self, node: Node, operands: Sequence[TypedValue]) -> int:
        """Promotion needs it: a tensor of rank 0, such as a full sum, has less say than others."""
        rank = max(operand.type.rank for operand in operands)
        if node.op not in REDUCTIONS or self._chosen(node.args[2]):
            return rank
        axes = node.args[1]
        while not isinstance(axes, Axes):
            axes = self._chosen(axes)
        named = len({dim % max(rank, 1) for dim in axes.dims})
        return min(named, max(rank, 0)) if axes.complement else max(rank - named, 0)


def _is_widened(node: Node, dtype: DType) -> bool:
    """Whether `node` is a conversion of a value that has `dtype`."""
    return node.op is Op.CAST and node.args[0].dtype == dtype
