"""A case that is ready to run. Its tensors are drawn on demand, the same ones each time."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator

from tilewright.files.cases.judging import Output
from tilewright.files.cases.model import Input, TensorSpec, Unusable, flatten
from tilewright.files.cases.values import draw_tensor
from tilewright.ir import dtypes
from tilewright.ir.dtypes import Array, DType
from tilewright.ir.shapes import broadcast
from tilewright.verify.subject import Tensors, for_each, members

_BYTES_PER_ELEMENT = 128  # of a result, while it is being judged


@dataclass(frozen=True, eq=False)
class Given:
    """Values that exist already."""

    array: Array

    def draw(self, rng: Generator, count: int, dtype: DType) -> Array:
        return self.array.astype(dtype, copy=False)


@dataclass(frozen=True)
class Case:
    name: str
    operator: str
    inputs: Sequence[Input] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)
    seed: tuple[int, ...] = (0,)
    thresholds: tuple[float, float] | None = None  # for msopst's rule
    stated: Mapping[DType, float] = field(default_factory=dict)  # thresholds for MERE
    outputs: Sequence[Output] = ()  # what its task says about comparing each
    notes: Mapping[str, str] = field(default_factory=dict)
    skip: str = ""  # why it cannot run
    formulas_only: bool = False  # no kernel is expected to take it, so none is asked
    generated: bool = False

    @staticmethod
    def given(operator: str, tensors: Tensors, attributes: Mapping[str, Any]) -> Case:
        inputs = for_each(lambda a: TensorSpec(a.shape, dtypes.native(a.dtype), Given(a)), tensors)
        return Case("the given inputs", operator, inputs, attributes)

    @property
    def shapes(self) -> list[Any]:
        return for_each(lambda spec: spec.shape, self.inputs)

    @property
    def dtype(self) -> str:
        """Of the result, as a rule."""
        specs = flatten(self.inputs)
        types = [dtypes.TensorType(spec.dtype, len(spec.shape)) for spec in specs]
        return dtypes.promote(types).name if specs else ""

    @property
    def elements(self) -> int:
        """Of the inputs once they are broadcast."""
        given = (each for each in self.inputs if each is not None)
        groups = zip(*([m.shape for m in members(each)] for each in given), strict=False)
        spans = ([broadcast(shapes) or (), *shapes] for shapes in groups)
        return sum(max(math.prod(n or 1 for n in shape) for shape in span) for span in spans)

    def tensors(self) -> Tensors:
        needed = self.elements * _BYTES_PER_ELEMENT
        if needed > os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"):
            raise Unusable(
                f"judging it takes about {needed >> 30:,} GiB, more memory than there is"
            )
        rng = np.random.default_rng(self.seed)
        return for_each(lambda s: draw_tensor(s.values, rng, s.shape, s.dtype), self.inputs)

    def stand_ins(self) -> Tensors:
        """With the shapes and dtypes of the tensors, but no memory."""
        return for_each(lambda s: np.broadcast_to(np.zeros((), s.dtype), s.shape), self.inputs)
