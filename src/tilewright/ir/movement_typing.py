"""Typing for views, indexing, scans and sorts.

A view or a gather computes nothing, so it keeps its operand's dtype, and is applied to each of the
operand's forms (see `typed_values`). Indices are int64, and like the result of a `cast` they keep
that dtype beside float tensors.
"""

from collections.abc import Sequence
from dataclasses import replace

from tilewright.ir import dtypes
from tilewright.ir.dtypes import NUMBER_RANK, DType, TensorType, bool_, float32, float64, int64
from tilewright.ir.nodes import INDEX_RESULTS, Node, Op, intern, moved_rank
from tilewright.ir.type_rules import CallTypes, OperationTyper, RefusedDType
from tilewright.ir.typed_values import TypedValue, rebuild

_LARGEST_SIZE = 2**56  # the schedule refuses more elements than this


def typed_size(call: CallTypes, node: Node) -> TypedValue:
    """A size that is used as a number is typed as an integer attribute is."""
    forms = {dtype: _declared(node, dtype) for dtype in (call.arithmetic, float64, float32, int64)}
    bounds = (0, _LARGEST_SIZE) if call.has_floats else None
    return TypedValue(TensorType(int64, NUMBER_RANK), forms, bounds)


def _declared(node: Node, dtype: DType) -> Node:
    """A SIZE or an ARANGE has no operand to take a dtype from, so its `Move` names one."""
    return intern(node.op, node.args, node.value._replace(option=dtype.name))


def typed_movement(call: CallTypes, node: Node, operands: Sequence[TypedValue]) -> TypedValue:
    rank = moved_rank(node)
    if node.op is Op.ARANGE:
        return _indices(_declared(node, int64), rank)
    if node.op in INDEX_RESULTS:
        return _indices(rebuild(node, [_compared(call, operands[0])]), rank)
    index = []
    if node.op in (Op.GATHER, Op.SCATTER):
        operands, index = operands[:-1], [_index(node, operands[-1])]
    if node.op in (Op.CAT, Op.SCATTER, Op.CUMSUM):
        value = OperationTyper(call, node, [], operands, rank, index).typed()
        tensors = [each for each in operands if each.type.rank != NUMBER_RANK]
        ends_in_cast = node.op is Op.CAT and bool(tensors) and all(t.declared for t in tensors)
        return replace(value, declared=value.declared or ends_in_cast)
    (x,) = operands
    # A number that fills a tensor still gives way to the dtype of whatever it meets.
    rank = NUMBER_RANK if x.type.rank == NUMBER_RANK else rank
    forms = {dtype: rebuild(node, [form, *index]) for dtype, form in x.forms.items()}
    return replace(x, type=TensorType(x.dtype, rank), forms=forms)


def _indices(node: Node, rank: int) -> TypedValue:
    return TypedValue(TensorType(int64, rank), {int64: node}, None, declared=True)


def _compared(call: CallTypes, x: TypedValue) -> Node:
    """The form of `x` that a sort or an argmax compares. Integers stay exact."""
    if dtypes.is_float(x.dtype) or x.dtype == bool_:
        return x.to(call.float_for(x.dtype))
    exact = [dtype for dtype in x.forms if dtype in dtypes.COMPUTED_INTEGERS]
    return x.to(exact[0] if exact else int64)


def _index(node: Node, index: TypedValue) -> Node:
    """Targets index by int32 or int64 only."""
    if dtypes.is_float(index.dtype) or index.dtype == bool_:
        raise RefusedDType(node, index.dtype, "int64", "as an index")
    is_narrow = any(dtype.kind in "iu" and dtype.itemsize < 4 for dtype in index.forms)
    return index.to(dtypes.int32 if is_narrow or dtypes.int32 in index.forms else int64)
