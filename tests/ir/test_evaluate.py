"""The evaluator is the other tests' reference, so it is held to independent values here."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import tilewright as tw
from tests import formulas
from tests.ops import exact, tables
from tests.support import any_bits, assert_accurate, assert_same_bits, normal
from tilewright import lang
from tilewright.ir.evaluate import evaluate


@pytest.mark.parametrize("row", tables.WORKED + tables.HARD, ids=str)
def test_known_value(row):
    (result,) = evaluate(getattr(tw, row.operator)._graph, row.arrays(), row.attributes)
    assert_accurate(result.astype(row.dtype), np.array(row.expected, float), absolute=1e-43)


@pytest.mark.parametrize("mode", [name for name, _ in tables.ROUNDED])
def test_rounding(mode):
    x = np.append(any_bits(np.float64, 2000), [0.49999999999999994, -2.5, 2.0**52 - 0.5])
    (result,) = evaluate(tw.foreach_round_off_number._graph, [x], {"round_mode": mode})
    assert_same_bits(result, exact.rounded(x, mode))


def test_formulas_agree_with_pytorch():
    x, weight = (torch.from_numpy(normal(shape, np.float64)) for shape in ((4, 5, 6), 6))
    rest = tw.operator(
        lambda x: lang.erf(x) + lang.expm1(lang.min(x, [0, 2], True)) - lang.log(x * x)
    )
    for op, inputs, expected in [
        (formulas.softmax, [x], x.softmax(-1)),
        (formulas.layer_norm, [x, weight, -weight], functional.layer_norm(x, [6], weight, -weight)),
        (formulas.mish, [x], functional.mish(x)),
        (rest, [x], x.erf() + x.amin([0, 2], True).expm1() - (x * x).log()),
    ]:
        arrays = [tensor.numpy() for tensor in inputs]
        assert_accurate(evaluate(op._graph, arrays, {})[0], expected.numpy(), 1e-14)
        assert_accurate(op(*arrays), expected.numpy(), 1e-14)
