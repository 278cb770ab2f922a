"""That the benchmark compares like with like. No test asserts a time."""

import json
import math

import numpy as np
import pytest
import torch

from tests.support import wide
from tilewright.bench import contenders, grid, latency, summary
from tilewright.bench.runner import Outcome
from tilewright.cli import main

OUTSIDE = [
    "softplus_v2",
    "normalize",
    f"{__file__.rpartition('/bench/')[0]}/formulas.py:layer_norm",
]
CASES = [case for name in (None, *OUTSIDE) for case in grid.cases(name, {}, ["1K"], ["float32"])]


def flat(result):
    if isinstance(result, list | tuple):
        return np.concatenate([flat(each) for each in result])
    return wide(result.numpy() if torch.is_tensor(result) else result).ravel()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.label[-30:])
def test_pytorch_computes_the_same(case):
    (ours,), (theirs,) = (contenders.CONTENDERS[name](case) for name in ("tilewright", "eager"))
    np.testing.assert_allclose(flat(theirs()), flat(ours()), rtol=1e-4, atol=1e-5)


def test_the_grid_is_whole():
    cases = grid.cases(None, {})
    assert len(cases) == 3 * 3 * (1 + 1 + 2 + 4 * 3 + 3 + 3)
    assert 0.4 < np.mean([math.prod(case.shape) % 2 for case in cases]) < 0.6


def test_ratios_are_against_the_fastest_peer():
    case = grid.cases("fast_gelu", {}, ["16M"], ["float32"])[0]
    outcomes = [
        Outcome(case, {"tilewright": 10, "eager": 90, "jax": 20, "limit": 5}, {}, None),
        Outcome(case, {"tilewright": 10, "eager": 80, "limit": 5}, {}, case.result_elements * 5),
    ]
    (row,) = summary.by_size(outcomes)
    figures = [row[key] for key in ("mean_lead", "worst_lead", "share_of_limit", "extra_memory")]
    assert figures == pytest.approx([4, 2, 0.5, 0.25])


def test_the_core_operators_count_equally_however_many_cases_they_have():
    leads = {"softplus_v2_grad": 1, "fast_gelu_grad": 2, "foreach_round_off_number": 4}
    outcomes = [
        Outcome(case, {"tilewright": 1, "eager": leads.get(case.operator, 32)}, {}, None)
        for case in grid.cases(None, {}, ["1K"])
    ]
    (row,) = (row for row in summary.by_size(outcomes) if row["operators"] == summary.CORE_ROW)
    assert (row["cases"], row["mean_lead"]) == (48, pytest.approx((1 * 2 * 4 * 32) ** 0.25))


def test_the_distance_from_the_limit_is_given_for_each_kind_of_work():
    outcomes = [
        Outcome(case, {"tilewright": 8 if case.dtype == "float16" else 1, "limit": 1}, {}, None)
        for case in grid.cases(None, {}, ["1K", "16M"])
    ]
    rows = {row["work"]: (row["mean"], row["worst"]) for row in summary.over_limit(outcomes)}
    assert rows["lp_norm_v3, columns"] == pytest.approx((2, 8))
    assert rows["foreach_round_off_number, 1,000 tensors"] == pytest.approx((2, 8))
    assert rows["fast_gelu_grad, 16 bits"] == pytest.approx((8**0.5, 8))


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_cuda_without_a_gpu_is_refused(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["bench", "--device", "cuda"])
    assert "needs a GPU" in capsys.readouterr().err


def test_the_device_contenders_run_on_any_torch_device():
    case = CASES[0]._replace(device="meta")
    for name in "tilewright", "eager", "limit":
        assert all(call().is_meta for call in contenders.CONTENDERS[name](case))


@pytest.mark.ci
def test_the_command_runs_each_contender_and_plots(capsys, tmp_path):
    arguments = "bench fast_gelu_grad --size 1k --dtype bf16 --peer eager --json --plot"
    with pytest.raises(SystemExit, match="0"):
        main([*arguments.split(), str(tmp_path / "leads.png")])
    (case,) = json.loads(capsys.readouterr().out)["cases"]
    assert list(case["microseconds"]) == ["tilewright", "eager", "limit"]
    assert (tmp_path / "leads.png").read_bytes().startswith(b"\x89PNG")


def test_latency_is_measured_for_each_size(monkeypatch):
    monkeypatch.setattr(latency, "_ROUNDS", 1)
    row = latency.measure("foreach_round_off_number")
    assert list(row.slowdown) == ["1K", "256K", "16M"]
    assert min(row.uncached_seconds, row.cached_seconds, *row.slowdown.values()) > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--plot leads.pdf", "name a .png file"),
        ("--plot nowhere/leads.png", "nowhere does not exist"),
        ("--plot leads.png --peer none", "there is none"),
    ],
)
def test_a_plot_that_cannot_be_made_is_refused_before_timing(arguments, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["bench", *arguments.split()])
    assert message in capsys.readouterr().err
