"""What each format means."""

import math

import numpy as np
import pytest

import tilewright as tw
from tests.files.cases.support import SAMPLES, cases_of, meaning
from tilewright.files.cases.values import Distributed, Uniform
from tilewright.files.cases.vendor_names import operator_key

INF = math.inf
STEEP = (
    "softplus_v2_grad",
    [((4, 3), "float16", Uniform(-1, 1)), ((4, 3), "float16", Uniform(-9.5, 9.5))],
    {"beta": 2.5, "threshold": INF},
)
ROWS = (
    "lp_norm",
    [((50, 9), "bfloat16", Uniform(-INF, INF))],
    {"p": 1, "dim": [1], "keepdim": True},
)
FLOORS = (
    "foreach_round_off_number",
    [((3, 7), "float32", Uniform(-9, 9)), ((1000,), "float32", Uniform(-9, 9))],
    {"round_mode": 2},
)
TTK = "op_name,input_shapes,input_dtypes,input_data_ranges\n"


def ours(**fields):
    return {"op": "fast_gelu", "shapes": [[2000]], "dtypes": ["float32"]} | fields


def drawn(path):
    (case,) = cases_of(path)
    return case.tensors()[0]


@pytest.mark.parametrize("name", ["ours.jsonl", "atk.json", "cann-bench.csv", "cann-bench.yaml"])
def test_one_set_of_cases_in_each_format(name):
    assert meaning(SAMPLES / name) == [STEEP, ROWS, FLOORS]


def test_ttk_skips_disabled_rows():
    assert meaning(SAMPLES / "ttk.csv") == [STEEP, ROWS, FLOORS, "is_enabled is 0"]


def test_msopst_expands_with_the_last_list_varying_fastest():
    values = Distributed("normal", Uniform(0.1, 1.0))
    norms = [
        ("lp_norm", [(shape, dtype, values)], {"p": 3})
        for shape in ((7, 12), (100,))
        for dtype in ("float16", "float32")
    ]
    assert meaning(SAMPLES / "msopst.json") == [STEEP, *norms]
    assert cases_of(SAMPLES / "msopst.json")[0].thresholds == (0.001, 0.001)


def test_the_data_does_not_depend_on_the_format():
    first, *others = (cases_of(path)[0].tensors()[1] for path in sorted(SAMPLES.iterdir()))
    assert np.unique(first).size == 12
    assert [other.tobytes() for other in others] == [first.tobytes()] * 5


def test_msopst_reads_bin_files_beside_it(file):
    file("input_x.bin", bytes.fromhex("003C00C0"))
    tensor = {"type": "half", "shape": [2], "value": ".\\input_x.bin"}
    assert drawn(file("st.json", [{"op": "FastGelu", "input_desc": [tensor]}])).tolist() == [1, -2]


def test_msopst_takes_listed_values(file):
    tensor = {"type": "float", "shape": [2, 2], "value": [[1, 2], [3, 4]]}
    path = file("st.json", [{"op": "FastGelu", "input_desc": [tensor]}])
    assert drawn(path).tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        *((name, -2, 4) for name in ("uniform", "normal", "beta", "laplace", "triangular")),
        ("relu", 0, 4),
        ("sigmoid", 0.119, 0.983),
        ("tanh", -0.965, 1),
        ("softmax", 0, 0.01),
    ],
)
def test_msopst_distributions(file, name, low, high):
    tensor = {"type": "float", "shape": [2000], "value_range": [-2, 4], "data_distribute": name}
    x = drawn(file("st.json", [{"op": "FastGelu", "input_desc": [tensor]}]))
    assert low <= x.min() < x.max() <= high


def test_ttk_aclnn_leaves_out_the_outputs(file):
    text = (
        "api_name,tensor_view_shapes,tensor_dtypes,output_tensor_indexes,input_data_ranges\n"
        'aclnnFastGeluBackward,"((2,), (2,), (2,))","(\'fp32\',)","(2,)","((None, None), (3, 4))"\n'
    )
    inputs = [((2,), "float32", Uniform(-1, 1)), ((2,), "float32", Uniform(3, 4))]
    assert meaning(file("ttk.csv", text)) == [("fast_gelu_grad", inputs, {})]


def test_ttk_plants_further_numbers(file):
    x = drawn(file("ttk.csv", TTK + 'fast_gelu,"((99,),)",float32,"((1, 2, nan, -0.0, inf),)"'))
    assert (np.isnan(x).sum(), np.isposinf(x).sum(), (np.signbit(x) & (x == 0)).sum()) == (1, 1, 1)


def test_infinite_ends_fill_a_twentieth_each(file):
    x = drawn(file("a.jsonl", ours(ranges=[["-inf", "inf"]])))
    assert x[:100].tolist() == [-INF] * 100
    assert x[-100:].tolist() == [INF] * 100
    assert abs(x[100:-100]).max() <= 1


def test_nan_is_everywhere_for_us_and_in_half_for_cann_bench(file):
    assert np.isnan(drawn(file("a.jsonl", ours(ranges=[["nan", "nan"]])))).all()
    theirs = (
        "{operator: FastGelu, input_shape: [[2000]], dtype: [float32], value_range: [nan, nan]}"
    )
    assert 900 < np.isnan(drawn(file("a.yaml", f"cases: [{theirs}]"))).sum() < 1100


@pytest.mark.parametrize(
    ("dtype", "ends", "values"),
    [
        ("int8", [-1, 2], [-1, 0, 1, 2]),
        ("bool", [0, 1], [False, True]),
        ("uint8", [250, 999], [250, 251, 252, 253, 254, 255]),
        ("int16", ["nan", "nan"], [0]),
        ("float16", [1e9, 1e9], [INF]),
    ],
)
def test_ranges_meet_the_dtype(file, dtype, ends, values):
    x = drawn(file("a.jsonl", ours(dtypes=[dtype], ranges=[ends])))
    assert np.unique(x).tolist() == values


def test_atk_draws_normal_tensors_and_random_scalars(file):
    normal = {"name": "nd", "mean": [50, 50], "std": [2, 2]}
    inputs = [
        {"type": "tensor", "dtype": "fp32", "shape": [2000], "range_values": normal},
        {"name": "b", "type": "scalar", "dtype": "int", "range_values": "default"},
        {"name": "t", "type": "scalar", "dtype": "fp32", "range_values": [7, 8]},
    ]
    (case,) = cases_of(file("atk.json", [{"aclnn_name": "Softplus", "inputs": inputs}]))
    (x,) = case.tensors()
    assert (x.mean(), x.std()) == pytest.approx((50, 2), abs=0.2)
    assert list(case.attributes) == ["threshold"]
    assert 7 < case.attributes["threshold"] < 8


def test_foreach_norm_is_a_norm_of_each_member(file):
    case = "{operator: ForeachNorm, input_shape: [[[5], [6]]], dtype: [half], attrs: {scalar: 3}}"
    cases = cases_of(file("a.yaml", f"cases: [{case}]"))
    assert [(c.shapes, c.attributes) for c in cases] == [([(5,)], {"p": 3}), ([(6,)], {"p": 3})]


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("aclnnSoftplusBackward", "softplus_v2_grad"),
        ("SOFTPLUS-V2-GRAD", "softplus_v2_grad"),
        ("torch.ops.aten.softplus", "softplus_v2"),
        ("npu_fast_gelu_backward", "fast_gelu_grad"),
        ("FastGeluGradCustom", "fast_gelu_grad"),
        (" lp norm v2 ", "lp_norm"),
        ("LpNormV3", "lp_norm_v3"),
        ("FastGeluV2", "fastgeluv2"),
    ],
)
def test_vendor_names(spelling, name):
    assert operator_key(spelling) == name


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"op": "MatMul"}, "it is for another operator, MatMul"),
        ({"dtypes": ["complex64"]}, "the dtype complex64 is not supported"),
        ({"shapes": [[-1, 4]]}, "a shape is dynamic (-1 or -2)"),
    ],
)
def test_reasons_for_skipping(file, fields, reason):
    assert meaning(file("a.jsonl", ours(**fields))) == [reason]


def test_a_file_for_one_operator_serves_a_users_own(file):
    mine, path = tw.operator(lambda x: 2 * x), file("a.jsonl", ours())
    assert [case.skip for case in cases_of(path, mine)] == [""]
    assert [case.skip for case in cases_of(path, tw.softplus_v2)] != [""]
