"""Round trips of operators that are not built in."""

import numpy as np
import pytest
from hypothesis import given, settings

import tilewright as tw
from tests import formulas
from tests.ascend.export.kernels import Corners, FirstOfEach, N
from tests.ascend.export.trips import DirectLaunch, assert_round_trip
from tests.support import bfloat16, normal
from tilewright import lang
from tilewright.errors import TilingError

pytestmark = pytest.mark.usefixtures("without_cases")
slow = pytest.mark.slow


@tw.operator
def softmax(x, *, dim=-1):
    e = lang.exp(x - lang.max(x, dim, keepdim=True))
    return e / lang.sum(e, dim, keepdim=True)


@tw.operator
def clashing(op, T, dtype, xShape, *, context=2.0, plan=True, Min=0, std=None, first=np.inf):
    """Its names are those that the generated code uses, and its scalars need the C++ library."""
    scale = lang.tanh(context) + lang.exp(context) * lang.erf(context) + lang.log1p(context) ** 1.7
    chosen = lang.switch(Min, {0: op + T, 1: op * dtype})
    return lang.minimum(chosen * scale, first), lang.where(plan, xShape, T)


def test_the_loaded_operator_takes_the_same_keywords(tmp_path):
    loaded, x = tw.load(tw.export(softmax, tmp_path)), normal((5, 6, 70))
    for attributes in {}, {"dim": 1}, {"dim": [0, 2]}, {"dim": None}:
        assert_round_trip(softmax, loaded, [x], attributes)
    exact = np.exp(x.astype(np.float64))
    np.testing.assert_allclose(loaded(x), exact / exact.sum(-1, keepdims=True), rtol=1e-5)


# Among them are names that differ only in what C++ cannot spell.
CHOICES = ["half-even", "half_even", "向下", "向上", "2x", "", "default", 'a|b"*/\\\n', "z" * 200]


def test_a_choice_may_have_any_name(tmp_path):
    @tw.operator
    def scaled(x, *, mode="half-even"):
        return lang.switch(mode, {name: x * (code + 2) for code, name in enumerate(CHOICES)}, -x)

    loaded, x = tw.load(tw.export(scaled, tmp_path)), np.float32([1, 2])
    assert loaded(x).tolist() == [2, 4]
    for code, factor in enumerate([*range(2, len(CHOICES) + 2), -1]):
        assert loaded(x, mode=code).tolist() == [factor, 2 * factor]
    assert "'a\\|b" in (tmp_path / "README.md").read_text()


@pytest.mark.parametrize("dtype", [np.float16, pytest.param(np.float32, marks=slow)])
def test_every_form_of_call(dtype, tmp_path):
    loaded = tw.load(tw.export(Corners, tmp_path))
    tensors = [normal(N, dtype), np.array([0, 9], np.int32)]
    assert_round_trip(Corners, loaded, tensors, {"gain": 0.7, "twice": True, "picks": [4]})
    with pytest.raises(TilingError) as refusal:
        loaded(tensors[0][1:], tensors[1], gain=1.0)
    assert 'pass 128 "elements" \\ 100%s ??/ é' in str(refusal.value)


@slow
@pytest.mark.parametrize("layout", ["standalone", "ops-nn", "direct"])
@pytest.mark.parametrize(
    ("op", "tensors", "attributes"),
    [
        (Corners, [normal(N), np.array([0, 9], np.int32)], {"gain": -2.0}),
        *(
            (FirstOfEach, [[normal(3, dtype, seed, 50) for seed in range(4)]], {})
            for dtype in (bfloat16, np.float16, np.int32)
        ),
        (clashing, [normal((9, 70), seed=seed) for seed in range(4)], {"Min": 1, "context": 0.3}),
        (tw.grad(softmax), [normal((9, 70), seed=seed) for seed in range(2)], {"dim": 0}),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_unusual_operators(op, tensors, attributes, layout, tmp_path):
    if layout == "direct":
        DirectLaunch(op, tmp_path).assert_round_trip(tensors, attributes)
    else:
        loaded = tw.load(tw.export(op, tmp_path, layout=layout))
        assert_round_trip(op, loaded, tensors, attributes)


@slow
def test_the_host_computes_scalars_to_the_same_bits(tmp_path):
    loaded, tensors = tw.load(tw.export(clashing, tmp_path)), [normal(3)] * 4
    for value in np.random.default_rng(0).uniform(0, 3, 100):
        assert_round_trip(clashing, loaded, tensors, {"context": value})


@slow
@pytest.mark.parametrize("reduces", [False, True])
def test_random_formulas(reduces, tmp_path_factory):
    @settings(max_examples=8)
    @given(formulas.operators(reduces))
    def check(op):
        loaded = tw.load(tw.export(op, tmp_path_factory.mktemp("random")))
        for dtype in (np.float32, np.float16):
            tensors = [normal((37, 301), dtype, seed, 1.0) for seed in range(2)]
            assert_round_trip(op, loaded, tensors, {"gain": 0.75, "dim": 0})

    check()
