"""The strides that results will have, for torch.compile, which must know them before the run.

The scheduler chooses them, but it takes no symbolic sizes. So it is asked about small stand-in
tensors, whose sizes are equal where the real ones are, and whose axes lie in the same order.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from torch import Tensor

from tilewright.ir.nodes import Node
from tilewright.ir.shapes import Shape
from tilewright.schedule.layout import Strides, View, axis_order, dense
from tilewright.schedule.loops import nest
from tilewright.schedule.stages import cut

_BYTE = np.dtype(np.uint8)  # with this dtype, strides in bytes are strides in elements


def contiguous(shapes: Sequence[Shape]) -> list[Strides]:
    return [dense(_BYTE, shape).strides for shape in shapes]


def as_scheduled(
    roots: Sequence[Node], inputs: Sequence[Tensor], shapes: Sequence[Shape]
) -> list[Strides]:
    """For the results of `roots`, which have these `shapes`."""
    views = dict(enumerate(_stand_ins(inputs)))
    results = range(len(inputs), len(inputs) + len(roots))
    for stage in cut(roots, [view.shape for view in views.values()]):
        nest(stage, views)
    orders = (axis_order(views[index].shape, [views[index].strides]) for index in results)
    return [dense(_BYTE, shape, order).strides for shape, order in zip(shapes, orders, strict=True)]


def _stand_ins(inputs: Sequence[Tensor]) -> list[View]:
    """Each distinct size becomes a small number, and each stride its rank among the tensor's."""
    # PyTorch prints sizes that it knows to be equal alike. Asking it would add a guard.
    numbered = {"0": 0, "1": 1}

    def small(size: Any) -> int:
        return numbered.setdefault(str(size), len(numbered))

    # Whether two inputs have one shape can decide whether their results share a loop.
    for first, second in combinations({str(t.shape): t.shape for t in inputs}.values(), 2):
        bool(first == second)  # a guard, which also merges the symbols that are equal

    views = []
    for tensor in inputs:
        shape = tuple(map(small, tensor.shape))
        steps = [step if size > 1 else 0 for size, step in zip(shape, tensor.stride(), strict=True)]
        ranks = tuple(sum(bool(other < step) for other in [0, *steps]) for step in steps)
        views.append(View(_BYTE, shape, ranks))
    return views
