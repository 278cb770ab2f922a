"""Which dtype a result has, and what integers do beside floats. The evaluator runs most."""

import itertools

import numpy as np
import pytest
import torch

import tilewright as tw
from tests.support import bfloat16
from tilewright import lang
from tilewright.errors import DTypeError, FormulaError
from tilewright.ir.dtypes import type_of
from tilewright.ir.evaluate import evaluate
from tilewright.ir.results import specialised_results

INTEGERS = "bool", "int8", "uint8", "int16", "int32", "int64"
ONE = np.float32([1])


def results(formula, *tensors, **attributes):
    """Each result in its stored dtype, without compiling anything."""
    op = tw.operator(formula)
    graph = op._formula.graph_for(op._formula.signature.sort(tensors, attributes))
    roots = specialised_results(graph, list(map(type_of, tensors)), graph.bind(attributes))
    values = evaluate(graph, tensors, attributes)
    return [value.astype(root.dtype) for root, value in zip(roots, values, strict=True)]


WITHOUT_FLOATS = [
    lambda f, a, b: a + b,
    lambda f, a, b: a * b * 3,
    lambda f, a, b: a * 1.0 + b,
    lambda f, a, b: a / 1 + b,
    lambda f, a, b: (a & b) ^ (~a | b),
    lambda f, a, b: (a < b) | (a == 1),
    lambda f, a, b: f.where(a > b, a, b),
    lambda f, a, b: f.where(a > b, 1, 0),
    lambda f, a, b: f.maximum(a, b),
    lambda f, a, b: f.sum(a) + b,  # a sum of rank 0 does not widen a tensor
    lambda f, a, b: f.sum(a, 0, True) + b,
    lambda f, a, b: f.prod(a * b, 0),
    lambda f, a, b: f.sigmoid(a) * b,
    lambda f, a, b: f.isfinite(a) & f.any(b != 0),
]


@pytest.mark.parametrize("number", range(len(WITHOUT_FLOATS)))
def test_without_a_float_tensor_all_is_as_in_pytorch(number):
    formula = WITHOUT_FLOATS[number]
    for first, second in itertools.product(INTEGERS, repeat=2):
        a, b = (
            np.array([0, 1, 100, -128, 7]).astype(first),
            np.array([1, 0, 3, -1, 7]).astype(second),
        )
        expected = formula(torch, torch.from_numpy(a), torch.from_numpy(b)).numpy()
        (found,) = results(lambda a, b: formula(lang, a, b), a, b)
        assert found.dtype == expected.dtype, (first, second)
        np.testing.assert_allclose(found, expected, 1e-6, 1e-30)


def test_an_attribute_counts_by_its_type():
    op, i = tw.operator(lambda i, *, alpha=1: i * alpha), np.int64([2**53 + 1])
    assert op(i, alpha=3).tolist() == [3 * 2**53 + 3]
    assert op(i, alpha=3.0).dtype == np.float32
    assert op(torch.from_numpy(i), alpha=3).tolist() == [3 * 2**53 + 3]


@pytest.mark.parametrize(
    ("formula", "m", "expected"),
    [
        (lambda x, m: x * (m * m), np.int8([100]), 10000),
        (lambda x, m: x * (m - 3), np.uint8([1]), -2),
        (lambda x, m: x * -m, np.int8([-128]), 128),
        (lambda x, m: x * m**-1, np.int8([4]), 0.25),
        (lambda x, m: x * (m * m), np.int64([2**40]), 2.0**80),
        (lambda x, m: x * (m + m - 1), np.int64([2**63 - 1]), 2.0**64),
        (lambda x, m: x * (m + 1 - m), np.int64([2**60]), 1),
        (lambda x, m: x * (m + 1 == m), np.int64([2**60]), 0),
        (lambda x, m: x * (m * m > m), np.int64([2**32]), 1),
        (lambda x, m: x * (m > m - 1), np.uint64([2**64 - 1]), 1),
        (lambda x, m: x * ((m * m) >> 4), np.int8([100]), 625),
        (lambda x, m: x * ((m + 1) % 2), np.int32([2**31 - 1]), 0),
        (lambda x, m: x * (m + m), np.array([True]), 2),
        (lambda x, m: x * (m & 2), np.int8([1]), 1),  # logical
        (lambda x, m: x * lang.bitwise_and(m, 2), np.int8([1]), 0),
        (lambda x, m: x * lang.cast(m * m, "int8"), np.int8([100]), 16),
        (lambda x, m: x * (lang.cast(m, "int8") * m), np.int8([100]), 16),
        (lambda x, m: x * (lang.cast(m, "int8") & 2), np.int8([1]), 0),
        (lambda x, m: x * lang.sum(m), np.int32([2**31 - 1, 5, -(2**31) + 1]), 5),
    ],
)
def test_beside_a_float_an_integer_is_a_plain_number(formula, m, expected):
    assert (
        tw.operator(formula)(ONE, m).tolist() == results(formula, ONE, m)[0].tolist() == [expected]
    )


def test_the_dtypes_of_results_beside_a_float():
    def formula(x, w, i):
        return {
            "float32": [x * w, x, x > 0, i, i // 2, lang.cast(x, "float16") * 2, lang.sum(x > 0)],
            "float16": [lang.cast(x * w, x.dtype)],
            "bfloat16": [lang.cast(i, "bf16")],
            "float64": [lang.cast(x, np.float64)],
            "int8": [lang.cast(x, torch.int8), lang.cast(x, "int8") + 1],
            "int64": [lang.sum(lang.cast(x > 0, "bool"))],
            "bool": [lang.isnan(x), ~lang.isfinite(x), lang.any(x > 0), lang.all(i)],
        }

    names = []

    def flat(x, w, i):
        groups = formula(x, w, i)
        names[:] = [name for name, group in groups.items() for _ in group]
        return [each for group in groups.values() for each in group]

    found = results(flat, np.float16([1]), ONE, np.int32([1]))
    assert [result.dtype.name for result in found] == names


def test_a_cast_rounds_and_a_number_keeps_its_digits():
    op = tw.operator(lambda x: (lang.cast(x, "bfloat16") * 1, lang.cast(x, "float64") * 0.1 - 0.1))
    assert op(np.float32([1.003]))[0].tolist() == [float(bfloat16(1.003))]
    assert op(ONE)[1].tolist() == [0]
    assert tw.operator(lambda x: lang.cast(lang.cast(x, "f64") * 0.1, "f64"))(ONE).tolist() == [0.1]


def test_int16_that_is_only_copied_stays_int16():
    op = tw.operator(lambda x: (lang.floor(x) * 1.0, lang.frac(x), lang.round_odd(x) / 1))
    np.testing.assert_array_equal(op(np.int16([3])), np.int16([[3], [0], [3]]), strict=True)


@pytest.mark.parametrize(
    ("formula", "dtype", "message"),
    [
        (lambda x: x - x, bool, "- does not take bool"),
        (lambda x: lang.mean(x), np.int32, "lang.mean does not take int32"),
        (lambda x: ~(x / 2), np.int32, "~ does not take float32"),
        (lambda x, *, dim=0: lang.sum(x, dim) ^ 1, np.float16, r"\^ does not take float16"),
        (lambda x, *, n=0.5: x >> n, np.int8, ">> does not take float32"),
    ],
)
@pytest.mark.parametrize("convert", [np.asarray, lambda x: torch.from_numpy(x).to("meta")])
def test_a_wrong_dtype_is_refused_at_its_line(formula, dtype, message, convert):
    inner = tw.operator(formula)
    for op in inner, tw.operator(lambda x: inner(x) * 2):
        with pytest.raises(DTypeError, match=message) as caught:
            op(convert(np.ones(2, dtype)))
        assert isinstance(caught.value, FormulaError)
        assert (caught.value.file, caught.value.line) == (__file__, formula.__code__.co_firstlineno)
