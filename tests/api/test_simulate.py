from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import tilewright as tw
from tests.ops import exact
from tests.support import assert_accurate, normal, run_python
from tilewright import reference
from tilewright.ascend.lower.kernel import FormulaKernel
from tilewright.errors import ArgumentTypeError, ArgumentValueError, ShapeError


def test_torch_tensors_come_back_as_torch_tensors():
    x = torch.linspace(-4, 4, 99, dtype=torch.bfloat16)
    found = tw.simulate(tw.fast_gelu, x).output
    torch.testing.assert_close(found, (x.double() * torch.sigmoid(1.702 * x.double())).bfloat16())
    assert isinstance(tw.simulate(reference.SoftplusV2Grad, x, x).output, torch.Tensor)


def test_any_layout_and_python_numbers():
    x = normal((30, 40)).astype(">f4").T[::-1]
    found = tw.simulate(tw.softplus_v2_grad, 2.0, x=x, beta=0.5).output
    assert_accurate(found, *exact.softplus_v2_grad(2.0, x, 0.5))


def test_out_is_written_only_if_the_run_is_clean(monkeypatch):
    monkeypatch.setattr(FormulaKernel, "_gets_barriers", False)
    racy = tw.operator(lambda x: (x + 1) * x)
    out = np.zeros(9, np.float32)
    with pytest.raises(tw.SanitizerError):
        tw.simulate(racy, normal(9), out=out, auto_sync=False)
    assert not out.any()


def test_an_empty_result_launches_nothing():
    run = tw.simulate(tw.fast_gelu, np.zeros((0, 3), np.float16))
    assert (run.output.shape, run.launches, run.microseconds, run.tiling.cores) == (
        (0, 3),
        [],
        0,
        0,
    )


def test_runs_are_repeatable_and_independent():
    def run(_):
        found = tw.simulate(tw.lp_norm, normal(100_000), p=3)
        return found.output.tobytes(), found.microseconds

    with ThreadPoolExecutor(3) as threads:
        assert len(set(threads.map(run, range(3)))) == 1


def test_an_estimate_reads_only_shape_and_dtype():
    stand_ins = [
        np.broadcast_to(np.float16(0), (4096, 4096)),
        torch.empty(4096, 4096, dtype=torch.float16, device="meta"),
        SimpleNamespace(shape=(4096, 4096), dtype=np.float16),
        SimpleNamespace(shape=[4096, 4096], dtype="fp16"),
    ]
    assert len({tw.estimate(tw.normalize, x).microseconds for x in stand_ins}) == 1


@pytest.mark.parametrize(
    ("args", "options", "error", "message"),
    [
        ((np.exp, normal(3)), {}, ArgumentTypeError, "pass an operator"),
        ((tw.fast_gelu, normal(3)), {"chip": "A100"}, ArgumentValueError, "'A100' is not known"),
        ((tw.fast_gelu, normal(3)), {"beta": 2}, ArgumentTypeError, "no attribute 'beta'"),
        ((tw.fast_gelu_grad, normal(3), normal(4)), {}, ShapeError, "do not broadcast"),
        ((reference.FastGeluGrad, normal(3)), {}, ArgumentTypeError, "tensor x is missing"),
        ((reference.FastGeluGrad, normal(3), normal(4)), {}, ArgumentValueError, "one shape"),
        ((reference.ForeachRoundOffNumber, normal(3), np.int8(1)), {}, ArgumentTypeError, "a list"),
    ],
)
def test_bad_calls(args, options, error, message):
    with pytest.raises(error, match=message):
        tw.simulate(*args, **options)


def test_the_simulator_loads_on_first_use():
    code = "import sys, tilewright.cli; print([m for m in sys.modules if 'ascend.sim' in m])"
    assert run_python(code) == "[]"
