"""Formulas of several stages, in one launch."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import tilewright as tw
from tests import formulas
from tests.ascend.export.trips import assert_round_trip
from tests.ascend.lower.checks import SMALL, simulate
from tests.support import assert_accurate, normal, wide
from tilewright import lang
from tilewright.api.core_calls import CoreCall
from tilewright.errors import TilingError


def double(array):
    return torch.from_numpy(wide(array))


def assert_as_in_torch(formula, *tensors, absolute=1e-5, **options):
    """`formula(m, ...)` is written for both `lang` and `torch`."""
    operators = {1: lambda x: formula(lang, x), 2: lambda x, y: formula(lang, x, y)}
    found = simulate(tw.operator(operators[len(tensors)]), *tensors, **options)
    expected = formula(torch, *map(double, tensors))
    pairs = zip(found, expected, strict=True) if isinstance(found, tuple) else [(found, expected)]
    for result, wanted in pairs:
        assert_accurate(result, wanted.numpy(), absolute)


def sinkhorn(m, x, iterations):
    for _ in range(iterations):
        x = x / m.sum(x, -1, True)
        x = x / m.sum(x, -2, True)
    return x


def sinkhorn_operator(iterations):
    def balance(x):
        return sinkhorn(lang, x, iterations)

    return tw.operator(balance)


def positive(shape, dtype=np.float32):
    return np.exp(normal(shape, scale=1)).astype(dtype)


@pytest.mark.parametrize(
    "formula",
    [
        lambda m, x: m.sum(x, 0, True) + m.sum(x, 1, True),
        lambda m, x: m.sum(m.mean(x, 0, True), 1, True),
        lambda m, x: m.mean(m.sum(x, 0), 0),
        lambda m, x: x - m.mean(x, 1),
        lambda m, x: (m.mean(x, 1), x - m.mean(x), m.mean(x * x, 0)),
    ],
)
def test_reductions_over_different_axes(formula):
    assert_as_in_torch(formula, normal((150, 150)), absolute=1e-4, chip=SMALL)


def test_idle_cores_wait_while_others_merge_totals():
    def formula(m, x, y):
        return m.mean(x, 0) * y + m.mean(y * y, 1, True)

    assert_as_in_torch(formula, normal((20_000, 3)), normal((30_000, 3), seed=1))


def test_a_chip_without_sync_all_runs_the_stages_on_one_core():
    chip = tw.kernel.Chip("several", 4, 32768, "310B")
    assert_as_in_torch(lambda m, x: sinkhorn(m, x, 1), positive((100, 300)), chip=chip)


def test_a_single_int64_is_loaded_whole_where_copies_move_32_bits():
    x = np.array([-(2**40) - 7])
    assert simulate(tw.operator(lambda x: lang.max(x)), x, chip="310B") == x[0]


@pytest.mark.parametrize("shapes", [((40, 5), (7,)), ((40, 5), (5,)), ((0, 5), (5,))], ids=str)
def test_results_need_not_broadcast_together(shapes):
    assert_as_in_torch(lambda m, x, y: (2 * x, m.exp(y)), *(normal(s, scale=1) for s in shapes))


def test_an_operand_that_is_broadcast_along_the_reduced_axis_counts_once():
    op = tw.operator(lambda x, w, *, dim: (w * lang.sum(x, dim, True) + x, lang.mean(x, dim, True)))
    for shape, dim in ((9, 1, 1), (1, 2)), ((1, 50, 1), (0, 1)), ((9, 1, 150), 1):
        x, w = normal(shape), normal((9, 50, 150), seed=1)
        scaled, mean = simulate(op, x, w, dim=dim, chip=SMALL)
        assert_accurate(scaled, w * wide(x).sum(dim, keepdims=True) + x, 1e-4)
        assert_accurate(mean, wide(x).mean(dim, keepdims=True), 1e-6)


def test_a_dim_may_mean_different_axes_for_two_tensors():
    def formula(m, x, y):
        return m.sum(x, 0, True) * m.sum(x + y, 0, True)

    for y in normal((6, 70), seed=1), normal((4, 6, 70), seed=1):
        assert_as_in_torch(formula, normal((6, 70)), y, absolute=1e-3)


@pytest.mark.parametrize(
    "shapes",
    [
        [(70, 300), (300,), (300,)],
        [(9, 40)] * 3,
        [(5, 1, 40), (7, 1), (3, 1, 1, 40)],
        [(0, 8), (8,), (8,)],
    ],
    ids=str,
)
def test_the_three_gradients_of_layer_norm(shapes):
    tensors = [normal(shape, seed=seed, scale=1) for seed, shape in enumerate(shapes)]
    x, weight, bias = leaves = [double(tensor).requires_grad_() for tensor in tensors]
    y = functional.layer_norm(x, x.shape[-1:]) * weight + bias
    dy = normal(tuple(y.shape), seed=5, scale=1)
    found = simulate(LAYER_NORM_GRAD, dy, *tensors, chip=SMALL)
    for result, wanted in zip(found, torch.autograd.grad(y, leaves, double(dy)), strict=True):
        assert_accurate(result, wanted.numpy(), 2e-5)


LAYER_NORM_GRAD = tw.grad(formulas.layer_norm)


def test_the_gradient_of_an_unused_input_is_zero():
    dy, y = normal((3, 5)), normal(7)
    _, unused = simulate(tw.grad(tw.operator(lambda x, y: 2 * x)), dy, dy, y)
    np.testing.assert_array_equal(unused, np.zeros_like(y), strict=True)


@pytest.mark.parametrize("keepdim", [False, True])
def test_a_gradient_puts_dropped_axes_back(keepdim):
    op = tw.operator(lambda x, *, dim, keepdim: lang.log(lang.sum(lang.exp(x), dim, keepdim)))
    x = normal((6, 7, 40), scale=1)
    leaf = double(x).requires_grad_()
    y = torch.logsumexp(leaf, 1, keepdim)
    dy = normal(tuple(y.shape), seed=1)
    found = simulate(tw.grad(op), dy, x, dim=1, keepdim=keepdim)
    assert_accurate(found, torch.autograd.grad(y, leaf, double(dy))[0].numpy())


@pytest.mark.parametrize("iterations", [1, 5, 40])
def test_small_matrices_stay_in_ub(iterations):
    op = sinkhorn_operator(iterations)
    for shape in (130, 4, 4), (3, 17, 33), (64, 64):
        x = positive(shape)
        run = tw.simulate(op, x, chip=tw.kernel.Chip("few", 3, 196608))
        assert run.findings == []
        assert_accurate(run.output, sinkhorn(torch, double(x), iterations).numpy())
        assert run.tiling.workspace_bytes == 0
        assert sum(share.loaded_bytes for share in run.launches[0].timeline.shares) == x.nbytes


def test_slices_take_broadcast_inputs_and_reduced_results():
    def formula(m, x, y):
        z = sinkhorn(m, x * y, 2)
        return z, m.sum(z * z, -1, True), m.norm(z, 2, (-2, -1), True)

    op, x = tw.operator(lambda x, y: formula(lang, x, y)), positive((20, 5, 9), np.float16)
    for shape in (5, 1), (9,), (20, 1, 1), ():
        y = positive(shape, np.float16)
        found = simulate(op, x, y, chip=SMALL)
        for result, wanted in zip(found, formula(torch, double(x), double(y)), strict=True):
            assert_accurate(result, wanted.numpy())


def test_large_matrices_go_through_the_workspace():
    x = positive((2, 90, 200), np.float16)
    run = tw.simulate(sinkhorn_operator(5), x, chip=SMALL)
    assert (run.findings, len(run.launches)) == ([], 1)
    assert 0 < run.tiling.workspace_bytes < 5 * x.nbytes
    assert_accurate(run.output, sinkhorn(torch, double(x), 5).numpy())


def test_a_long_chain_shares_its_functions():
    def program(steps):
        def formula(x):
            for _ in range(steps):
                x = x - lang.max(x, -1, True)
            return x

        op, x = tw.operator(formula), normal((2, 8))
        assert_accurate(simulate(op, x), wide(x) - x.max(-1, keepdims=True))
        return CoreCall.of(op, [x], {}, SMALL).launchers[0].program

    assert len(program(200).stages) == len(program(20).stages)


def test_a_whole_list_of_norms_fits_the_tiling_data():
    op = tw.foreach(lambda x, *, p=2.0: lang.norm(x, p))
    (launcher,) = CoreCall.of(op, [[normal(3)] * 256], {}, SMALL).launchers
    sizes = {int: 8, float: 4, bool: 1}
    assert sum(sizes[each.type] * (each.length or 1) for each in launcher.program.fields) < 64 << 10


def test_a_list_that_reduces_takes_one_launch():
    shapes = [(3, 5), (0,), (), (60_000,)] * 2
    tensors = [normal(shape, seed=seed) for seed, shape in enumerate(shapes)]
    run = tw.simulate(tw.foreach(lambda x: lang.norm(x)), tensors, chip=SMALL)
    assert (run.findings, len(run.launches)) == ([], 1)
    for found, x in zip(run.output, tensors, strict=True):
        assert_accurate(found, np.linalg.norm(wide(x).ravel()))
    tensors = [positive(shape) for shape in [(3, 5), (2, 70, 90), (40, 300)]]
    results = simulate(tw.foreach(sinkhorn_operator(2)), tensors, chip=SMALL)
    for found, x in zip(results, tensors, strict=True):
        assert_accurate(found, sinkhorn(torch, double(x), 2).numpy())


@tw.operator(outputs=("x", "average", "y"))
def update(x, average):
    mean = lang.mean(x, 0)
    return x - mean, 0.9 * average + 0.1 * mean, x * average / lang.sum(x * x, 1, True)


@tw.operator(outputs=("weight", "velocity"))
def momentum(weight, velocity, gradient):
    velocity = 0.9 * velocity + gradient
    return weight - velocity, velocity


def test_a_result_in_place_waits_for_the_last_reader_of_its_input():
    x, average = normal((400, 90)), normal(90, seed=1)
    old, mean = (wide(x), wide(average)), wide(x).mean(0)
    *_, y = simulate(update, x, average, chip=SMALL)
    assert_accurate(x, old[0] - mean, 1e-6)
    assert_accurate(average, 0.9 * old[1] + 0.1 * mean, 1e-6)
    assert_accurate(y, old[0] * old[1] / (old[0] ** 2).sum(1, keepdims=True))


@pytest.mark.parametrize("shape", [(400, 90), (90,)], ids=str)
def test_a_result_in_place_may_be_broadcast_into_another(shape):
    weight, velocity, gradient = normal((400, 90)), normal(shape, seed=1), normal(shape, seed=2)
    expected = 0.9 * wide(velocity) + gradient
    moved = weight - expected
    simulate(momentum, weight, velocity, gradient, chip=SMALL)
    assert_accurate(velocity, expected, 1e-6)
    assert_accurate(weight, moved, 2e-6)


def test_an_empty_tensor_cannot_share_its_stage_with_a_result_that_is_not():
    op = tw.operator(lambda x, y: (x + y, 2 * y))
    with pytest.raises(TilingError, match="only into results that are empty"):
        tw.simulate(op, normal((0, 4)), normal(4))


@pytest.mark.parametrize(
    ("op", "calls"),
    [
        (sinkhorn_operator(1), [[positive((9, 4, 4))], [positive((100, 120))]]),
        pytest.param(
            sinkhorn_operator(5),
            [[positive((70, 4, 4))], [positive((150, 200))]],
            marks=pytest.mark.slow,
        ),
        pytest.param(
            LAYER_NORM_GRAD,
            [
                [normal(s) for s in ((90, 200), (90, 200), weight, (200,))]
                for weight in [(200,), (90, 1)]
            ],
            marks=pytest.mark.slow,
        ),
        pytest.param(
            tw.foreach(tw.lp_norm),
            [[[normal((3, 5)), normal(0), normal(90_000)]]],
            marks=pytest.mark.slow,
        ),
    ],
    ids=["two stages", "sinkhorn", "layer norm", "list"],
)
def test_stages_run_alike_when_exported(op, calls, tmp_path):
    loaded = tw.load(tw.export(op, tmp_path))
    for tensors in calls:
        assert_round_trip(op, loaded, tensors, {})
