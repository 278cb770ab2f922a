"""A case as a file states it, whatever the format, before it meets an operator."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from tilewright.files.cases.limits import MAX_ELEMENTS, MAX_TENSORS
from tilewright.files.cases.values import Values
from tilewright.ir.dtypes import DType
from tilewright.ir.shapes import Shape


class Malformed(Exception):
    """A record is wrong or ambiguous. Whoever catches this adds the file and the row."""


class Unusable(Exception):
    """A record is well formed, but cannot be run. It is counted as skipped."""


class Misfit(Exception):
    """A record is well formed, but is no call of its operator. That is an error in the file."""


class TensorSpec(NamedTuple):
    shape: Shape
    dtype: DType
    values: Values


Input: TypeAlias = TensorSpec | list[TensorSpec] | None  # None: an optional one, left out
DEFAULT: Any = ...  # holds the position of an attribute that keeps its default


@dataclass(frozen=True)
class StatedCase:
    inputs: Sequence[Input]
    attributes: Mapping[str, Any] = field(default_factory=dict)  # a random one is a TensorSpec
    by_position: bool = False  # the attributes come in call order, and their names may vary
    thresholds: tuple[float, float] | None = None  # msopst's
    notes: Mapping[str, str] = field(default_factory=dict)  # shown, never acted on
    is_task: bool = False  # cann-bench's, so a proto.yaml beside it may state thresholds
    may_have_optional_inputs: bool = True  # which an operator of ours may do without
    left_out: Sequence[int] = ()  # the positions of the inputs that are null, and not in `inputs`

    def __post_init__(self) -> None:
        check_size([tensor.shape for tensor in flatten(self.inputs)])


def flatten(inputs: Sequence[Any]) -> list[Any]:
    """The tensors of these inputs, without those that are left out."""
    groups = (each if isinstance(each, list) else [each] for each in inputs)
    return [member for group in groups for member in group if member is not None]


def check_size(shapes: Sequence[Sequence[int]]) -> None:
    if len(shapes) > MAX_TENSORS:
        raise Malformed(f"it has {len(shapes):,} tensors, above the limit of {MAX_TENSORS:,}")
    # An empty tensor counts by its other axes, since reducing it can give that many results.
    elements = sum(math.prod(max(size, 1) for size in shape) for shape in shapes)
    if elements > MAX_ELEMENTS:
        raise Malformed(
            f"its inputs span {elements:,} elements, above the limit of {MAX_ELEMENTS:,}; "
            "use smaller shapes"
        )
