"""The shapes of views, indexing, scans and sorts, and the checks that their operands fit.

Sizes may be symbolic, so a check is a condition that is handed to `Sizing.check`, never an `if`.
Conditions are 0 or 1: their product is "and", and `select(a, 1, b)` is "a or b".
"""

from collections.abc import Sequence

from tilewright.errors import ShapeError
from tilewright.ir.nodes import Node, Op
from tilewright.ir.ops import Move
from tilewright.ir.sizes import Size, at_most, equal, floor_divide, is_float, less, product, select
from tilewright.ir.sizing import Sizing

Shape = tuple[Size, ...]


def with_size(shape: Sequence[Size], axis: int, *sizes: Size) -> Shape:
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def moved_shape(node: Node, tensors: Sequence[Shape], sizes: Shape, sizing: Sizing) -> Shape:
    """From the shapes of the node's tensors, and the values of its sizes."""
    if any(map(is_float, sizes)):
        found = next(filter(is_float, sizes))
        raise ShapeError(
            f"a size is the float {found}; pass an integer, and divide sizes with // and not /"
        )
    move: Move = node.value
    shape, axis = tensors[0] if tensors else (), move.axis
    match node.op:
        case Op.ARANGE:
            sizing.check(at_most(0, sizes[0]), "arange ends before it starts; swap its bounds")
            return sizes
        case Op.RESHAPE:
            return _reshaped(shape, sizes, sizing)
        case Op.EXPAND:
            return _expanded(shape, sizes, sizing)
        case Op.PERMUTE:
            return tuple(shape[source] for source in move.option)
        case Op.NARROW:
            return _narrowed(shape, axis, sizes, sizing)
        case Op.UNFOLD:
            return _unfolded(shape, axis, sizes, sizing)
        case Op.CAT:
            return _joined(tensors, axis, sizing)
        case Op.GATHER:
            _check_index(shape, tensors[1], axis, sizing)
            return tensors[1]
        case Op.SCATTER:
            _check_index(shape, tensors[2], axis, sizing)
        case Op.ARGMAX | Op.ARGMIN:
            sizing.check(
                less(0, shape[axis]),
                f"{node.op.name.lower()} over axis {axis} of shape {{}} has no element to return; "
                "pass a tensor that is not empty along it",
                shape,
            )
            return with_size(shape, axis, 1)
        case Op.ARGSORT:
            sizing.check(
                at_most(0, sizes[0]) * at_most(sizes[0], shape[axis]),
                f"k is {{}}, but axis {axis} has {{}} elements; pass a k from 0 to that",
                sizes[0],
                shape[axis],
            )
            return with_size(shape, axis, sizes[0])
    return shape


def _reshaped(shape: Shape, wanted: Shape, sizing: Sizing) -> Shape:
    """One size may be -1, and is then what the others leave."""
    count, message = product(shape), "shape {} cannot be viewed as {}; keep the number of elements"
    found = wanted
    if wanted.count(-1) == 1:
        others = product([size for size in wanted if size != -1])
        sizing.check(
            less(0, others),
            "shape {} cannot be viewed as {}, where -1 could be any size; spell that size out",
            shape,
            wanted,
        )
        found = with_size(wanted, wanted.index(-1), floor_divide(count, others))
    for size in found:
        sizing.check(at_most(0, size), "shape {} has a negative size; only one may be -1", wanted)
    sizing.check(equal(product(found), count), message, shape, wanted)
    return found


def _expanded(shape: Shape, wanted: Shape, sizing: Sizing) -> Shape:
    message = "shape {} cannot be expanded to {}; only a size of 1 can grow"
    for size in wanted:
        sizing.check(at_most(0, size), "shape {} has a negative size; pass 0 or more", wanted)
    for have, size in zip(reversed(shape), reversed(wanted), strict=False):
        sizing.check(select(equal(have, size), 1, equal(have, 1)), message, shape, wanted)
    return wanted


def _narrowed(shape: Shape, axis: int, sizes: Shape, sizing: Sizing) -> Shape:
    start, length, step = sizes
    sizing.check(less(0, step), "a slice has the step {}; pass 1 or more, or use lang.flip", step)
    message = (
        f"axis {axis} of shape {{}} does not have {{}} element(s) from position {{}}; "
        "keep indices and sizes within the axis"
    )
    end = start + (length - 1) * step + 1
    for condition in at_most(0, start), at_most(0, length), at_most(end, shape[axis]):
        sizing.check(condition, message, shape, length, start)
    return with_size(shape, axis, length)


def _unfolded(shape: Shape, axis: int, sizes: Shape, sizing: Sizing) -> Shape:
    size, step = sizes
    sizing.check(less(0, step), "unfold has the step {}; pass 1 or more", step)
    sizing.check(
        at_most(0, size) * at_most(size, shape[axis]),
        f"a window of {{}} does not fit axis {axis} of shape {{}}; pad the tensor, or shorten it",
        size,
        shape,
    )
    return (*with_size(shape, axis, floor_divide(shape[axis] - size, step) + 1), size)


def _joined(shapes: Sequence[Shape], axis: int, sizing: Sizing) -> Shape:
    first, *others = shapes
    message = f"shapes {{}} and {{}} cannot be joined along axis {axis}; make the other sizes equal"
    for other in others:
        for a, b in zip(with_size(first, axis), with_size(other, axis), strict=True):
            sizing.check(equal(a, b), message, first, other)
    return with_size(first, axis, sum(shape[axis] for shape in shapes))


def _check_index(shape: Shape, index: Shape, axis: int, sizing: Sizing) -> None:
    message = (
        f"an index of shape {{}} does not fit shape {{}}; only along axis {axis} may it be longer"
    )
    for a, b in zip(with_size(index, axis), with_size(shape, axis), strict=True):
        sizing.check(at_most(a, b), message, index, shape)
    sizing.check(
        select(less(0, shape[axis]), 1, equal(product(index), 0)),
        f"axis {axis} of shape {{}} is empty, so every index is out of range; pass no indices",
        shape,
    )
