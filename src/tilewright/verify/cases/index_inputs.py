"""Which of a formula's inputs hold indices, and how large those may be."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from tilewright.ir import dtypes
from tilewright.ir.attributes import Value
from tilewright.ir.dtypes import Array, DType
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import INDEX_RESULTS, Op, walk
from tilewright.ir.shapes import Shape, infer_shapes
from tilewright.ir.sizing import Sizing

_SHARE_OF_ENDS = 0.02


@dataclass(frozen=True)
class Indices:
    """From 0 to `limit`, exclusive. Both ends come often, and so do repeats."""

    limit: int

    def draw(self, rng: Generator, count: int, dtype: DType) -> Array:
        last = max(min(self.limit - 1, dtypes.limits(dtype)[1]), 0)
        found = rng.integers(0, last, count, endpoint=True)
        return np.where(rng.random(count) < _SHARE_OF_ENDS, rng.choice([0, last], count), found)


def index_limits(
    graph: Graph, values: Mapping[str, Value], shapes: Mapping[str, Shape]
) -> dict[str, int]:
    """For each input that an index is made of, the length of the shortest axis that it indexes."""
    if not graph.reads_indices:
        return {}
    found = infer_shapes(graph.specialise(values), shapes, sizing=Sizing(values))
    limits: dict[str, int] = {}
    for user in (node for node in found if node.op in (Op.GATHER, Op.SCATTER)):
        length = found[user.args[0]][user.value.axis]
        for node in walk([user.args[-1]], lambda each: each.uniform or each.op in INDEX_RESULTS):
            if node.op is Op.INPUT:
                limits[node.value] = min(length, limits.get(node.value, length))
    return limits
