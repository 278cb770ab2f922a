"""The arithmetic of one vector call, bound to its places in UB so that it can be done again."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from tilewright.ascend.sim.buffers import Buffer
from tilewright.ascend.sim.regions import LocalRegion
from tilewright.ir.dtypes import Array

Computation: TypeAlias = Callable[[], object]
Source: TypeAlias = tuple[Buffer, LocalRegion, Any]  # and the elements that were read there
# The operands that are scattered over UB, by position. All other arrays are views of UB.
Gathered: TypeAlias = Sequence[tuple[int, LocalRegion]]


def gathered_operands(sources: Sequence[Source], operands: Sequence[Any]) -> Gathered:
    return [
        (position, region)
        for _, region, values in sources
        if region.elements is None
        for position, operand in enumerate(operands)
        if operand is values
    ]


def computation(
    function: Callable[..., Any],
    operands: Sequence[Any],
    gathered: Gathered,
    place: LocalRegion,
    ub: Array,
) -> Computation:
    """Writes `function(*operands)` to `place`."""
    result, is_ufunc = place.elements, isinstance(function, np.ufunc)
    if is_ufunc and result is not None and not gathered:
        # A ufunc is quicker with an array of rank 0 than with a scalar.
        return partial(function, *map(np.asarray, operands), out=result)
    current = list(operands)

    def compute() -> None:
        for position, region in gathered:
            current[position] = region.get(ub)
        if result is None:
            place.set(ub, function(*current))
        else:
            result[...] = function(*current)

    return compute
