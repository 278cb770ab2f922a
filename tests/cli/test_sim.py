import json
from pathlib import Path

import numpy as np
import pytest

from tests.verify import mutants

KERNELS = Path(__file__).parents[2] / "examples" / "kernels.py"


def test_the_report_has_the_split_the_budget_the_time_and_the_verdicts(tilewright):
    printed = " ".join(tilewright("sim SoftplusV2Grad --shape 100003 --chip 910B3").split())
    for part in (
        "SoftplusV2Grad on a simulated 910B3: 40 cores",
        "tailBlockNum=6",
        "0-5 4 20,224 2 10,112",
        "gradOutputQueue 2 × 8,064",
        "Estimated time:",
        "Findings: none Accuracy: ok",
    ):
        assert part in printed


def test_files_json_and_the_trace(tilewright):
    np.save("x.npy", np.float16([[3, 4], [0, 5]]))
    report = json.loads(tilewright("sim lp_norm_v3 x.npy -a p=inf --json --trace t.json"))
    assert (report["version"], report["passed"], report["findings"]) == (1, True, [])
    assert report["shares"] == [{"loads": 1, "loaded_bytes": 8, "stores": 1, "stored_bytes": 8}]
    assert json.loads(Path("t.json").read_text())["traceEvents"]


def test_an_error_finding_fails_the_command(tilewright):
    printed = tilewright(f"sim {KERNELS}:RacyScale --shape 99", status=1)
    assert "error [race]" in printed
    assert "k.Muls(x, x, 1.0, count)" in printed


def test_a_kernel_is_compared_with_the_formula_that_it_names(tilewright):
    line = f"sim {KERNELS}:Scale --shape 9999 --dtype half -a factor=3"
    assert "not checked" in tilewright(line)
    assert "Accuracy: ok" in tilewright(f"{line} --against {KERNELS}:scale")
    assert "Accuracy: WRONG" in tilewright(f"{line} --against fast_gelu", status=1)


def test_lists_take_a_shape_for_each_member(tilewright):
    line = "sim ForeachRoundOffNumber --shape 10 --shape 0 --shape 23 -a roundMode=4 --cores 4"
    assert "tensorEndOffsetList=[5,13,21,22," in tilewright(line)


def test_an_estimate_needs_no_memory(tilewright):
    printed = tilewright("sim fast_gelu --shape 1000000,1000000 --estimate")
    assert "100% of the bandwidth limit" in printed
    assert "Findings" not in printed


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sim fast_gelu", "give files, or --shape"),
        ("sim fast_gelu --shape 100000,100000", "--estimate"),
        ("sim fast_gelu --shape 9 --dtype float64", "no AI Core kernel for float64"),
        ("sim fast_gelu --shape 9 --chip 999", "not known"),
        ("sim fast_gelu --shape 9 --ub-bytes 100", "not valid for a chip"),
        ("sim fast_gelu --shape 9 --shape 9", "2 times for 1 inputs"),
        ("sim fast_gelu --shape 9 --estimate --trace t.json", "leave out --estimate"),
        ("sim ForeachRoundOffNumber --shape 9", "-a roundMode=NUMBER"),
        ("sim ForeachRoundOffNumber --shape 9 -a roundMode=300", "pass an int8"),
        (f"sim {KERNELS}:Missing --shape 9", "kernels.py:RacyScale"),
    ],
)
def test_bad_usage(tilewright, line, message):
    assert message in tilewright(line, status=2)


@pytest.mark.ci
def test_the_benchmark(tilewright):
    report = json.loads(tilewright("bench-sim --elements 2000 --json"))
    assert [speed["elements"] for speed in report["speed"]] == [2000, 20000]
    assert set(report["kernels"][0]["generated"]) == {"1K", "256K", "16M"}
    assert [speed["size"] for speed in report["native"]] == [256, 256, 32, 4, 2000, 2000]


@pytest.mark.parametrize(
    ("formula", "x", "against", "status"),
    [
        ("(x + 1000) - 1000", [0.001], "", 0),
        ("x * 1.001", [1] * 2000, "--against m.py:same", 1),
        ("x * 1.001", [1] * 2000, "--against m.py:same --rule mere:0.002", 0),
        ("x + 0.001", [0, 0, 0, 900, 900, 900, 900], "--against numpy:positive", 1),
    ],
)
def test_sim_and_check_share_one_rule(tilewright, formula, x, against, status):
    operators = f"f = tw.operator(lambda x: {formula})\nsame = tw.operator(lambda x: x + 0)"
    Path("m.py").write_text(f"import tilewright as tw\n{operators}")
    np.save("x.npy", np.float32(x))
    simulated = json.loads(tilewright(f"sim m.py:f x.npy {against} --json", status))["accuracy"]
    checked = json.loads(tilewright(f"check m.py:f x.npy {against} --on sim --json", status))
    assert bool(simulated["wrong"]) == bool(status)
    assert simulated["mare"] == checked["cases"][0]["mare"]


def test_a_reference_that_cannot_be_applied_is_no_pass(tilewright):
    assert "the reference raises" in tilewright("sim fast_gelu --shape 9 --against math:exp", 2)


@pytest.mark.parametrize("command", ["sim", "check --on cpu", "run -o y.npy"])
def test_none_is_a_name_where_the_attribute_has_it(tilewright, command):
    np.save("x.npy", np.float32([0.25]))
    tilewright(f"{command} foreach_round_off_number x.npy -a round_mode=none")


def test_a_run_that_stopped_early_is_never_right(tilewright):
    words = f"{Path(mutants.__file__)}:HangsWhenDone --shape 8 --against {KERNELS}:scale"
    assert "Accuracy: not checked; the run stopped early" in tilewright(f"sim {words}", 1)
    assert "the run stopped early" in tilewright(f"check {words} --case zeros -a factor=2", 1)


def test_advice_and_an_explanation_do_not_change_the_status(tilewright):
    Path("k.py").write_text("from examples.tuning import Naive")
    report = json.loads(tilewright("sim k.py:Naive --shape 128,128 --explain 1,2 --json"))
    assert {"small-copies", "barrier"} <= {advice["kind"] for advice in report["advice"]}
    assert [line["calls"] for line in report["lines"]] == [64] * 6
    assert [step["place"] for step in report["explanation"]][::6] == ["x[130]", "y[130]"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--explain 1.5", "--explain '1.5' is not valid"),
        ("--explain 64", "whose shape is (64,)"),
        ("--explain 1:0", "has 1 results"),
        ("--explain 0 --estimate", "--explain needs a full simulation"),
        ("--gdb", "--gdb is for an Ascend C folder"),
    ],
)
def test_bad_debugging_flags(tilewright, flags, message):
    assert message in tilewright(f"sim fast_gelu --shape 64 {flags}", status=2)


def test_check_shows_where_its_wrong_value_turns_infinite(tilewright):
    Path("k.py").write_text("from examples.tuning import Naive, softplus")
    np.save("x.npy", np.array([1, 100], np.float32))
    printed = tilewright("check k.py:Naive x.npy --against k.py:softplus", status=1)
    assert "Exp: outQueue[0] = inf, from #3  <-- first infinite here" in printed
