"""Random formulas and shapes on random chips, against the float64 evaluator."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tilewright as tw
from tests import formulas, random_movement
from tests.ascend.lower.checks import simulate
from tests.movement import assert_matches
from tests.ops import exact
from tests.support import NARROW, assert_accurate, normal, wide
from tilewright.ir.evaluate import evaluate
from tilewright.kernel import Chip

DTYPES = st.sampled_from(NARROW)


def chips(*ub_sizes):
    """From a short list, so that a program serves many shapes, as an exported one must."""
    return st.sampled_from(
        [
            Chip("random", cores, ub_bytes, architecture)
            for ub_bytes in ub_sizes
            for cores, architecture in ((1, "310B"), (3, "910B"), (7, "310B"), (40, "910B"))
        ]
    )


@pytest.mark.parametrize("reduces", [False, True])
@settings(max_examples=20)
@given(data=st.data())
def test_random_formula(reduces, data):
    op = data.draw(formulas.operators(reduces, mixed_axes=True))
    shape, dtype = data.draw(formulas.shapes(max_size=20_000)), data.draw(DTYPES)
    x = normal(shape, dtype, scale=1)
    y = normal(data.draw(formulas.broadcast_shape(shape)), dtype, seed=1, scale=1)
    attributes = {"gain": 0.25, "dim": data.draw(formulas.dims(len(shape)))}
    expected = evaluate(op._graph, [x, y], attributes)
    results = simulate(op, x, y, chip=data.draw(chips(24576, 196608)), **attributes)
    for result, wanted in zip(results if len(expected) > 1 else [results], expected, strict=True):
        assert_accurate(result, wanted, absolute=5e-6)


@settings(max_examples=4)
@given(data=st.data())
def test_random_views_indices_scans_and_sorts(data):
    example = random_movement.example(data.draw(st.integers(0, 10**6)))
    x = random_movement.small_integers(*example.shapes, data.draw(st.sampled_from(NARROW[:2])))
    results = simulate(tw.operator(example.formula), x, chip=data.draw(chips(49152, 196608)))
    assert_matches(example, [x], results, 0)


@pytest.mark.ci
@settings(max_examples=50)
@given(data=st.data())
def test_norms_over_any_axes(data):
    shape = data.draw(formulas.shapes())
    x, chip = normal(shape, data.draw(st.sampled_from(NARROW[:2]))), data.draw(chips(12288, 65536))
    dim, keepdim = data.draw(formulas.dims(len(shape))), data.draw(st.booleans())
    found = simulate(tw.lp_norm, x, dim=dim, keepdim=keepdim, chip=chip)
    assert_accurate(found, exact.lp_norm(x, 2, dim or None, keepdim))
    found = simulate(tw.normalize, x, p=1, dim=dim, chip=chip)
    assert_accurate(found, wide(x) / exact.lp_norm(x, 1, dim or None, True))


@settings(max_examples=50)
@given(data=st.data())
def test_any_broadcast(data):
    shape, dtype = data.draw(formulas.shapes()), data.draw(DTYPES)
    dy, x = (normal(data.draw(formulas.broadcast_shape(shape)), dtype, seed) for seed in (0, 1))
    found = simulate(tw.softplus_v2_grad, dy, x, chip=data.draw(chips(6144, 65536)))
    assert_accurate(found, *exact.softplus_v2_grad(dy, x))


@settings(max_examples=40)
@given(sizes=st.lists(st.integers(0, 3000), max_size=12), dtype=DTYPES, chip=chips(2048, 16384))
def test_any_list(sizes, dtype, chip):
    tensors = [normal(size, dtype, seed=size) for size in sizes]
    found = simulate(tw.foreach_round_off_number, tensors, round_mode="ceil", chip=chip)
    for result, tensor in zip(found, tensors, strict=True):
        np.testing.assert_array_equal(wide(result), np.ceil(wide(tensor)))
