"""Views, gathers and argmax on the simulated AI Core, held to PyTorch and NumPy."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import tilewright as tw
from tests.gallery_tasks import EXAMPLES as TASKS
from tests.movement import EXAMPLES, assert_matches, in_float64, listed, tensors_for
from tests.support import normal
from tilewright import kernel as k
from tilewright import lang
from tilewright.api.core_calls import CoreCall
from tilewright.ascend.sim.findings import Report
from tilewright.errors import IndexRangeError
from tilewright.ir import dtypes

# Few cores and little UB, so that small tensors take many tiles.
SMALL = replace(k.CHIPS["910B2"], vector_cores=3, ub_bytes=40 << 10)


def _quick(names, *quick):
    return [pytest.param(n, marks=() if n in quick else pytest.mark.slow) for n in names]


def _slow(*options):
    return [pytest.param(*each, marks=pytest.mark.slow) for each in options]


def simulated(op, *tensors, **options):
    run = tw.simulate(op, *tensors, auto_sync=False, **options)
    assert run.findings == []
    return run


def calls_of(run, instruction):
    return sum(line.calls for line in run.lines if instruction in line.instruction.split(", "))


def numbers(shape, dtype, seed=0):
    """Every bit of an integer is in use. A float is a whole number that all floats hold."""
    rng, dtype = np.random.default_rng(seed), dtypes.parse_dtype(dtype)
    if dtypes.is_float(dtype):
        return rng.integers(-99, 99, shape).astype(dtype)
    return rng.integers(*dtypes.limits(dtype), shape, endpoint=True).astype(dtype)


@pytest.mark.parametrize("name", EXAMPLES)
def test_values(name):
    example = EXAMPLES[name]
    tensors = tensors_for(example)
    assert_matches(example, tensors, simulated(tw.operator(example.formula), *tensors).output)


_GRADIENTS = [
    name for name in EXAMPLES if not name.startswith(("a tensor", "split", "scatter mean"))
]


@pytest.mark.parametrize("name", _quick(_GRADIENTS, "swiglu", "flip", "expand", "gather"))
def test_gradients(name):
    example = EXAMPLES[name]
    tensors = tensors_for(example)
    given = in_float64(tensors)
    floats = [each.requires_grad_() for each in given if each.is_floating_point()]
    results = listed(example.reference(*given))
    if not any(each.is_floating_point() for each in results):
        return
    weights = [torch.from_numpy(numbers(each.shape, "float32")) / 64 for each in results]
    loss = sum((result * weight).sum() for result, weight in zip(results, weights, strict=True))
    expected = torch.autograd.grad(loss, floats)
    backward = tw.grad(tw.operator(example.formula))
    found = simulated(backward, *(each.numpy() for each in weights), *tensors).output
    found = [each for each, x in zip(listed(found), given, strict=True) if x.requires_grad]
    for result, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(result, wanted, 1e-4, 1e-4)


@pytest.mark.parametrize("name", ["swi_glu", "apply_rotary_pos_emb", "group_norm"])
def test_one_pass_with_no_temporary(name):
    for task in (each for each in TASKS if each.name == name):
        run = simulated(task.op, *task.tensors, **task.attributes)
        task.assert_gives(run.output)
        assert run.tiling.workspace_bytes == 0
        shares = run.launches[0].timeline.shares
        assert sum(each.stores for each in shares) < listed(run.output)[0].size / 4


@tw.operator
def strided(x, *, start, down, across):
    part = x[start::down, start::across]
    turned = lang.transpose(part, 0, 1)
    return part, turned, lang.flip(part, (0, 1)), lang.flip(turned, 1)


@pytest.mark.parametrize(
    ("dtype", "chip"),
    [
        ("int8", SMALL),
        ("int64", "310B"),
        *_slow(("bfloat16", SMALL), ("float32", "950"), ("int64", SMALL)),
    ],
)
def test_one_program_serves_any_strides(dtype, chip):
    for shape, start, down, across in [
        ((67, 131), 0, 1, 1),
        ((40, 301), 3, 2, 3),
        ((300, 3), 0, 1, 2),
        ((9, 900), 1, 1, 200),
        ((1, 1), 0, 1, 1),
        ((2, 5), 3, 1, 1),
    ]:
        x = numbers(shape, dtype)
        run = simulated(strided, x, start=start, down=down, across=across, chip=chip)
        part = x[start::down, start::across]
        expected = part, part.T, part[::-1, ::-1], part.T[:, ::-1]
        for result, wanted in zip(run.output, expected, strict=True):
            np.testing.assert_array_equal(result, wanted, strict=True)


@pytest.mark.parametrize("dtype", ["float16", "float32", "int16", "int8"])
def test_interleaving(dtype):
    @tw.operator
    def swapped(x):
        pairs = lang.unflatten(x, 1, (-1, 2))
        even, odd = pairs[..., 0], pairs[..., 1]
        return lang.stack([odd, even], -1), lang.pad(even[..., None], (1, 1), value=3)

    x = numbers((37, 150), dtype)
    turned, padded = simulated(swapped, x, chip=SMALL).output
    np.testing.assert_array_equal(turned, x.reshape(37, 75, 2)[..., ::-1], strict=True)
    assert (padded[..., ::2] == 3).all()
    np.testing.assert_array_equal(padded[..., 1], x[:, ::2], strict=True)


@tw.operator
def gather(x, index, *, dim):
    return lang.gather(x, dim, index)


@tw.operator
def select(x, index, *, dim):
    return lang.index_select(x, dim, index)


# With tables that fit in UB, and with some that do not.
_GATHERS = [((30, 70), (90, 61)), ((70, 30), (61, 30)), ((3000, 9), (5, 9)), ((2, 30000), (2, 9))]


@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize(
    ("dtype", "index_dtype", "chip"),
    [("float32", "int64", SMALL), *_slow(("uint8", "int32", SMALL), ("int64", "int64", "310B"))],
)
def test_gathers(dtype, index_dtype, chip, dim):
    for shapes in _GATHERS:
        shape, index_shape = (each[::-1] if dim else each for each in shapes)
        x = numbers(shape, dtype)
        index = np.random.default_rng(1).integers(0, shape[dim], index_shape).astype(index_dtype)
        used = x[: len(index)] if dim else x[:, : index.shape[1]]
        found = simulated(gather, x, index, dim=dim, chip=chip).output
        np.testing.assert_array_equal(found, np.take_along_axis(used, index, dim), strict=True)
        found = simulated(select, x, index[0], dim=dim, chip=chip).output
        np.testing.assert_array_equal(found, np.take(x, index[0], dim), strict=True)


@pytest.mark.parametrize("bad", [-1, 2**31 - 1, 2**40 + 99])
def test_a_bad_index_is_named_and_the_kernel_stays_inside_its_tensors(bad):
    x, index = numbers((30, 70), "float32"), np.zeros((40, 70), np.int64)
    index[3, 3:] = bad
    for op, given in (gather, index), (select, index[3]):
        with pytest.raises(IndexRangeError, match=rf"value {bad} at position \[3.*from 0 to 29"):
            tw.simulate(op, x, given, dim=0, chip=SMALL)
        (launcher,) = CoreCall.of(op, (x, given), {"dim": 0}, SMALL).launchers
        ((result,),), _ = launcher.simulate(report := Report())
        assert report.findings == []
        assert np.isin(result, x).all()


@pytest.mark.parametrize("dtype", _quick(["float16", "int64"], "float16"))
def test_argmax_gives_the_first_extreme_or_nan(dtype):
    op = tw.operator(lambda x: (lang.argmax(x, 0), lang.argmin(x, 1)))
    for shape in (3, 9000), (700, 5), (1, 1):
        x = numbers(shape, dtype) if dtype == "float16" else numbers(shape, dtype) >> 61 << 61
        if dtype == "float16":
            x.flat[1000::777] = np.nan
        first, second = simulated(op, x, chip=SMALL).output
        np.testing.assert_array_equal(first, x.argmax(0), strict=True)
        np.testing.assert_array_equal(second, x.argmin(1), strict=True)


def test_sizes_that_usually_agree_may_also_broadcast():
    op = tw.operator(lambda x, w: lang.cat([x, -x], 1) * lang.cat([w, w], 1) + x.shape[0])
    for shapes in [(5, 9), (5, 9)], [(5, 9), (1, 9)], [(1, 9), (5, 9)], [(0, 9), (1, 9)]:
        x, w = (numbers(shape, "float32") for shape in shapes)
        expected = np.hstack([x * w, -x * w]) + len(x)
        np.testing.assert_array_equal(simulated(op, x, w).output, expected, strict=True)


@pytest.mark.parametrize(
    ("formula", "reference", "needs_copy"),
    [
        (lambda x: lang.flip(x, 0), lambda x: x[::-1], True),
        (lambda x: x - x[:1], lambda x: x - x[:1], True),
        (lambda x: x + lang.arange(x.shape[1]), lambda x: x + np.arange(70), False),
    ],
)
def test_a_result_in_place(formula, reference, needs_copy):
    x = numbers((90, 70), "float32")
    expected = reference(x.copy())
    run = simulated(tw.operator(formula, outputs=("x",)), x, chip=SMALL)
    np.testing.assert_array_equal(x, expected)
    assert (run.tiling.workspace_bytes > 0) == needs_copy


def test_each_member_of_a_list_has_its_own_sizes():
    op = tw.foreach(lambda x: x[1:] / x.shape[0])
    found = simulated(op, [np.ones(2, np.float32), np.ones(4, np.float32)]).output
    assert [each.tolist() for each in found] == [[0.5], [0.25] * 3]


@pytest.mark.parametrize("dtype", _quick(["uint8", "float16", "int64"], "float16"))
def test_a_short_last_axis_makes_no_short_copies(dtype):
    op = tw.operator(lambda x: lang.permute(x, 2, 1, 0))
    x = numbers((3, 50, 90), dtype)
    run = simulated(op, x, chip=SMALL)
    np.testing.assert_array_equal(run.output, x.T, strict=True)
    assert run.tiling.extents[-1] == 3  # it lies within each column
    x = numbers((700, 14), dtype)
    found = simulated(tw.operator(lambda x: lang.flip(x[:, 7:], 1)), x, chip=SMALL).output
    np.testing.assert_array_equal(found, x[:, :6:-1], strict=True)


def test_many_sizes_may_meet_in_one_broadcast():
    op = tw.operator(lambda x: sum(x[first : first + 3] for first in range(24)))
    x = numbers((30, 5), "float32")
    expected = sum(x[first : first + 3] for first in range(24))
    np.testing.assert_array_equal(simulated(op, x).output, expected)


@pytest.mark.parametrize(
    ("dtype", "chip"),
    [("bfloat16", SMALL), ("float32", SMALL), *_slow(("int16", "310B"), ("int32", "950"))],
)
def test_transposes_go_by_patches(dtype, chip):
    op = tw.operator(lambda x: lang.transpose(x[:, 1:], 0, 1))
    for shape in (67, 132), (9, 700), (500, 33), (16, 17):
        x = numbers(shape, dtype)
        run = simulated(op, x, chip=chip)
        np.testing.assert_array_equal(run.output, x[:, 1:].T, strict=True)
        assert calls_of(run, "TransDataTo5HD") > 0 == calls_of(run, "Gather")


def test_transposed_tiles_of_two_widths_meet_in_a_reduction():
    op = tw.operator(lambda x, y, z: lang.sum(x * lang.transpose(y + z, 0, 1), 1))
    x, y, z = numbers((37, 75), "float32"), numbers((75, 37), "float16"), numbers((75, 37), "int32")
    z >>= 26
    expected = (x * (y.astype(np.float32) + z).T).sum(1)
    np.testing.assert_array_equal(simulated(op, x, y, z, chip=SMALL).output, expected)


@pytest.mark.parametrize("dtype", _quick(["float16", "int8", "int64"], "float16"))
@pytest.mark.parametrize("dim", [1, 2])
def test_rows_that_share_their_indices(dtype, dim):
    op = tw.operator(
        lambda x, i: tuple(lang.index_select(y, dim, i) for y in (x, lang.flip(x, dim)))
    )
    x, index = numbers((30, 45, 50), dtype), np.int32([44, 0, 7, 7, 31] * 7)
    found = simulated(op, x, index, chip=SMALL).output
    for result, source in zip(found, (x, np.flip(x, dim)), strict=True):
        np.testing.assert_array_equal(result, np.take(source, index, dim), strict=True)


def test_the_search_for_hopes_ends_where_a_size_comes_back():
    """Here the channels are asked for again, from inside `channels // num_groups`."""
    op = next(task.op for task in TASKS if task.name == "group_norm")
    x, gamma, beta = normal((5, 6)), normal((1, 6), seed=1), normal((1, 6), seed=2)
    doubles = [torch.from_numpy(each.astype(float)) for each in (x, gamma[0], beta[0])]
    expected = torch.group_norm(doubles[0], 2, *doubles[1:])
    result = tw.simulate(op, x, gamma, beta, num_groups=2).output
    np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-5)
