"""Every built-in and reference operator, in each dtype and layout."""

from math import inf

import numpy as np
import pytest

import tilewright as tw
from tests.ascend.export.trips import DirectLaunch, assert_round_trip
from tests.support import bfloat16, normal
from tilewright import lang, reference
from tilewright.ascend import lower as lowering
from tilewright.errors import TilingError
from tilewright.ops import BUILT_IN

pytestmark = pytest.mark.usefixtures("without_cases")
OPERATORS = BUILT_IN | {kernel.__name__: kernel for kernel in reference.KERNELS.values()}
LAYOUTS = ["standalone", "ops-nn", "direct"]
RUNS = [(), (1,), (7, 143), (100003,), (3, 700001)]
LISTS = [[(5,), (), (0,), (33, 7)], [(100003,), (3,), (2, 3, 4), (70001,)]]
MATRICES = [(1, 1), (300, 1001), (2, 150001), (5000, 3)]
ORDERS = [2.0, 1.0, 3.0, 0.5, -1.0, inf, -inf]


def values(shape, dtype, seed=0):
    """With infinities, a NaN and a huge value once there is room, to take every branch."""
    array = normal(shape, np.float32, seed)
    if array.size > 200000 and np.dtype(dtype).kind != "i":
        array.flat[[5, 77, 199999]] = 3e19 if np.dtype(dtype) != np.float16 else 6e4, -inf, np.nan
    return array.astype(dtype)


def calls(name, dtype):
    """Tensors and attributes. The first few calls are small."""
    op = OPERATORS[name]
    generated = name in BUILT_IN
    if "round" in name.lower():
        for mode in [2, 7, 0, 1, 3, 4, 5, 6, 100]:
            for shapes in LISTS:
                xs = [values(shape, dtype, seed) for seed, shape in enumerate(shapes)]
                mode_tensor = np.array([mode], np.int8)
                yield ([xs], {"round_mode": mode}) if generated else ([xs, mode_tensor], {})
    elif "v3" in name.lower():
        yield [values((1000,), dtype)], {}
        for number, p in enumerate(ORDERS):
            for axis in (-1, 0, 1):
                shape = MATRICES[(number + axis + 1) % 4]
                shape = shape if generated or shape != (2, 150001) else (2, 15001)
                yield [values(shape, dtype)], {"p": p, "axis": axis}
    elif "norm" in name:
        yield [values((9, 100), dtype)], {}
        yield [values((4, 5, 6, 7), dtype)], {"dim": [0, -2], "p": 3.0}
        extra = {"keepdim": True} if name == "lp_norm" else {"eps": 0.5}
        for number, p in enumerate([*ORDERS, 0.0]):
            for turn, dim in enumerate((None, -1, 0)):
                attributes = {"p": p, "dim": dim} | (extra if number % 2 else {})
                yield [values(MATRICES[(number + turn) % 4], dtype)], attributes
    else:
        count = len(op._graph.inputs if generated else op.inputs)
        for number, shape in enumerate(RUNS):
            custom = {"beta": -1.5, "threshold": 2.0} if "softplus" in name.lower() else {}
            yield [values(shape, dtype, n) for n in range(count)], custom if number % 2 else {}
        if generated and count == 2:
            for shapes in [(300, 1), (1, 1001)], [(4, 1, 37), (5, 1)], [(), (5000,)]:
                yield [values(shape, dtype, n) for n, shape in enumerate(shapes)], {}


def matrix():
    """CI runs each operator in each dtype, and in each layout, but not in every pair of those."""
    for first, (name, op) in enumerate(OPERATORS.items()):
        dtypes = lowering.kernel_dtypes(op._graph) if name in BUILT_IN else op.dtypes
        for turn, dtype in enumerate(dtypes, first):
            for layout in LAYOUTS:
                mark = (
                    pytest.mark.ci if layout == LAYOUTS[turn % len(LAYOUTS)] else pytest.mark.slow
                )
                yield pytest.param(name, dtype, layout, id=f"{name}-{dtype}-{layout}", marks=mark)


def travel(name, dtype, layout, folder, chip="910B2", count=None):
    op, cases = OPERATORS[name], list(calls(name, dtype))[:count]
    if layout == "direct":
        direct = DirectLaunch(op, folder)
        for tensors, attributes in cases:
            direct.assert_round_trip(tensors, attributes)
    else:
        loaded = tw.load(tw.export(op, folder, layout=layout, chip=chip))
        for tensors, attributes in cases:
            assert_round_trip(op, loaded, tensors, attributes, chip)


@pytest.mark.parametrize(("name", "dtype", "layout"), list(matrix()))
def test_every_operator_dtype_and_layout(name, dtype, layout, tmp_path):
    travel(name, dtype, layout, tmp_path)


@pytest.mark.ci
@pytest.mark.parametrize("name", [*BUILT_IN, "SoftplusV2Grad", "LpNormV3"])
def test_the_310b(name, tmp_path):
    travel(name, np.float16, "standalone", tmp_path, "310B", count=8)


@pytest.mark.parametrize(
    ("name", "dtype", "layout", "count"),
    [
        ("softplus_v2_grad", bfloat16, "standalone", 4),
        ("lp_norm", np.float32, "ops-nn", 4),
        ("ForeachRoundOffNumber", np.int16, "ops-nn", 4),
        ("LpNormV3", np.float16, "standalone", 2),
        ("foreach_round_off_number", np.float16, "direct", 4),
    ],
)
def test_a_sample_of_them(name, dtype, layout, count, tmp_path):
    travel(name, dtype, layout, tmp_path, count=count)


@pytest.mark.ci
def test_a_project_asks_the_chip_for_its_cores_and_ub(tmp_path):
    loaded = tw.load(tw.export(tw.normalize, tmp_path))
    small = tw.kernel.Chip("small", 5, 32768, select_scratch=8192)  # a quirk is compiled in
    assert_round_trip(tw.normalize, loaded, [values((70, 3001), np.float32)], {}, small)


@pytest.mark.ci
@pytest.mark.parametrize("layout", ["standalone", "ops-nn"])
def test_empty_tensors_and_refusals(layout, tmp_path):
    loaded = tw.load(tw.export(tw.lp_norm, tmp_path, layout=layout))
    for shape, dim in [((0, 5), 1), ((0, 5), 0), ((0,), None)]:
        assert_round_trip(tw.lp_norm, loaded, [values(shape, np.float32)], {"dim": dim})
    with pytest.raises(TilingError, match=r"pass axes that the tensor has; got .*dim 2"):
        loaded(values((3, 4), np.float32), dim=2)


@tw.operator
def centre(x):
    mean = lang.mean(x, -1, keepdim=True)
    return x - mean, mean


@pytest.mark.ci
@pytest.mark.parametrize("layout", ["ops-nn", "direct"])
def test_a_reduction_of_the_last_axis(layout, tmp_path):
    like = [[values(3, np.float16)]]
    if layout == "direct":
        DirectLaunch(centre, tmp_path, like).assert_round_trip([values((9, 70), np.float16)], {})
        return
    loaded = tw.load(tw.export(centre, tmp_path, like=like, layout=layout))
    for shape in (), (5, 0), (3, 4, 70), (5000, 1), (2, 150001):
        assert_round_trip(centre, loaded, [values(shape, np.float16)], {})


@pytest.mark.ci
def test_the_host_refuses_what_the_kernel_would_overrun(tmp_path):
    loaded = tw.load(tw.export(reference.ForeachRoundOffNumber, tmp_path))
    x, mode = np.ones(8, np.float32), np.array([1], np.int8)
    with pytest.raises(TilingError, match="pass from 1 to 256 tensors in x"):
        loaded([x] * 257, mode)
    with pytest.raises(TilingError, match="a tensor of y has the wrong shape"):
        loaded([x], mode, out=[np.empty(7, np.float32)])
