"""What views, indexing, scans and sorts mean, in NumPy.

Each takes its node's `Move`, then its tensors, then its sizes. As in PyTorch, NaN sorts above
everything, but wins both an argmax and an argmin; and -0 equals 0.
"""

from typing import Any, NamedTuple

import numpy as np

from tilewright.errors import IndexRangeError
from tilewright.ir.dtypes import Array


class Move(NamedTuple):
    """The value of a movement node."""

    rank: int  # of its first tensor
    axis: int = 0  # never negative
    option: Any = None  # what the row's comment in the op table says


COMBINERS = {"sum": np.add, "prod": np.multiply, "amax": np.maximum, "amin": np.minimum}


def narrow(move: Move, x: Array, start: int, length: int, step: int) -> Array:
    return x[(slice(None),) * move.axis + (slice(start, start + length * step, step),)]


def unfold(move: Move, x: Array, size: int, step: int) -> Array:
    windows = np.lib.stride_tricks.sliding_window_view(x, size, move.axis)
    return windows[(slice(None),) * move.axis + (slice(None, None, step),)]


def check_range(index: Array, size: int, name: str = "an index") -> None:
    if not index.size or (index.min() >= 0 and index.max() < size):
        return
    first = np.argmax((index < 0) | (index >= size))
    position = [int(each) for each in np.unravel_index(first, index.shape)]
    raise IndexRangeError(
        f"{name} has the value {index[tuple(position)]} at position {position}, but the axis that "
        f"it indexes has {size} elements; pass indices from 0 to {size - 1}"
    )


def _positions(move: Move, x: Array, index: Array) -> tuple[Any, ...]:
    check_range(index, x.shape[move.axis])
    grid = np.indices(index.shape, sparse=True)
    return (*grid[: move.axis], index, *grid[move.axis + 1 :])


def gather(move: Move, x: Array, index: Array) -> Any:
    return x[_positions(move, x, index)]


def scatter(move: Move, x: Array, source: Array, index: Array) -> Array:
    """Of several elements that replace the same one, the last along the axis stays."""
    result, positions = np.array(x), _positions(move, x, index)
    if move.option is None:
        # NumPy may take a broadcast index in any order.
        flat = tuple(each.ravel() for each in np.broadcast_arrays(*positions))
        result[flat] = source.ravel()
    else:
        COMBINERS[move.option].at(result, positions, source)
    return result


def running_index(extreme: np.ufunc, move: Move, x: Array) -> Any:
    """Where the running maximum or minimum stands: at the last of equals, or the last NaN."""
    positions: Array = np.indices(x.shape, np.int64, sparse=True)[move.axis]
    is_best = (x == extreme.accumulate(x, move.axis)) | (x != x)
    return np.maximum.accumulate(np.where(is_best, positions, 0), move.axis)


def argsort(move: Move, x: Array, count: int) -> Array:
    """Stable in both directions."""
    if not move.option:
        order = np.argsort(x, move.axis, kind="stable")
    else:
        backwards = np.argsort(np.flip(x, move.axis), move.axis, kind="stable")
        order = x.shape[move.axis] - 1 - np.flip(backwards, move.axis)
    return narrow(move, order, 0, count, 1)
