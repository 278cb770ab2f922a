"""How a matrix with any strides is brought into UB, for Gather to pick its elements from.

Each line is loaded from its lowest element to its highest, with whatever lies between. Lines that
touch or overlap make a single run. Host code sizes UB by the same arithmetic as the kernel's.
A tile whose columns hold two extents is loaded as several such matrices, its *planes*.
"""

from __future__ import annotations

from typing import NamedTuple

from tilewright import kernel as k
from tilewright.ascend.lower.constants import BLOCK_BYTES
from tilewright.ascend.lower.views import table
from tilewright.ascend.lower.views.table import Entry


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

    def padded(self, element_bytes: k.Number) -> k.Scalar:
        """Its length up to the next block, where another plane may start."""
        return k.align_up(self.length, BLOCK_BYTES // element_bytes)

    def room(self, element_bytes: k.Number) -> k.Scalar:
        """In bytes. Gather takes no 8-bit elements, so those are followed by a copy as float16."""
        return self.padded(element_bytes) * k.choose(element_bytes == 1, 3, element_bytes)


class Axis(NamedTuple):
    length: k.Scalar
    stride: k.Scalar


class Box(NamedTuple):
    """A tile in one window. If a row's elements are evenly spaced, `inner` has length 1."""

    rows: Axis
    columns: Axis
    inner: Axis

    @staticmethod
    def of(entry: Entry, rows: Axis, columns: Axis, inner_length: k.Scalar) -> Box:
        """`columns` is as the extent COLUMNS has them, each with `inner_length` elements."""
        is_uneven = entry[table.IS_UNEVEN] != 0
        count = k.let("columnNum", columns.length * k.choose(is_uneven, 1, inner_length))
        stride = k.let("columnStride", k.choose(is_uneven, columns.stride, entry[table.STEP]))
        inner = k.let("innerNum", k.choose(is_uneven, inner_length, 1))
        return Box(rows, Axis(count, stride), Axis(inner, entry.stride(table.INNER)))

    def arranged(self, mode: k.Number) -> tuple[Axis, Matrix]:
        """Its planes, and the matrix that each of them is, for a mode other than DIRECT."""

        def axis(names: str, *by_mode: Axis) -> Axis:
            parts = zip(names.split(), *by_mode, strict=True)
            return Axis(*(k.let(name, for_mode(mode, *options)) for name, *options in parts))

        rows, columns, inner = self
        planes = axis("planes planeStride", inner, inner, rows)
        lines = axis("lines lineStride", rows, columns, columns)
        return planes, Matrix(*lines, *axis("count spanStep", columns, rows, inner))


def for_mode(mode: k.Number, *options: k.Number) -> k.Scalar:
    """The option for ALONG_COLUMNS, ALONG_ROWS or ALONG_INNER. TRANSPOSED takes the second."""
    columns, rows, inner = options
    others = k.choose(mode == table.ALONG_INNER, inner, rows)
    return k.choose(mode == table.ALONG_COLUMNS, columns, others)


def distinct(planes: Axis) -> k.Scalar:
    return k.let("planeNum", k.choose(planes.stride == 0, 1, planes.length))
