"""Exports from example calls: their dtype columns, their variants, and what they refuse."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

import tilewright as tw
from tests.ascend.export.trips import DirectLaunch, flat
from tests.support import assert_same_bits, bfloat16, normal
from tilewright import lang, reference
from tilewright.api.export_calls import Reloaded
from tilewright.ascend.isa.chips import find_chip
from tilewright.errors import (
    ArgumentTypeError,
    ArgumentValueError,
    DTypeError,
    ExportError,
    TilingError,
)

pytestmark = pytest.mark.usefixtures("without_cases")
slow = pytest.mark.slow
X16, X32 = normal((9, 70), np.float16), normal((9, 70), np.float32)
W16, W32 = normal(70, np.float16, 1), normal(70, np.float32, 2)


@tw.operator(outputs=("y", "rstd"))
def rms_norm(x, gamma, bias=None, *, eps=1e-6):
    rstd = lang.rsqrt(lang.mean(x * x, -1, True) + eps)
    y = x * rstd * gamma
    return lang.cast(y if bias is None else y + bias, x.dtype), lang.cast(rstd, "float32")


@tw.operator
def shifted(x, bias=None):
    return x * 2 if bias is None else x + bias


@tw.operator
def polynomial(x, *, terms=(1, 2), times=1, kind="plain", limit=None):
    for _ in range(times):
        x = sum(factor * x**power for power, factor in enumerate(terms))
    x = -x if kind == "negated" else x
    return x if limit is None else lang.minimum(x, limit)


@tw.operator(outputs=("weight", "velocity", "size"))
def momentum(weight, velocity, gradient, *, rate=0.5):
    velocity = 0.25 * velocity + gradient
    return weight - rate * velocity, velocity, lang.abs(gradient)


@tw.operator
def sinkhorn(x, *, count=5):
    for _ in range(count):
        x = x / lang.sum(x, -1, True)
        x = x / lang.sum(x, -2, True)
    return x


def prototype(op, folder, **options):
    (path,) = tw.export(op, folder, **options).glob("[!.]*.json")
    return json.loads(path.read_text())[0]


def tensors_of(found):
    tensors = found["input_desc"] + found["output_desc"]
    return [(each["name"], each["param_type"], *each["type"]) for each in tensors]


def assert_as_simulated(op, loaded, *tensors, **attributes):
    """The simulated formula is held to PyTorch elsewhere."""
    run = tw.simulate(loaded, *tensors, **attributes)
    assert run.findings == []
    copies = [np.copy(t) if isinstance(t, np.ndarray) else t for t in tensors]
    expected = tw.simulate(op, *copies, **attributes).output
    for found, wanted in zip(flat(run.output), flat(expected), strict=True):
        assert_same_bits(found, wanted)


def test_examples_give_the_columns_and_names(tmp_path):
    described = SimpleNamespace(shape=(3, 70), dtype="bfloat16")
    like = [[X16, W32], [X16, W32, W16], [X32, W32, W32, {"eps": 0.1}], [described, W32, None]]
    found = prototype(rms_norm, tmp_path, name="RmsNormV2", like=like)
    assert found["op"] == "RmsNormV2"
    assert tensors_of(found) == [
        ("x", "required", "fp16", "float", "bfloat16"),
        ("gamma", "required", "float", "float", "float"),
        ("bias", "optional", "fp16", "float", "bfloat16"),
        ("y", "required", "fp16", "float", "bfloat16"),
        ("rstd", "required", "float", "float", "float"),
    ]


def test_mixed_dtypes_and_an_optional_tensor_reload(tmp_path):
    like = [[X16, W32], [X16, W16, W32], [X32, W32, W32]]
    loaded = tw.load(tw.export(rms_norm, tmp_path, like=like))
    y, rstd = loaded(X16, W32, eps=0.5)
    x = X16.astype(np.float64)
    exact = 1 / np.sqrt((x * x).mean(-1, keepdims=True) + 0.5)
    assert (y.dtype, rstd.dtype) == (np.float16, np.float32)
    np.testing.assert_allclose(rstd, exact, rtol=1e-6)
    np.testing.assert_allclose(y, x * exact * W32, rtol=1e-3, atol=1e-6)
    assert_as_simulated(rms_norm, loaded, X16, W16, W32)
    with pytest.raises(DTypeError, match="does not take x of float32, gamma of float16"):
        loaded(X32, W16)


@pytest.mark.ci
@pytest.mark.parametrize("layout", ["ops-nn", pytest.param("standalone", marks=slow)])
def test_a_result_may_change_its_dtype_with_an_optional_tensor(layout, tmp_path):
    like = [[X16], [X16, W32], [X32, W32]]
    loaded = tw.load(tw.export(shifted, tmp_path, like=like, layout=layout))
    assert_same_bits(loaded(X16), X16 * np.float16(2))
    assert_same_bits(loaded(X16, W32), X16 + W32)
    with pytest.raises(TilingError, match="y has the wrong dtype"):
        loaded(X16, out=np.empty_like(X32))


def test_without_examples_an_optional_tensor_may_be_given_or_not(tmp_path):
    floats = "fp16", "float", "bfloat16"
    assert tensors_of(prototype(shifted, tmp_path)) == [
        ("x", "required", *floats),
        ("bias", "optional", *floats),
        ("y", "required", *floats),
    ]
    readme = (tmp_path / "README.md").read_text()
    assert "| 0 | bias given |\n| 1 | bias left out |" in readme


def test_traced_attributes_become_variants_and_other_values_are_refused(tmp_path):
    calls = [{}, {"times": 2}, {"terms": [0.5, 0, 3], "kind": "negated", "limit": 1.0}]
    found = prototype(polynomial, tmp_path, like=[[X32, each] for each in calls])
    assert [(each["type"], each["default_value"]) for each in found["attr"]] == [
        ("list_float", [1, 2]),
        ("int", 1),
        ("string", "plain"),
        ("float", "nan"),
    ]
    loaded, x = tw.load(tmp_path), np.float32([1, -2])
    assert loaded(x, limit=None).tolist() == [3, -3]
    assert loaded(x, times=2).tolist() == [7, -5]
    assert loaded(x, **calls[2] | {"limit": -4.0}).tolist() == [-4, -12.5]
    for attributes, message in [
        ({"times": 3}, "only for times=1, 2;"),
        ({"kind": "other"}, "only for kind='.*', '.*';"),
        ({"terms": [1]}, "only for terms="),
        ({"limit": 2.0}, "no variant for this combination"),
        ({"times": 2, "kind": "negated"}, "no variant for this combination"),
    ]:
        with pytest.raises(TilingError, match=message):
            loaded(x, **attributes)


def test_a_result_in_place_is_an_output_with_the_inputs_name(tmp_path):
    found = prototype(momentum, tmp_path, like=[[X32, X32, X16]])
    assert [each["name"] for each in found["output_desc"]] == ["weight", "velocity", "size"]
    assert_as_simulated(momentum, tw.load(tmp_path), X32, X32 + 1, X16, rate=0.125)


@tw.operator
def offset(x, *, by=1):
    return x + by


@pytest.mark.parametrize(
    ("like", "kind", "results"),
    [
        (None, "float", ["fp16", "float", "bfloat16"]),
        ([[X16]], "float", ["fp16"]),
        ([[np.int64([1])], [X16]], "int", ["int64", "fp16"]),
        ([[np.int8([1])], [X16, {"by": 0.5}]], "float", ["int8", "fp16"]),
    ],
)
def test_a_number_is_an_int_only_where_it_must_be(like, kind, results, tmp_path):
    found = prototype(offset, tmp_path, like=like)
    assert (found["attr"][0]["type"], found["output_desc"][0]["type"]) == (kind, results)


def test_a_number_that_is_divided_as_an_integer_is_an_int(tmp_path):
    parity = tw.operator(lambda x, *, n=0: x * (n * n % 7))
    assert prototype(parity, tmp_path, name="Parity", like=[[X32]])["attr"][0]["type"] == "int"


def test_a_formula_of_integers_gets_integer_columns_and_exact_attributes(tmp_path):
    @tw.operator
    def masked(x, *, bits=0):
        return x ^ bits

    found = prototype(masked, tmp_path)
    assert found["input_desc"][0]["type"] == ["int32", "int64", "int16", "int8", "uint8"]
    assert tw.load(tmp_path)(np.int64([3]), bits=2**60 + 1).tolist() == [2**60 + 2]


@slow
def test_a_float_attribute_must_be_whole_where_it_meets_integers(tmp_path):
    x = np.int8([127])
    loaded = tw.load(tw.export(offset, tmp_path / "a", like=[[x], [X16, {"by": 0.5}]]))
    assert_same_bits(loaded(x, by=2), np.int8([-127]))
    assert_same_bits(loaded(X16, by=2), X16 + np.float16(2))
    for by in 0.5, 2**25:
        with pytest.raises(TilingError, match="by a whole number"):
            loaded(x, by=by)
    loaded = tw.load(tw.export(offset, tmp_path / "b", like=[[x], [x, {"by": 0.5}]]))
    assert_same_bits(loaded(x, by=2), np.int8([-127]))
    assert_same_bits(loaded(x, by=0.25), np.float32([127.25]))


@slow
def test_arms_that_differ_in_dtype_are_variants(tmp_path):
    @tw.operator
    def narrowed(x, *, to="half"):
        return lang.switch(to, {"half": lang.cast(x, "float16"), "byte": lang.cast(x, "int8")})

    loaded = tw.load(tw.export(narrowed, tmp_path))
    assert_same_bits(loaded(W32), W32.astype(np.float16))
    assert_same_bits(loaded(W32, to=1), W32.astype(np.int8))


def test_a_long_chain_takes_no_more_functions_than_a_short_one(tmp_path):
    def functions(count):
        folder = tw.export(sinkhorn, tmp_path / str(count), like=[[X32, {"count": count}]])
        return (folder / "op_kernel/sinkhorn.h").read_text().count("inline void")

    assert functions(20) == functions(10)


def test_a_kernel_class_keeps_the_dtypes_of_its_examples(tmp_path):
    found = prototype(reference.FastGeluGrad, tmp_path, name="Mine", like=[[X32, X32]])
    assert (found["op"], found["output_desc"][0]["type"]) == ("Mine", ["float"])
    with pytest.raises(DTypeError, match=r"like\[0\] has the dtypes \(float32, float16\)"):
        tw.export(reference.FastGeluGrad, tmp_path, like=[[X32, X16]])


@tw.operator
def repeated(x, *, count):
    return sum(x for _ in range(count))


@pytest.mark.parametrize(
    ("op", "options", "error", "message"),
    [
        (shifted, {"like": [X32, W32]}, ArgumentTypeError, "a list of calls"),
        (shifted, {"like": []}, ArgumentValueError, "has no example"),
        (shifted, {"like": [[X32], [None]]}, ArgumentTypeError, r"like\[1\]: x is a NoneType"),
        (shifted, {"like": [[X32, {"gain": 1}]]}, ArgumentTypeError, "no attribute 'gain'"),
        (shifted, {"like": [[X32.astype(float)]]}, DTypeError, r"like\[0\]: .*float64"),
        (shifted, {"like": [[X16, W32], [X16, W32[0]]]}, ExportError, "a tensor has rank 0"),
        (shifted, {"name": "my op"}, ExportError, "'my op' is not safe"),
        (shifted, {"name": ""}, ExportError, "'' is not safe"),
        (shifted, {"name": 3}, ArgumentTypeError, "pass a string"),
        (rms_norm, {"like": [[X32]]}, ArgumentTypeError, "the tensor gamma is missing"),
        (rms_norm, {"like": [[X32, W32, {"eps": "a"}]]}, ArgumentTypeError, "pass a number"),
        (repeated, {}, ExportError, "needs the value of count"),
        (polynomial, {"like": [[X32], [X32, {"kind": 1}]]}, ExportError, "kind is Int and String"),
    ],
)
def test_bad_examples_are_refused_and_nothing_is_written(op, options, error, message, tmp_path):
    with pytest.raises(error, match=message):
        tw.export(op, tmp_path / "project", **options)
    assert list(tmp_path.iterdir()) == []


@slow
def test_every_column_has_every_variant(tmp_path):
    like = [[X16, {"count": 1}], [X32, {"count": 5}], [X32.astype(bfloat16), {"count": 40}]]
    loaded = tw.load(tw.export(sinkhorn, tmp_path, like=like))
    for x, count in [(X16, 40), (X32, 1), (X32, 5), (normal((300, 1001)), 5)]:
        assert_as_simulated(sinkhorn, loaded, np.abs(x) + x.dtype.type(1), count=count)


@slow
def test_a_python_number_is_a_float32_input(tmp_path):
    loaded = tw.load(tw.export(shifted, tmp_path, like=[[X16, 1.0]]))
    assert_same_bits(loaded(np.float16([-65504]), 66000.5), np.float16([496.5]))


@slow
def test_lists_may_be_optional_and_in_place(tmp_path):
    loaded = tw.load(tw.export(tw.foreach(shifted), tmp_path / "a"))
    assert_same_bits(loaded([X32, W32], [])[1], W32 * 2)
    assert_same_bits(loaded([X32, W32], [X32, W32 + 1])[1], W32 + (W32 + 1))
    op, lists = tw.foreach(momentum), [[X32, W32], [X32 + 1, W32 + 1], [X16, W16]]
    run = tw.simulate(tw.load(tw.export(op, tmp_path / "b", like=[lists])), *lists)
    assert run.findings == []
    assert_same_bits(run.output[1][1], np.float32(0.25) * (W32 + 1) + W16)


@slow
def test_a_direct_project_has_the_same_variants(tmp_path):
    direct = DirectLaunch(rms_norm, tmp_path / "a", [[X16, W32], [X16, W16, W32], [X32, W32, W32]])
    for tensors in [X16, W32, None], [X16, W16, W32], [X32, W32, None]:
        direct.assert_round_trip(tensors, {"eps": 0.5})
    direct = DirectLaunch(sinkhorn, tmp_path / "b", [[X32, {"count": 1}], [X32, {"count": 2}]])
    direct.assert_round_trip([np.abs(X32)], {"count": 2})


@slow
def test_reloading_serves_calls_that_no_one_project_can():
    calls = [([X16, W32], {}), ([X16, W32[0, ...]], {}), ([X16, None], {})]
    reloaded = Reloaded(shifted, find_chip("910B2"))
    reloaded.prepare(calls)
    for tensors, attributes in [*calls, ([X32, W16], {})]:
        loaded, keywords = reloaded.translate(tensors, attributes)
        assert_same_bits(loaded(**keywords), shifted(*tensors))
