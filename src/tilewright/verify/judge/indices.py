"""Results that a task does not compare element by element, because equal values may swap places.

Such a result's answer is replaced by one that agrees with it wherever it is acceptable, so that it
is then judged, and its mismatches are placed, like any other.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tilewright.files.cases.judging import IndexGather, Output
from tilewright.files.cases.model import Unusable
from tilewright.files.cases.vendor_names import attribute_key
from tilewright.ir.dtypes import Array
from tilewright.verify.judge.references import Answer, in_a_row
from tilewright.verify.judge.verdict import Expected
from tilewright.verify.subject import Results, Tensors


def relaxed(
    outputs: Sequence[Output],
    answers: Sequence[Answer],
    results: Results,
    tensors: Tensors,
    attributes: Mapping[str, Any],
) -> list[Answer]:
    """The results have the answers' shapes."""
    found = list(answers)
    for at, (output, answer, arrays) in enumerate(zip(outputs, answers, results, strict=False)):
        if output.compare and output.gather is None:
            continue
        expected, own = answer.expected.values, in_a_row(arrays)
        if output.gather is not None:
            right = _points_right(output.gather, arrays[0], results, tensors, attributes).ravel()
            # Where it points wrongly, the reference's index is shown, unless that is the same one.
            shown = np.where(expected == own, ~own, expected)
            own = np.where(right, expected if output.compare else own, shown)
        found[at] = answer._replace(expected=Expected(own))
    return found


def _points_right(
    gather: IndexGather,
    index: Array,
    results: Results,
    tensors: Tensors,
    attributes: Mapping[str, Any],
) -> Array:
    """For each index, whether the input has the value there that it should."""
    dim = {attribute_key(name): v for name, v in attributes.items()}.get(attribute_key(gather.dim))
    source = tensors[gather.input] if gather.input < len(tensors) else None
    is_complete = gather.values is None or gather.values < len(results)
    if not (isinstance(dim, int) and isinstance(source, np.ndarray) and is_complete):
        raise Unusable("the index_gather of proto.yaml does not fit this operator's arguments")
    source = np.atleast_1d(source)
    if gather.values is None:
        with np.errstate(invalid="ignore"):
            wanted = (np.max if gather.reduce == "amax" else np.min)(source, dim, keepdims=True)
    else:
        wanted = np.atleast_1d(results[gather.values][0])
    if index.dtype.kind not in "iu" or wanted.size != index.size:
        raise Unusable("the index_gather of proto.yaml is for a result that holds no such indices")
    index = index.reshape(wanted.shape)
    inside = (index >= 0) & (index < source.shape[dim])
    picked = np.take_along_axis(source, np.where(inside, index, 0), dim)
    return np.asarray(inside & ((picked == wanted) | ((picked != picked) & (wanted != wanted))))
