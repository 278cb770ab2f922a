"""An elementwise operation on deferred values, keeping their reshapes and joins deferred."""

from collections.abc import Sequence

from tilewright.ir import dtypes
from tilewright.ir.movement_shapes import Shape, with_size
from tilewright.ir.nodes import Node, Op, walk
from tilewright.ir.shapes import pad
from tilewright.ir.simplify import make
from tilewright.schedule.deferred import (
    Deferred,
    Joined,
    Memory,
    Plain,
    Reshaped,
    cast,
    mapped,
    plain_pieces,
)

_MAX_PIECES = 8  # each piece of a join gets a kernel of its own; with more, the join is stored
_MAX_LEAVES = 32  # as many as a formula may have tensors
_MIN_HOISTED_OPERATIONS = 6
_POSITION_DTYPES = (dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64)


def elementwise(memory: Memory, node: Node, operands: Sequence[Deferred], shape: Shape) -> Deferred:
    tensors = [each for each in operands if not _is_number(each)]
    if len(set(tensors)) == 1:

        def change(expression: Node) -> Node:
            args = [each.expression if _is_number(each) else expression for each in operands]  # type: ignore[union-attr]
            return _apply(memory, node, args)

        return mapped(tensors[0], change)
    found = _reshaped(memory, node, operands, shape) or _joined(memory, node, operands, shape)
    if found is not None:
        return found
    plain = [hoisted(memory, memory.plain(each), shape) for each in operands]
    leaves = [memory.contents(each.expression).leaves for each in plain]
    if len(frozenset().union(*leaves)) > _MAX_LEAVES:
        plain = [
            memory.stored(p) if len(own) > 2 else p for p, own in zip(plain, leaves, strict=True)
        ]
    return Plain(_apply(memory, node, [each.expression for each in plain]), shape)


def _is_number(value: Deferred) -> bool:
    return isinstance(value, Plain) and value.expression.uniform and not value.shape


def _apply(memory: Memory, node: Node, args: Sequence[Node]) -> Node:
    if node.op is not Op.CAST:
        return make(node.op, *args, value=node.value)
    (source,), dtype = args, dtypes.parse_dtype(node.value)
    window = memory.windows[source.value] if source.op is Op.INPUT else None
    if (
        window
        and window.tensor is None
        and window.dtype == dtypes.int64
        and dtype in _POSITION_DTYPES
    ):
        return memory.leaf(window._replace(dtype=dtype))  # positions are made in any of these
    return cast(source, dtype)


def hoisted(memory: Memory, value: Plain, shape: Shape) -> Plain:
    """A long computation that `shape` would repeat along some axis is stored first."""
    expression = value.expression
    if expression.uniform or not expression.args or memory.contents(expression).has_barrier:
        return value
    own = pad(memory.own_shape(expression), len(shape))
    if expression.is_condition or not any(
        a == 1 and b != 1 for a, b in zip(own, shape, strict=True)
    ):
        return value
    operations = sum(bool(node.args) and not node.uniform for node in walk([expression]))
    return memory.stored(value) if operations >= _MIN_HOISTED_OPERATIONS else value


def _reshaped(
    memory: Memory, node: Node, operands: Sequence[Deferred], shape: Shape
) -> Deferred | None:
    """Compute in the shape that an operand had before its reshape, if all others can follow."""
    same = memory.sizing.same_shape
    model = next((o for o in operands if isinstance(o, Reshaped) and same(o.shape, shape)), None)
    if model is None:
        return None
    inner: list[Deferred] = []
    for operand in operands:
        found: Deferred | None = None
        if _is_number(operand):
            found = operand
        elif isinstance(operand, Plain):
            found = memory.try_reshape(operand._replace(shape=shape), model.inner.shape)
        elif isinstance(operand, Reshaped) and same(operand.inner.shape, model.inner.shape):
            found = operand.inner if same(operand.shape, shape) else None
        if found is None:
            return None
        inner.append(found)
    return memory.reshape(elementwise(memory, node, inner, model.inner.shape), shape)


def _joined(
    memory: Memory, node: Node, operands: Sequence[Deferred], shape: Shape
) -> Deferred | None:
    """Compute part by part, with the matching slice of each other operand."""
    joins = [each for each in operands if isinstance(each, Joined)]
    if not joins or sum(len(list(plain_pieces(each))) for each in set(joins)) > _MAX_PIECES:
        return None
    whole = [each if _is_number(each) else memory.expand(each, shape) for each in operands]
    model = next((each for each in whole if isinstance(each, Joined)), None)
    if model is None:
        return None
    parts = []
    for at, (start, length) in enumerate(model.spans):
        slices = [
            each if _is_number(each)
            else model.parts[at] if each is model
            else memory.narrow(each, model.axis, start, length, 1)
            for each in whole
        ]  # fmt: skip
        parts.append(elementwise(memory, node, slices, with_size(shape, model.axis, length)))
    return Joined(tuple(parts), model.axis, shape)
