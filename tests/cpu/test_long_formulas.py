"""The code that a first call compiles grows no faster than the formula. Counted, not timed."""

import numpy as np
import pytest

import tilewright as tw
from tests.support import assert_accurate, normal, wide
from tilewright import lang
from tilewright.cpu import compiled, launches, machine
from tilewright.ir.dtypes import type_of
from tilewright.schedule.layout import View
from tilewright.schedule.specialise import specialise

STEPS = {  # 660 of the last are just within the limit of 2,000 operations
    "centre": lambda x, turn: x - lang.mean(x, -1, True),
    "power": lambda x, turn: (x + 1) ** x,
    "never alike": lambda x, turn: (x + turn) ** x,
}


def chain(step, count):
    def formula(x):
        for turn in range(count):
            x = step(x, turn)
        return x

    return tw.operator(formula)


def lines_of_each_kernel(op, monkeypatch):
    """Of LLVM IR, which is written but not compiled."""
    x, host = np.ones((2, 8), np.float32), machine.host()
    monkeypatch.setattr(compiled, "address", lambda *_: 0)
    request = launches.WorkRequest(
        specialise(op._graph, {}, [type_of(x)]).roots, (View.of(x),), (), False, host
    )
    kernels = {launch.kernel for launch in launches.plan_work.__wrapped__(request).launches}
    return [compiled.source(each, host, "k").count("\n") for each in kernels]


@pytest.mark.parametrize("step", STEPS)
def test_code_grows_linearly_and_no_kernel_is_large(step, monkeypatch):
    short, long = (lines_of_each_kernel(chain(STEPS[step], n), monkeypatch) for n in (33, 660))
    assert sum(long) < 2 * 20 * sum(short)  # for 20 times the operations
    assert max(short + long) < 4000


def test_functions_that_are_called_and_not_inlined_give_the_same_values():
    def formula(x, m):
        return sum(m.sin(x * k) ** 2 + (abs(x) + k) ** 0.3 + m.tanh(x + k) for k in range(1, 7))

    x = np.rint(normal(150, scale=3000))
    assert_accurate(tw.operator(lambda x: formula(x, lang))(x), formula(wide(x), np))
