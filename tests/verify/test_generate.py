from contextlib import ExitStack

import numpy as np
import pytest

import tilewright as tw
from examples.kernels import Scale, scale
from tests.support import wide
from tilewright.verify.cases.boundaries import find_boundaries
from tilewright.verify.cases.large import largest_length
from tilewright.verify.cases.options import CaseOptions
from tilewright.verify.session import Request, Session


def cases(op, on="cpu", against=None, **options):
    request = Request(op, on=[on], against=against, options=CaseOptions(**options))
    return list(Session(request, ExitStack())._cases())


def test_lengths_follow_the_kernels_own_tiling():
    found = cases(Scale, "sim", scale, dtypes=[np.dtype("float16")])
    lengths = {case.shapes[0][0] for case in found if len(case.shapes[0]) == 1}
    assert lengths >= {0, 1, 15, 16, 17, 127, 128, 129}
    for tiles in 1, 47, 48, 96:
        assert lengths >= {tiles * 4096, tiles * 4096 + 1}


@pytest.mark.ci
def test_a_kernel_gets_a_very_large_case_and_a_formula_does_not():
    (case,) = (each for each in cases(Scale, "sim", scale) if each.name == "very large")
    assert (case.dtype, case.elements > 2**24, case.elements % 8) == ("float32", True, 1)
    assert max(case.elements for case in cases(scale, "sim")) <= 2**21


@pytest.mark.parametrize(
    ("tile", "takes", "length"),
    [
        (8192, lambda n: True, 2**24 + 2**18 + 1),
        (8, lambda n: True, 2**17 + 2**11 + 1),  # 16,384 transfers
        (8192, lambda n: n % 64 == 0, 2**24 + 2**18),
        (8192, lambda n: n < 5_000_000, 2**22 + 2**16 + 1),
        (8192, lambda n: False, None),
    ],
)
def test_the_very_large_case_suits_the_kernel(tile, takes, length):
    found = largest_length(lambda n: 1 if takes(n) else None, lambda n: n // tile, 2**15, 2**24)
    assert found == length


def test_boundaries_need_not_be_aligned():
    def cores(length):
        return min(3, -(-length // 1001))

    found = find_boundaries(cores, lambda n: -(-n // (cores(n) * 1001)), 10**6, 10**6, 1)
    assert found == {1002: "more cores", 2003: "all cores", 3004: "a second tile"}


def test_every_dtype_value_and_attribute():
    found = cases(tw.softplus_v2)
    assert {case.dtype for case in found} == {"float16", "bfloat16", "float32", "float64"}
    betas = {str(case.attributes.get("beta")) for case in found}
    assert betas >= {"None", "0.0", "-1.0", "1e+30", "1e-30", "inf", "-inf", "nan"}
    halves = [case.tensors()[0].ravel() for case in found if case.dtype == "float16"]
    values = set(map(str, np.unique(wide(np.concatenate(halves))).tolist()))
    assert values >= {"2.5", "-2.5", "20.0", "65504.0", str(2.0**-24), "inf", "-inf", "nan"}


def test_every_choice_and_awkward_lists():
    found = cases(tw.foreach_round_off_number)
    assert len({case.attributes.get("round_mode") for case in found}) == 8
    assert {len(case.shapes[0]) for case in found} >= {0, 1, 258}
    assert "int16" in {case.dtype for case in found}


def test_only_what_the_formula_allows():
    found = cases(tw.lp_norm_v3)
    assert {len(case.shapes[0]) for case in found} <= {1, 2}
    assert all(abs(case.attributes.get("p", 2)) > 0 for case in found)


def test_a_seed_settles_the_data():
    first, again, other = (cases(tw.fast_gelu, seed=seed)[0].tensors()[0] for seed in (1, 1, 2))
    assert first.tobytes() == again.tobytes() != other.tobytes()


def test_options_hold_in_every_case():
    found = cases(tw.softplus_v2, attributes={"beta": 2}, shapes=[(3, 50)], domain=(0.1, 7))
    assert {(case.attributes["beta"], *case.shapes) for case in found} == {(2, (3, 50))}
    values = np.concatenate([wide(case.tensors()[0]) for case in found])
    assert 0.1 <= values.min() < values.max() <= 7


def test_an_option_that_no_case_can_meet():
    with pytest.raises(tw.Error, match="takes rank 1 or 2"):
        cases(tw.lp_norm_v3, shapes=[(2, 2, 2)])


class Weighted(Scale):
    """Only its shapes matter here."""

    inputs = ["x", "weight"]

    def Init(self, x, weight, y, workspace):
        Scale.Init(self, x, y, workspace)


@pytest.mark.parametrize(
    ("reference", "shapes"),
    [
        (lambda x, weight: x * weight, [(1031, 5), (1031, 5)]),  # wrong values are no refusal
        (lambda x, weight: x * weight.reshape(x.shape[-1]), [(1031, 5), (5,)]),
        (lambda x, weight: np.hstack(np.split(x, 4, -1)), [(1031, 8), (1031, 8)]),
    ],
)
def test_cases_of_values_take_shapes_that_the_reference_does_not_refuse(reference, shapes):
    found = cases(Weighted, "sim", reference, dtypes=[np.dtype("float32")], max_elements=10**4)
    assert {tuple(case.shapes) for case in found if case.name == "special values"} == {
        tuple(shapes)
    }
