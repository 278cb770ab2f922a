"""An elementwise operation on deferred values, keeping their reshapes and joins deferred.

The operation is moved inside a reshape, or into each part of a join, if the other operands can be
viewed to match. Otherwise every operand is made plain, which may store it in a temporary.
"""

from collections.abc import Sequence

from tilewright.ir import dtypes
from tilewright.ir.movement_shapes import Shape, with_size
from tilewright.ir.nodes import Node, Op, walk
from tilewright.ir.shapes import pad
from tilewright.ir.simplify import make
from tilewright.ir.sizes import Size
from tilewright.schedule.deferred import (
    Deferred,
    Joined,
    Plain,
    Reshaped,
    cast,
    mapped,
    plain_pieces,
)
from tilewright.schedule.step_builder import StepBuilder

_MAX_PIECES = 8  # each piece of a join gets a kernel of its own; with more, the join is stored
_MAX_LEAVES = 32  # as many as a formula may have tensors
_MIN_HOISTED_OPERATIONS = 6  # a shorter computation is repeated rather than given its own kernel
_POSITION_DTYPES = (dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64)


def elementwise(
    builder: StepBuilder, node: Node, operands: Sequence[Deferred], shape: Shape
) -> Deferred:
    tensors = [each for each in operands if not _is_number(each)]
    if len(set(tensors)) == 1:

        def change(expression: Node) -> Node:
            args = [each.expression if _is_number(each) else expression for each in operands]  # type: ignore[union-attr]
            return _apply(builder, node, args)

        return mapped(tensors[0], change)
    found = _reshaped(builder, node, operands, shape) or _joined(builder, node, operands, shape)
    if found is not None:
        return found
    plain = [hoisted(builder, builder.plain(each), shape) for each in operands]
    leaves = [builder.summary(each.expression).leaves for each in plain]
    if len(frozenset().union(*leaves)) > _MAX_LEAVES:
        # Storing an operand turns all its loads into one.
        plain = [
            builder.stored(value) if len(loads) > 2 else value
            for value, loads in zip(plain, leaves, strict=True)
        ]
    return Plain(_apply(builder, node, [each.expression for each in plain]), shape)


def _is_number(value: Deferred) -> bool:
    return isinstance(value, Plain) and value.expression.uniform and not value.shape


def _apply(builder: StepBuilder, node: Node, args: Sequence[Node]) -> Node:
    if node.op is not Op.CAST:
        return make(node.op, *args, value=node.value)
    (source,), dtype = args, dtypes.parse_dtype(node.value)
    window = builder.windows[source.value] if source.op is Op.INPUT else None
    is_arange = window is not None and window.tensor is None and window.dtype == dtypes.int64
    if window is not None and is_arange and dtype in _POSITION_DTYPES:
        return builder.leaf(window._replace(dtype=dtype))  # targets can count in any of these
    return cast(source, dtype)


def hoisted(builder: StepBuilder, value: Plain, shape: Shape) -> Plain:
    """A long computation that `shape` would repeat along some axis is stored first."""
    expression = value.expression
    if expression.uniform or not expression.args or builder.summary(expression).has_barrier:
        return value
    own = pad(builder.own_shape(expression), len(shape))
    is_repeated = any(size == 1 and wanted != 1 for size, wanted in zip(own, shape, strict=True))
    if expression.is_condition or not is_repeated:
        return value
    operations = sum(bool(node.args) and not node.uniform for node in walk([expression]))
    return builder.stored(value) if operations >= _MIN_HOISTED_OPERATIONS else value


def _reshaped(
    builder: StepBuilder, node: Node, operands: Sequence[Deferred], shape: Shape
) -> Deferred | None:
    """Compute in the shape that an operand had before its reshape, if all others can follow."""
    same = builder.sizing.same_shape
    model = next((o for o in operands if isinstance(o, Reshaped) and same(o.shape, shape)), None)
    if model is None:
        return None
    inner: list[Deferred] = []
    for operand in operands:
        found: Deferred | None = None
        if _is_number(operand):
            found = operand
        elif isinstance(operand, Plain):
            found = builder.try_reshape(operand._replace(shape=shape), model.inner.shape)
        elif isinstance(operand, Reshaped) and same(operand.inner.shape, model.inner.shape):
            found = operand.inner if same(operand.shape, shape) else None
        if found is None:
            return None
        inner.append(found)
    return builder.reshape(elementwise(builder, node, inner, model.inner.shape), shape)


def _joined(
    builder: StepBuilder, node: Node, operands: Sequence[Deferred], shape: Shape
) -> Deferred | None:
    """Compute part by part, with the matching slice of each other operand."""
    joins = [each for each in operands if isinstance(each, Joined)]
    if not joins or sum(len(list(plain_pieces(each))) for each in set(joins)) > _MAX_PIECES:
        return None
    whole = [each if _is_number(each) else builder.expand(each, shape) for each in operands]
    model = next((each for each in whole if isinstance(each, Joined)), None)
    if model is None:
        return None

    def matching(operand: Deferred, at: int, start: Size, length: Size) -> Deferred:
        if _is_number(operand):
            return operand
        if operand is model:
            return model.parts[at]
        return builder.narrow(operand, model.axis, start, length, 1)

    parts = []
    for at, (start, length) in enumerate(model.spans):
        slices = [matching(each, at, start, length) for each in whole]
        parts.append(elementwise(builder, node, slices, with_size(shape, model.axis, length)))
    return Joined(tuple(parts), model.axis, shape)
