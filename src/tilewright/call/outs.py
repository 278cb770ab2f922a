"""Copying finished results into the arrays given as `out`, unless one would overwrite another."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.lib.array_utils import byte_bounds

from tilewright.errors import ArgumentValueError
from tilewright.ir.dtypes import Array

_SHARING_EFFORT = 1000  # NumPy's exact answer can take exponential time

Named = tuple[str, Array]


def fill(outs: Sequence[Named], results: Sequence[Array]) -> None:
    """Nothing is written if any result would be lost."""
    for name, out in outs:
        check_elements_apart(name, out.shape, out.strides, out.itemsize)
    check_apart(outs, lambda i, j: results[i].tobytes() == results[j].tobytes())
    for (_, out), result in zip(outs, results, strict=True):
        if result.size:
            out[...] = result


def check_elements_apart(
    name: str, shape: Sequence[int], strides: Sequence[int], itemsize: int
) -> None:
    """Refuse an `out` whose elements may share memory, such as a broadcast one.

    From the smallest stride up, each axis must step past all that the axes before it reach.
    """
    if 0 in shape:
        return
    steps = sorted((abs(stride), n) for n, stride in zip(shape, strides, strict=True) if n > 1)
    reach = itemsize
    for stride, extent in steps:
        if stride < reach:
            raise ArgumentValueError(
                f"{name} has strides {strides}, so its elements may share memory; pass a copy"
            )
        reach += stride * (extent - 1)


def check_apart(outs: Sequence[Named], same_result: Callable[[int, int], bool]) -> None:
    """Refuse any two outs that share memory. Only addresses are looked at, never values.

    One view may come twice, as when a list repeats a tensor, if `same_result` holds for the two.
    """
    # A sweep in the order of addresses, so that a long list is not compared pair by pair.
    spans = sorted((*byte_bounds(out), index) for index, (_, out) in enumerate(outs) if out.size)
    reaching: list[tuple[int, int]] = []  # (end, index) of the earlier outs that reach this far
    for start, end, index in spans:
        reaching = [span for span in reaching if span[0] > start]
        out = outs[index][1]
        met = next((other for _, other in reaching if _share_memory(outs[other][1], out)), None)
        if met is None:
            reaching.append((end, index))
        elif not (_place(outs[met][1]) == _place(out) and same_result(met, index)):
            first, second = (outs[each][0] for each in sorted((met, index)))
            raise ArgumentValueError(
                f"{first} and {second} share memory, so a result would be lost; "
                "pass separate memory for each"
            )


def _place(array: Array) -> tuple[object, ...]:
    return array.ctypes.data, array.dtype, array.shape, array.strides


def _share_memory(first: Array, second: Array) -> bool:
    try:
        return np.shares_memory(first, second, max_work=_SHARING_EFFORT)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        # Count, for each element of `second`, the elements of `first` that start near enough.
        ours, theirs = np.sort(_addresses(first)), _addresses(second)
        before = np.searchsorted(ours, theirs - first.itemsize, side="right")
        return bool((np.searchsorted(ours, theirs + second.itemsize) > before).any())


def _addresses(array: Array) -> Array:
    addresses = np.array([array.ctypes.data])
    for extent, stride in zip(array.shape, array.strides, strict=True):
        addresses = np.add.outer(addresses, np.arange(extent) * stride).ravel()
    return addresses
