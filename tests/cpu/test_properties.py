"""Random formulas, shapes and strides, against the float64 evaluator."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tilewright as tw
from tests import formulas, random_movement
from tests.movement import assert_matches
from tests.ops import exact
from tests.support import FLOATS, assert_accurate, normal
from tilewright.ir.evaluate import evaluate


@pytest.mark.parametrize(("reduces", "mixed_axes"), [(False, False), (True, False), (True, True)])
@settings(max_examples=30)
@given(data=st.data())
def test_random_formula(reduces, mixed_axes, data):
    op = data.draw(formulas.operators(reduces, mixed_axes))
    shape, dtype = data.draw(formulas.shapes()), data.draw(st.sampled_from(FLOATS))
    x = data.draw(formulas.laid_out(normal(shape, dtype, scale=1)))
    y_shape = data.draw(formulas.broadcast_shape(shape))
    y = data.draw(formulas.laid_out(normal(y_shape, dtype, seed=1, scale=1)))
    attributes = {"gain": 0.25, "dim": data.draw(formulas.dims(len(shape)))}
    expected = evaluate(op._graph, [x, y], attributes)

    outs = [data.draw(formulas.laid_out(np.full(e.shape, np.nan, dtype))) for e in expected]
    out = data.draw(st.sampled_from([None, tuple(outs) if len(outs) > 1 else outs[0]]))
    results = op(x, y, out=out, **attributes)
    for result, wanted in zip(results if len(outs) > 1 else [results], expected, strict=True):
        assert_accurate(result, wanted, absolute=1e-13 if dtype == np.float64 else 5e-6)


@settings(max_examples=70)
@given(data=st.data())
def test_norm_over_any_axes_and_layout(data):
    shape = data.draw(formulas.shapes(max_size=300_000))
    x = data.draw(formulas.laid_out(normal(shape)))
    dim, keepdim = data.draw(formulas.dims(len(shape))), data.draw(st.booleans())
    assert_accurate(
        tw.lp_norm(x, dim=dim, keepdim=keepdim), exact.lp_norm(x, 2, dim or None, keepdim)
    )


@settings(max_examples=150)
@given(data=st.data())
def test_any_overlap_of_out_and_inputs(data):
    memory = normal(400)

    def window():
        step = data.draw(st.sampled_from([1, 1, 2, -1]))
        start = data.draw(st.sampled_from([0, 1, 17, 100, 200]))
        array = memory[start : start + 100 * abs(step)][::step].reshape(10, 10)
        return array.T if data.draw(st.booleans()) else array

    dy, x, out = window(), window(), window()
    if data.draw(st.booleans()):
        dy = dy[data.draw(st.sampled_from([0, 9]))]  # a row of what is being overwritten
        expected = exact.softplus_v2_grad(dy, x)[0]
        assert tw.softplus_v2_grad(dy, x, out=out) is out
    else:
        expected = exact.normalize(x)
        assert tw.normalize(x, out=out) is out
    assert_accurate(out, expected)


@settings(max_examples=12)
@given(data=st.data())
def test_random_views_indices_scans_and_sorts(data):
    example = random_movement.example(data.draw(st.integers(0, 10**6)))
    dtype = data.draw(st.sampled_from(["float16", "float32", "float64"]))
    x = data.draw(formulas.laid_out(random_movement.small_integers(*example.shapes, dtype)))
    assert_matches(example, [x], tw.operator(example.formula)(x), 0)
