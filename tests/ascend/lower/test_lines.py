"""Scans, sorts and scatters on the simulated AI Core, held to NumPy and PyTorch."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import tilewright as tw
from tests.ascend.lower.test_views import SMALL, _slow, numbers, simulated
from tilewright import lang
from tilewright.api.core_calls import CoreCall
from tilewright.ascend.sim.findings import Report
from tilewright.errors import IndexRangeError
from tilewright.ir import dtypes

_DTYPES = ["float32", "float16", "bfloat16", "bool", "int8", "uint8", "int16", "int32", "int64"]
# Lengths and numbers of lines: longer than a tile, many and short, single, and empty.
_LINES = [(1500, 1), (5, 100), (70, 9), (1, 3), (33, 1), (0, 40), (4, 0)]


def cases(*quick):
    """Of a dtype, a chip and an axis. All but the `quick` ones are slow."""
    chips = {"small": SMALL, "310B": "310B", "950": "950"}
    every = [(dtype, "small", dim) for dtype in _DTYPES for dim in (0, 1)]
    every += [(d, chip, 1) for d in ("float32", "int8", "int64") for chip in ("310B", "950")]
    marks = {case: () if case in quick else pytest.mark.slow for case in every}
    return pytest.mark.parametrize(
        ("dtype", "chip", "dim"),
        [
            pytest.param(d, chips[c], a, marks=marks[d, c, a], id=f"{d}-{c}-{a}")
            for d, c, a in every
        ],
    )


def awkward(shape, dtype, nans=True):
    """With many ties, and the ends of the dtype's range."""
    x, rng = numbers(shape, dtype), np.random.default_rng(2)
    if not x.size or dtype == "bool":
        return x
    if dtypes.is_float(x.dtype):
        special = [0.0, -0.0, np.inf, -np.inf, 1e-45, -1e-45, *[np.nan, -np.nan] * nans]
    else:
        special = [*dtypes.limits(x.dtype), 0, 1, x.flat[0]]
    chosen = rng.random(shape) < 0.1
    x[chosen] = rng.choice(np.array(special, x.dtype), chosen.sum())
    return x


def assert_same(found, expected):
    """Zeros keep their sign."""
    assert found.dtype == expected.dtype
    if dtypes.is_float(found.dtype):
        found, expected = found.astype(np.float64), expected.astype(np.float64)
        assert (np.signbit(found) == np.signbit(expected))[expected == 0].all()
    np.testing.assert_array_equal(found, expected, strict=True)


def ranks(x):
    """Floats that are ordered as the elements are, for PyTorch, which lacks some dtypes."""
    if dtypes.is_float(x.dtype):
        return torch.from_numpy(x.astype(np.float64))
    return torch.from_numpy(np.unique(x, return_inverse=True)[1].reshape(x.shape)).double()


@tw.operator
def scans(x, *, dim):
    return *lang.cummax(x, dim), *lang.cummin(x, dim)


@tw.operator
def cumsum(x, *, dim):
    return lang.cumsum(x, dim)


@cases(("float16", "small", 1))
def test_scans(dtype, chip, dim):
    for lines in _LINES:
        x = awkward(lines[::-1] if dim else lines, dtype, nans=lines[0] < 100)
        found = simulated(scans, x, dim=dim, chip=chip).output
        for at, scan in (0, torch.cummax), (2, torch.cummin):
            indices = scan(ranks(x), dim).indices.numpy()
            assert_same(found[at + 1], indices)
            assert_same(found[at], np.take_along_axis(x, indices, dim))
        x = numbers(x.shape, dtype)
        total = simulated(cumsum, x, dim=dim, chip=chip).output
        wide = np.float64 if dtypes.is_float(x.dtype) else np.int64
        np.testing.assert_array_equal(total, x.astype(wide).cumsum(dim).astype(total.dtype))


def test_a_few_long_lines_are_scanned_without_transposes():
    x = numbers((2, 9001), "float32")
    run = simulated(cumsum, x, dim=1, chip=replace(SMALL, vector_cores=8))
    np.testing.assert_array_equal(run.output, x.cumsum(1), strict=True)
    assert run.tiling.workspace_bytes < x.nbytes
    found = simulated(cumsum, x[0], dim=0, chip=replace(SMALL, vector_cores=1)).output
    np.testing.assert_array_equal(found, x[0].cumsum(), strict=True)


@tw.operator
def topk(x, *, k, dim, largest):
    return lang.topk(x, k, dim, largest)


@cases(("float32", "small", 1), ("int64", "310B", 1))
def test_sorts(dtype, chip, dim):
    for lines in _LINES:
        x = awkward(lines[::-1] if dim else lines, dtype)
        for count, largest in (lines[0], False), (min(lines[0], 3), False), (lines[0] // 2, True):
            order = torch.sort(ranks(x), dim=dim, descending=largest, stable=True).indices
            order = order.narrow(dim, 0, count).numpy()
            run = simulated(topk, x, k=count, dim=dim, largest=largest, chip=chip)
            assert_same(run.output[1], order)
            assert_same(run.output[0], np.take_along_axis(x, order, dim))


@tw.operator
def scatter(x, index, source, *, dim, how=None):
    if how is None:
        return lang.scatter(x, dim, index, source)
    return lang.scatter_reduce(x, dim, index, source, how)


@tw.operator
def index_add(x, index, source, *, dim):
    return lang.index_add(x, dim, index, source)


_COMBINE = {"sum": np.add, "prod": np.multiply, "amax": np.maximum, "amin": np.minimum}


def scattered(x, index, source, dim, how):
    """One update after the other."""
    result = x.astype(np.float64) if dtypes.is_float(x.dtype) else x.copy()
    lines, source = np.moveaxis(result, dim, 0), np.moveaxis(source.astype(result.dtype), dim, 0)
    for positions, terms in zip(np.moveaxis(index, dim, 0), source, strict=True):
        at = positions, *np.indices(positions.shape)
        lines[at] = _COMBINE[how](lines[at], terms) if how else terms
    return result.astype(x.dtype)


@pytest.mark.parametrize(
    "how", [None, "sum", *(pytest.param(how, marks=pytest.mark.slow) for how in list(_COMBINE)[1:])]
)
@cases(("float32", "small", 0))
def test_scatters(dtype, chip, dim, how):
    rng = np.random.default_rng(1)
    for (updates, lines), length in zip(_LINES, [7, 40, 900, 1, 40, 5, 2], strict=True):
        shape, index_shape = (
            e[:: -1 if dim else 1]
            for e in [(length, lines + updates % 2 * (lines < 100)), (updates, lines)]
        )
        x, source = numbers(shape, dtype), numbers(index_shape, dtype, seed=3)
        if how == "prod" and dtypes.is_float(x.dtype):
            source = np.where(source < 0, -1, 1).astype(x.dtype)
        elif how != "sum":
            source = awkward(index_shape, dtype)
        index = rng.integers(0, length, index_shape, np.int64 if dim else np.int32)
        found = simulated(scatter, x, index, source, dim=dim, how=how, chip=chip).output
        with np.errstate(all="ignore"):
            expected = scattered(x, index, source, dim, how)
        assert found.dtype == x.dtype
        np.testing.assert_array_equal(*ranks(np.stack([found, expected])))


@pytest.mark.parametrize(
    ("dtype", "chip"),
    [("float32", "310B"), *_slow(("float16", "950"), ("int32", "950"), ("int64", "310B"))],
)
def test_a_short_scatter_with_long_rows(dtype, chip):
    x, source = numbers((3, 40_000), dtype), numbers((4, 40_000), dtype, seed=3)
    index = np.random.default_rng(1).integers(0, 3, source.shape)
    found = simulated(scatter, x, index, source, dim=0, how="amin", chip=chip).output
    np.minimum.at(x, (index, np.arange(40_000)), source)
    np.testing.assert_array_equal(found, x, strict=True)


@pytest.mark.parametrize(
    ("dtype", "chip", "shape", "updates", "dim"),
    [
        ("float16", SMALL, (5, 3000), 9, 0),
        ("float32", "310B", (2, 7, 3), 200, 1),
        ("int32", SMALL, (7,), 5000, 0),  # cores share the updates
        ("float32", SMALL, (40000,), 2100, 0),  # a copy for each
    ],
)
def test_index_add(dtype, chip, shape, updates, dim):
    x, source = numbers(shape, dtype), numbers((*shape[:dim], updates, *shape[dim + 1 :]), dtype, 1)
    index = np.random.default_rng(1).integers(0, shape[dim], updates)
    expected = torch.index_add(torch.from_numpy(x), dim, *map(torch.from_numpy, (index, source)))
    found = simulated(index_add, x, index, source, dim=dim, chip=chip).output
    np.testing.assert_array_equal(found, expected.numpy(), strict=True)


@pytest.mark.parametrize("bad", [-1, 30, 2**31 - 1, -(2**63), 2**40 + 99])
def test_a_bad_index_is_named_and_the_kernel_skips_it(bad):
    x, index = numbers((30, 7), "float32"), np.full((4, 7), bad)
    for op, given in (scatter, index), (index_add, index[:, 0].copy()):
        tensors = x, given, x[:4]
        with pytest.raises(IndexRangeError, match=rf"value {bad} at position \[0.*from 0 to 29"):
            tw.simulate(op, *tensors, dim=0, chip=SMALL)
        (launcher,) = CoreCall.of(op, tensors, {"dim": 0}, SMALL).launchers
        ((result,),), _ = launcher.simulate(report := Report())
        assert report.findings == []
        if bad != -(2**63):  # whose low 32 bits are an index
            np.testing.assert_array_equal(result, x)


@pytest.mark.parametrize("shape", [(5, 40), (60, 3)])
def test_a_scatter_in_place(shape):
    op = tw.operator(lambda x, index: lang.scatter(x, 0, index, x[1:]), outputs=("x",))
    x = numbers(shape, "float16")
    index = np.random.default_rng(1).integers(0, len(x), x[1:].shape)
    expected = scattered(x, index, x[1:], 0, None)
    simulated(op, x, index, chip=SMALL)
    np.testing.assert_array_equal(x, expected)


@pytest.mark.slow
@pytest.mark.parametrize("chip", ["910B2", "310B", "950"])
def test_exported(chip, tmp_path):
    @tw.operator
    def ordered(x, index):
        return lang.sort(x)[0], lang.cumsum(x, 0), lang.scatter_reduce(x, 0, index, x, "sum")

    def call(length):
        return numbers((length,), "float32"), np.arange(length, dtype=np.int32) // 3

    tw.export(ordered, tmp_path / "op", like=[call(9)], chip=chip)
    loaded = tw.load(tmp_path / "op")
    for x, index in map(call, [9, 9000]):
        expected = np.sort(x), x.cumsum(), scattered(x, index, x, 0, "sum")
        found = simulated(loaded, x, index, chip=chip).output
        for result, wanted in zip(found, expected, strict=True):
            np.testing.assert_array_equal(result, wanted, strict=True)
