"""On the 950 a chain of elementwise steps is one vector function, simulated and exported."""

import numpy as np
import pytest
import torch

import tilewright as tw
from tests import formulas
from tests.ascend.lower.checks import simulate
from tests.support import assert_accurate, bfloat16, normal
from tilewright import lang
from tilewright.errors import ArgumentValueError


def on_pipe_v(run):
    return {span.name for span in run.launches[0].spans() if span.pipe.name == "V"}


def double(x):
    return torch.from_numpy(x.astype(float))


@tw.operator
def mixed(x, i):
    """Several results, with elements of each width, and steps that registers cannot do."""
    rounded = lang.cast(lang.where(x > 0, x * 9, -x), "int8")
    return lang.cast(lang.exp(x) / 3, x.dtype), rounded, lang.cast(lang.gcd(i, 360) << 2, "int64")


def check_mixed(op):
    x, i = normal(333, np.float16), np.arange(-100, 233, dtype=np.int32)
    run = tw.simulate(op, x, i, chip="950")
    assert run.findings == []
    assert_accurate(run.output[0], double(x).exp() / 3)
    single = x.astype(np.float32)
    np.testing.assert_array_equal(run.output[1], np.where(x > 0, single * 9, -single).astype("i1"))
    np.testing.assert_array_equal(run.output[2], np.gcd(i, 360) << 2)


@pytest.mark.parametrize("dtype", [np.float32, bfloat16])
def test_a_map_is_one_vector_function_with_no_scratch(dtype):
    x = normal(1001, dtype)
    run = tw.simulate(tw.fast_gelu, x, chip="950")
    assert (run.findings, on_pipe_v(run)) == ([], {"vector function"})
    assert not any("scratch" in buffer.name for buffer in run.launches[0].buffers)
    assert_accurate(run.output, double(x) * (1.702 * double(x)).sigmoid())


def test_chains_lie_between_reductions():
    x = normal((37, 301))
    assert_accurate(simulate(formulas.softmax, x, chip="950"), double(x).softmax(-1))


def check_long_rows(op):
    x = normal((256, 1024), np.float16)
    run = tw.simulate(op, x, chip="950")
    assert_accurate(run.output, double(x) / double(x).abs().sum(-1, True))
    assert (run.findings, run.advice) == ([], [])
    return run


row_shares = tw.operator(lambda x: x / lang.sum(abs(x), -1, True))


def test_a_total_is_spread_over_all_rows_in_one_call():
    assert "BroadcastRows" in on_pipe_v(check_long_rows(row_shares))


@pytest.mark.ci
def test_so_it_is_in_the_export(tmp_path):
    like = [[normal((2, 3), np.float16)]]
    folder = tw.export(row_shares, tmp_path, name="Shares", like=like, chip="950")
    run = check_long_rows(tw.load(folder))
    assert run.microseconds == pytest.approx(check_long_rows(row_shares).microseconds, rel=0.05)


def test_a_chain_can_have_several_results():
    check_mixed(mixed)


def test_subnormal_numbers_are_kept():
    x = np.array([[1e-40, 3e-40]], np.float32)
    shares = tw.operator(lambda x: (x / lang.sum(x, -1, True), lang.log(x)))
    found = simulate(shares, x, chip="950")
    np.testing.assert_allclose(found, [double(x) / double(x).sum(), double(x).log()], 1e-6)


@pytest.mark.slow
def test_the_export_of_every_kind_of_step_runs(tmp_path):
    like = [[normal(3, np.float16), np.ones(3, np.int32)]]
    check_mixed(tw.load(tw.export(mixed, tmp_path, like=like, chip="950")))


def test_each_chip_has_its_own_folder_in_one_export(tmp_path):
    tw.export(tw.fast_gelu, tmp_path, like=[[normal(3)]], chip="910B2,950")
    for folder in "arch22", "arch35":
        kernel = (tmp_path / "op_kernel" / folder / "fast_gelu.h").read_text()
        assert kernel.count("__VEC_SCOPE__") == (folder == "arch35")
        host = (tmp_path / "op_host" / folder / "fast_gelu.cpp").read_text()
        assert f'"../../op_kernel/{folder}/fast_gelu_tiling_data.h"' in host


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["standalone", "ops-nn"])
def test_one_export_has_a_kernel_for_each_chip(tmp_path, layout):
    tw.export(tw.fast_gelu, tmp_path, layout=layout, chip=["910B2", "950"])
    op, x = tw.load(tmp_path), normal(1001, np.float16)
    assert op.chips == ("910B2", "910_93", "950")
    for chip in "910B2", "950":
        run = tw.simulate(op, x, chip=chip)
        assert (run.findings, "vector function" in on_pipe_v(run)) == ([], chip == "950")
        assert_accurate(run.output, double(x) * (1.702 * double(x)).sigmoid())


@pytest.mark.parametrize(
    "options",
    [{"chip": "910B2,910B4"}, {"chip": ["310B", "950"]}, {"chip": "910B2,950", "layout": "direct"}],
)
def test_chips_that_cannot_share_a_project_are_refused(tmp_path, options):
    with pytest.raises(ArgumentValueError, match="one 910B and one 950"):
        tw.export(tw.fast_gelu, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
