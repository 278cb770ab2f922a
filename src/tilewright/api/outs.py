"""Copying finished results into the arrays that were given as `out`."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.array_utils import byte_bounds

from tilewright.errors import ArgumentValueError
from tilewright.ir.dtypes import Array

_SHARING_EFFORT = 1000  # an exact answer can take exponential time


def fill(outs: Sequence[tuple[str, Array]], results: Sequence[Array]) -> None:
    """`outs` come with their names. Nothing is written if one would overwrite its neighbour."""
    writes = [(*out, result) for out, result in zip(outs, results, strict=True) if result.size]
    writes.sort(key=lambda write: byte_bounds(write[1]))
    for (name, out, result), (other_name, other, other_result) in pairwise(writes):
        if _share_memory(out, other) and not (
            out.__array_interface__ == other.__array_interface__  # as when a list repeats a tensor
            and result.tobytes() == other_result.tobytes()
        ):
            raise ArgumentValueError(
                f"{name} and {other_name} share memory, so a result would be lost; "
                "pass separate memory for each"
            )
    for _, out, result in writes:
        out[...] = result


def _share_memory(first: Array, second: Array) -> bool:
    try:
        return np.shares_memory(first, second, max_work=_SHARING_EFFORT)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return False
