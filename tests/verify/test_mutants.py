"""Generated cases alone pass what is right, and fail each kind of fault."""

from dataclasses import replace

import numpy as np
import pytest

import tilewright as tw
from examples.kernels import RacyScale, Scale, scale
from tests.verify import mutants
from tilewright import lang, reference
from tilewright.ascend.isa.chips import find_chip
from tilewright.ops import BUILT_IN


def failures(op, against=None, dtype="float32", **options):
    on = "cpu" if isinstance(op, tw.Operator) else "sim"
    return tw.check(op, against=against, on=on, dtypes=[dtype], strict=False, **options).examples


def example(kind, *args, **options):
    return next(each for each in failures(*args, **options) if each.kind == kind)


def test_a_constant_off_by_a_thousandth():
    assert example("values", mutants.constant_off, tw.fast_gelu).shrunk.shapes[0] <= (3,)


@pytest.mark.parametrize(
    ("op", "against"),
    [(mutants.result_off, tw.fast_gelu), (mutants.epsilon_off, mutants.epsilon_right)],
)
def test_a_thousandth_that_stays_below_the_limit_of_mare(op, against):
    failure = example("bias", op, against)
    assert 2**-13 < failure.mere < failure.mare < 10 * 2**-13


def test_ties_rounded_the_wrong_way():
    failure = example("values", mutants.ties_away, tw.foreach_round_off_number, round_mode="rint")
    assert failure.shrunk.shapes == [[(1,)]]
    assert abs(failure.shrunk.mismatch.inputs["x"]) % 2 == 0.5


def test_a_tie_at_the_threshold():
    found = example("values", mutants.threshold_inclusive, tw.softplus_v2_grad)
    settings = {"beta": 1, "threshold": 20} | found.attributes
    assert settings["beta"] * found.mismatch.inputs["x"] == settings["threshold"]


@pytest.mark.parametrize("against", [tw.fast_gelu_grad, None])
def test_an_exp_that_overflows_for_negative_x(against):
    failure = example("nan", mutants.exp_overflows, against)
    assert failure.mismatch.ranges["x"][1] < -26  # where (1 + e)^2 leaves float32
    assert failure.shrunk.shapes == [(1,), (1,)]


def test_a_dropped_tail():
    failure = example("unwritten-output", mutants.DroppedTail, scale, shapes=[(4099,)])
    assert failure.mismatch.wrong == 4099 % 8
    assert failure.mismatch.place == "never stored by any core, at the very end (the tail)"
    assert failure.shrunk.shapes == [(1,)]


def test_a_fault_that_needs_a_second_tile_on_a_full_chip():
    failure = example("values", mutants.SkippedLateTail, scale, factor=2.0, max_elements=10**6)
    assert failure.shapes == [(48 * 4096 + 1,)]
    assert failure.mismatch.place == "on core 0 of 48, only in the last tile (the tail)"
    assert (failure.mismatch.core, failure.mismatch.tile) == (0, 1)


@pytest.mark.slow
def test_a_fault_that_needs_a_very_large_tensor():
    options = {"factor": 2.0, "only": "very large", "strict": False, "against": scale}
    chip = replace(find_chip("910B2"), vector_cores=1)
    (failure,) = tw.check(mutants.WrappedTile, chip=chip, **options).failures
    assert failure.shapes[0][0] > 2**24
    assert failure.shrunk.shapes[0][0] < 2**22


def test_padding_summed_into_a_norm():
    assert not failures(mutants.L1, mutants.l1)
    found = example("values", mutants.PaddedL1, mutants.l1).shrunk.mismatch
    assert found.actual == pytest.approx(found.expected + 7)


def test_a_truncated_bfloat16():
    options = {"dtype": "bfloat16", "shapes": [(4099,)], "factor": 3.0}
    assert not failures(mutants.Rounding, mutants.tripled, **options)
    failure = example("bias", mutants.Truncating, mutants.tripled, **options)
    assert failure.mere < 2**-7  # so cann-bench would pass it


def test_a_race_fails_although_the_values_are_right():
    assert not failures(Scale, scale, shapes=[(99,)], factor=2.0)
    assert example("race", RacyScale, scale, shapes=[(99,)], factor=2.0).mismatch is None


@pytest.mark.parametrize("reach", [1, 5, 10])
def test_fast_gelu_grad_in_pure_float16_misses_the_standard(reach):
    x = np.random.default_rng(0).uniform(-reach, reach, 100_000).astype(np.float16)
    (failure,) = tw.check(reference.FastGeluGrad, np.ones_like(x), x, strict=False).failures
    assert failure.kind == "values"
    assert tw.check(tw.fast_gelu_grad, np.ones_like(x), x).passed


def test_fast_gelu_grad_in_pure_float16_overflows():
    dy, x = np.float16([40000]), np.float16([0])
    (failure,) = tw.check(reference.FastGeluGrad, dy, x, strict=False).failures
    assert (failure.mismatch.actual, failure.mismatch.expected) == (np.inf, 20000)
    generated = failures(reference.FastGeluGrad, dtype="float16", shapes=[(4099,)])
    assert {"values", "overflow"} <= {each.kind for each in generated}


@tw.operator
def softmax(x, *, dim=-1):
    e = lang.exp(x - lang.max(x, dim, keepdim=True))
    return e / lang.sum(e, dim, keepdim=True)


@tw.operator
def moments(x, *, dim=-1):
    return lang.sum(x, dim), lang.max(x, dim)


@tw.operator
def quantise(x, *, step=0.1):
    return lang.floor(x / step) * step


@pytest.mark.parametrize("op", [tw.fast_gelu_grad, tw.softplus_v2_grad, quantise])
def test_sound_operators_pass(op):
    assert tw.check(op, dtypes="float32", shapes=[(4099,)]).counts["passed"] >= 30


def test_a_long_product_may_overflow_sooner_than_an_exponential_may():
    @tw.operator
    def ratio(a, b, c):
        y = (a * b * c) * (a * b * c)
        return lang.cast(lang.round(100 * (y / lang.max(y))), "int8")

    @tw.operator
    def plain_softmax(x):
        return lang.exp(x) / lang.sum(lang.exp(x), -1, keepdim=True)

    options = {"on": "cpu", "dtypes": "float32", "strict": False}
    result = tw.check(ratio, only="ties", **options)
    assert result.passed
    assert "leaves float32's range" in result.notes[0]
    assert not tw.check(plain_softmax, value_range=(0, 500), shapes=[(9, 7)], **options).passed


def test_a_number_that_is_narrowed_from_float64_may_be_flushed():
    @tw.operator
    def scaled(x, *, base):
        return lang.sqrt(x * lang.cast(1 / lang.cast(base, "float64") ** 100, "float32"))

    assert tw.check(scaled, np.float32([-1, -2]), base=2.5, on="sim")


def test_overflow_at_the_ends_of_float32_is_a_note_if_the_reference_shares_it():
    @tw.operator
    def plain(x):
        return x * lang.rsqrt(lang.sum(x * x, -1, keepdim=True))

    @tw.operator
    def safe(x):
        return x / lang.norm(x, 2, -1, keepdim=True)

    options = {"shapes": [(999, 5)], "on": "cpu", "dtypes": "bfloat16", "strict": False}
    result = tw.check(plain, **options)
    assert result.passed
    assert "leaves float32's range" in result.notes[0]
    assert not tw.check(plain, against=safe, **options).passed


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("op", [*BUILT_IN.values(), softmax, quantise], ids=lambda op: op.__name__)
def test_every_operator_passes_on_every_target(op, seed):
    result = tw.check(op, on="cpu,sim" if seed else "cpu,sim,ascendc", seed=seed)
    assert all("from 1 to 256 tensors" in reason for reason in result.skipped)  # an export's limit
