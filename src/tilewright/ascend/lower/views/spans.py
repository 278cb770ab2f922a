"""How a matrix with any strides is brought into UB, for Gather to pick its elements from.

Each line is loaded from its lowest element to its highest, with whatever lies between. Lines that
touch or overlap make a single run. Host code sizes UB by the same arithmetic as the kernel's.
"""

from __future__ import annotations

from typing import NamedTuple

from tilewright import kernel as k
from tilewright.ascend.lower.constants import BLOCK_BYTES


def magnitude(x: k.Scalar) -> k.Scalar:
    return k.max(x, -x)


class Matrix(NamedTuple):
    """Strides count elements in GM, and may be 0 or negative."""

    lines: k.Scalar
    lineStride: k.Scalar
    count: k.Scalar  # type: ignore[assignment]
    step: k.Scalar


class Spans(NamedTuple):
    """In elements. A smaller matrix with the same strides never takes more of UB."""

    lines: k.Scalar  # that differ
    span: k.Scalar  # of one line
    apart: k.Scalar  # from line to line in GM
    pitch: k.Scalar  # and in UB
    length: k.Scalar  # in UB

    @staticmethod
    def of(matrix: Matrix, element_bytes: k.Number) -> Spans:
        lines = k.let("lineNum", k.choose(matrix.lineStride == 0, 1, matrix.lines))
        span = k.let("span", (matrix.count - 1) * magnitude(matrix.step) + 1)
        apart = k.let("apart", magnitude(matrix.lineStride))
        pitch = k.let("linePitch", k.min(apart, k.align_up(span, BLOCK_BYTES // element_bytes)))
        return Spans(lines, span, apart, pitch, k.let("length", (lines - 1) * pitch + span))

    @property
    def is_one_run(self) -> k.Scalar:
        return (self.pitch == self.apart) | (self.lines == 1)

    def loaded_bytes(self, element_bytes: k.Number) -> k.Scalar:
        return k.align_up(self.length * element_bytes, BLOCK_BYTES)

    def room(self, element_bytes: k.Number) -> k.Scalar:
        """Gather takes no bytes, so those are followed by their copy as float16."""
        return self.loaded_bytes(element_bytes) * k.choose(element_bytes == 1, 3, 1)
