"""The checks that every target passes, but for float64, which the AI Core has not."""

from functools import partial

import numpy as np
import pytest
import torch

import tilewright as tw
from tests.ascend.lower.checks import simulate
from tests.dtype_checks import COMPUTED, INTEGERS, DTypeChecks, any_integers, assert_equal
from tests.support import assert_accurate, normal, wide
from tilewright import lang
from tilewright.call.tensors import as_array, to_torch
from tilewright.errors import DTypeError
from tilewright.kernel import Chip

ON_THE_CHIP = [dtype for dtype in COMPUTED if dtype != "float64"]
every_cast = tw.operator(lambda x: tuple(lang.cast(x, target) for target in ON_THE_CHIP))


@pytest.fixture
def run():
    return partial(simulate, chip=Chip("two cores", 2, 196608))


class TestOnTheAICore(DTypeChecks):
    test_float64_saturates_too = test_trigonometry_is_right_for_every_argument = None

    @pytest.mark.parametrize("source", ON_THE_CHIP)
    def test_every_cast_in_range_is_pytorchs(self, run, source):
        if source in INTEGERS:
            x = to_torch(any_integers(source, 201))
        else:
            x = torch.linspace(0, 127.4, 201).to(getattr(torch, source))
        results = run(every_cast, as_array("x", x))
        assert_equal(results, [x.to(getattr(torch, target)) for target in ON_THE_CHIP])

    def test_float64_beside_float32(self, run):
        with pytest.raises(DTypeError, match="no float64"):
            run(tw.operator(lambda x: lang.cast(x, "float64") + 1), np.float32([1]))

    def test_float_remainders_are_exact(self, run):
        super().test_float_remainders_are_exact(run, np.float32)

    @pytest.mark.parametrize("dim", [0, 1])
    def test_float_products_and_variances(self, run, dim):
        """Partial products are float32 here, so the factors are not extreme."""
        x = np.exp(normal((70, 90), scale=0.3))
        op = tw.operator(lambda x: (lang.prod(x, dim), lang.var(lang.log(x), dim)))
        product, variance = run(op, x)
        assert_accurate(product, wide(x).prod(dim))
        assert_accurate(variance, np.log(wide(x)).var(dim, ddof=1))
