"""SoftMax and its relatives. A statistic of a row, such as its maximum, fills one block."""

from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import BLOCK
from tilewright.ascend.isa.instructions.base import Overlap, Rows
from tilewright.ascend.isa.instructions.routines import Operands, as_bits, require, routine
from tilewright.ascend.isa.operands import View
from tilewright.ir.dtypes import Array, float16

_PARTS = 8  # into which SoftmaxFlashV3 cuts a row
_LANES = 64  # floats in a repeat


def _statistic(view: View, rows: int, fills_block: int = True) -> Rows:
    width = BLOCK // view.dtype.itemsize if fills_block else 1
    return Rows(rows, width, width)


def _read_statistic(ub: Operands, view: View, rows: int, fills_block: int = True) -> Any:
    return ub.read(view, _statistic(view, rows, fills_block)._replace(length=1))


def _exponentials(x: Array, maxima: Array) -> tuple[Array, Array]:
    powers = np.exp(x - maxima)
    return powers, powers.sum(1, keepdims=True)


@routine("SoftMax", architectures=("910B", "310B"))
def softmax(
    ub: Operands,
    dst: View,
    src: View,
    rows: int,
    pitch: int,
    columns: int,
    sums: View | None = None,
    maxima: View | None = None,
) -> None:
    where = ub.matrix(src, rows, columns, pitch)
    x = ub.read(src, where)
    largest = x.max(1, keepdims=True)
    powers, total = _exponentials(x, largest)
    ub.write(dst, where, powers / total)
    if sums and maxima:
        ub.write(sums, _statistic(sums, rows), total)
        ub.write(maxima, _statistic(maxima, rows), largest)


@routine("LogSoftMax", overlap=Overlap.DISCOURAGED)
def log_softmax(
    ub: Operands,
    dst: View,
    src: View,
    rows: int,
    pitch: int,
    columns: int,
    sums: View,
    maxima: View,
) -> None:
    """As documented, the logarithm has the base 10."""
    where = ub.matrix(src, rows, columns, pitch)
    x = ub.read(src, where)
    largest = x.max(1, keepdims=True)
    powers, total = _exponentials(x, largest)
    ub.write(dst, where, np.log10(powers / total))
    ub.write(sums, _statistic(sums, rows), total)
    ub.write(maxima, _statistic(maxima, rows), largest)


@routine("SimpleSoftMax")
def simple_softmax(
    ub: Operands,
    dst: View,
    src: View,
    rows: int,
    pitch: int,
    columns: int,
    sums: View,
    maxima: View,
) -> None:
    where = ub.matrix(src, rows, columns, pitch)
    powers = np.exp(ub.read(src, where) - _read_statistic(ub, maxima, rows))
    ub.write(dst, where, powers / _read_statistic(ub, sums, rows))


@routine("SoftmaxGrad")
def softmax_grad(
    ub: Operands, dst: View, grad: View, src: View, rows: int, pitch: int, columns: int, front: int
) -> None:
    """With `front`, it stops at each row's sum of products."""
    where = ub.matrix(src, rows, columns, pitch)
    dy, y = ub.read(grad, where), ub.read(src, where)
    total = (dy * y).sum(1, keepdims=True)
    if front:
        ub.write(dst, _statistic(dst, rows), total)
    else:
        ub.write(dst, where, (dy - total) * y)


@routine("AdjustSoftMaxRes", overlap=Overlap.ANY)
def adjust_softmax(
    ub: Operands,
    dst: View,
    maxima: View,
    rows: int,
    pitch: int,
    columns: int,
    fills_block: int,
    bits: float,
    value: float,
) -> bool:
    """Sets the rows whose maximum has these bits to `value`, and says whether there was any."""
    ub.matrix(dst, rows, columns, pitch)
    found = _read_statistic(ub, as_bits(maxima), rows, fills_block) == bits
    ub.write(dst, np.flatnonzero(found)[:, None] * pitch + np.arange(columns), value)
    return bool(found.any())


@routine("SoftmaxFlashV2")
def softmax_flash_v2(
    ub: Operands,
    dst: View,
    src: View,
    rows: int,
    pitch: int,
    columns: int,
    fills_block: int,
    sums: View,
    maxima: View,
    rescale: View | None = None,
    old_sums: View | None = None,
    old_maxima: View | None = None,
    own_maxima: View | None = None,
) -> None:
    """One step of the online softmax. With old statistics, it takes them in."""
    where = ub.matrix(src, rows, columns, pitch)
    x = ub.read(src, where)
    largest = own = x.max(1, keepdims=True)
    columns_out: list[tuple[View | None, Array]] = [(own_maxima, own)]
    carried = 0
    if old_sums and old_maxima:
        before = _read_statistic(ub, old_maxima, rows, fills_block)
        largest = np.maximum(own, before)
        factor = np.exp(before - largest)
        carried = factor * _read_statistic(ub, old_sums, rows, fills_block)
        columns_out.append((rescale, factor))
    powers, total = _exponentials(x, largest)
    ub.write(dst, where, powers)
    for view, column in [(sums, carried + total), (maxima, largest), *columns_out]:
        if view:
            ub.write(view, _statistic(view, rows, fills_block), column)


@routine("SoftmaxFlashV3", (float16,))
def softmax_flash_v3(
    ub: Operands,
    dst: View,
    src: View,
    rows: int,
    columns: int,
    alpha: float,
    steps: int,
    means: View,
    sums: View,
    maxima: View,
    rescale: View | None = None,
    old_means: View | None = None,
    old_sums: View | None = None,
    old_maxima: View | None = None,
) -> None:
    """The online softmax of rows from which `alpha` times the mean of each part was subtracted."""
    head = _PARTS * _LANES
    problem = f"the matrix is {rows} by {columns}"
    fix = f"pass a multiple of 8 rows, of a multiple of {_LANES} and at least {head} elements"
    require(rows % 8 == 0 and columns % _LANES == 0 and columns >= head, problem, fix)
    where, weight = Rows(rows, columns, columns), float(alpha) / (1 - float(alpha))
    x = ub.read(src, where)
    # As documented, a part takes 64 elements of the head, and then 8 of every 64.
    part_sums = x[:, :head].reshape(rows, _PARTS, -1).sum(2)
    part_sums += x[:, head:].reshape(rows, (columns - head) // _LANES, _PARTS, 8).sum((1, 3))
    mean = own_mean = x.mean(1, keepdims=True)
    length = columns // _PARTS
    x = x - ((own_mean - part_sums / length) * weight).repeat(length, 1)
    largest, carried, factor = x.max(1, keepdims=True), 0, None
    if old_means and old_sums and old_maxima:
        old_mean = _read_statistic(ub, old_means, rows)
        mean = (own_mean + old_mean * (steps - 1)) / steps
        x = x + (own_mean - mean) * weight
        before = _read_statistic(ub, old_maxima, rows) + (old_mean - mean) * weight
        largest = np.maximum(x.max(1, keepdims=True), before)
        factor = np.exp(before - largest)
        carried = factor * _read_statistic(ub, old_sums, rows)
    powers, total = _exponentials(x, largest)
    ub.write(dst, where, powers)
    for view, column in (
        (means, mean),
        (sums, carried + total),
        (maxima, largest),
        (rescale, factor),
    ):
        if view:
            ub.write(view, _statistic(view, rows), column)
