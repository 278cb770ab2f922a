"""A signal stops a long call. Each call here would run for hours, so a miss is a timeout."""

import numpy as np
import pytest

import tilewright as tw
from tests.support import assert_accurate, normal, run_python, wide
from tilewright import lang
from tilewright.cpu import launches

CALLS = """
    import signal, numpy as np, tilewright as tw
    from tilewright import lang
    from tilewright.api.dispatch import Dispatcher
    from tilewright.cpu.runtime.native import runtime
    {prelude}
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    v = np.broadcast_to(np.float32(1), 1 << 23)
    formula = lambda a, b, *, dim=None: lang.sum(lang.tanh(a * b), dim)
    plain, each = (Dispatcher(make(formula)._formula) for make in (tw.operator, tw.foreach))
    plain._cpu.run = each._cpu.run = runtime().run_in_openmp
    for op, a, b, dim in [
        (plain, v[:, None], v, None),
        (plain, v[:, None], v[: 1 << 20], 0),
        (plain, v[: 1 << 20, None], v, 1),
        (each, [v[: 1 << 18, None]] * 300, [v[: 1 << 18]] * 300, None),
    ]:
        # The timer starts once the plan is made, so that it fires in native code.
        run = op._cpu.run
        op._cpu.run = lambda *args: (signal.setitimer(signal.ITIMER_REAL, 0.05), run(*args))
        try:
            op.call((a, b), dict(dim=dim))
        except KeyboardInterrupt:
            print("stopped", end=" ")
        op._cpu.run = run
    print(tw.lp_norm(np.ones(1 << 20, np.float32)))
"""


@pytest.mark.parametrize(
    ("threads", "prelude"),
    [("1", ""), ("3", ""), ("2", "import tilewright.torch")],
    ids=["alone", "workers", "openmp"],
)
def test_ctrl_c_stops_a_long_call_and_the_next_one_works(threads, prelude):
    printed = run_python(CALLS.format(prelude=prelude), TILEWRIGHT_NUM_THREADS=threads)
    assert printed == "stopped " * 4 + "1024.0"


@pytest.mark.parametrize(("shape", "dim"), [((40, 70001), 1), ((4100, 300), 0), ((900001,), 0)])
def test_work_cut_into_slices_gives_the_same_values(shape, dim, monkeypatch):
    monkeypatch.setattr(launches, "_SLICE_OPERATIONS", 1)
    monkeypatch.setattr(launches, "_ENOUGH_TILES", 1)
    x = abs(normal(shape))
    launches.plan_work.cache_clear()
    result = tw.operator(lambda x: x / lang.sum(x, dim, keepdim=True))(x)
    launches.plan_work.cache_clear()
    assert_accurate(result, wide(x) / np.sum(wide(x), dim, keepdims=True))
