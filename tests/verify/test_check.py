"""`tw.check`: references, targets, results and refusals."""

import json
import tracemalloc

import numpy as np
import pytest
import torch

import tilewright as tw
from examples.kernels import Scale
from tests.files.cases.support import SAMPLES
from tests.support import normal
from tests.verify import mutants
from tilewright import lang, reference

QUICK = {"on": "cpu", "dtypes": "float32", "shapes": [(4099,)]}


def test_a_failure_raises_for_pytest(tmp_path):
    with pytest.raises(AssertionError, match="FAILED constant_off on cpu, both signs") as raised:
        tw.check(mutants.constant_off, against=tw.fast_gelu, save=tmp_path, **QUICK)
    result = raised.value.result
    assert not result
    (x,) = np.load(result.failures[0].shrunk.files[0]).values()
    assert not tw.check(mutants.constant_off, x, against=tw.fast_gelu, on="cpu", strict=False)


@pytest.mark.parametrize(
    "function",
    [lambda x: x / (1 + np.exp(-1.702 * x)), lambda x: x * torch.sigmoid(1.702 * x)],
    ids=["numpy", "torch"],
)
def test_against_a_function(function):
    assert tw.check(tw.fast_gelu, against=function, **QUICK)
    assert not tw.check(mutants.constant_off, against=function, strict=False, **QUICK)


def test_a_function_gets_float64_and_the_attributes_that_it_names():
    seen = set()

    def norm(x, ord, axis):
        seen.add((x.dtype.name, ord, axis))
        return np.linalg.norm(x, ord, axis)

    assert tw.check(tw.lp_norm, normal((3, 4)), against=norm, dim=1)
    assert seen == {("float64", 2.0, 1)}
    with pytest.raises(TypeError, match="norm has no attribute keepdim"):
        tw.check(tw.lp_norm, normal((3, 4)), against=norm, keepdim=True)


def test_a_function_is_not_moved_to_pytorch_by_one_case_that_raises():
    seen = set()

    def last_sum(x):
        seen.add(type(x))
        return x.sum(-1) + 0 * x[..., 0]

    assert tw.check(
        tw.operator(lambda x: lang.sum(x, -1) + 0),
        against=last_sum,
        strict=False,
        on="cpu",
        dtypes="float32",
        only=["both signs", "empty", "rank 4"],
    )
    assert seen == {np.ndarray}


def test_a_function_does_not_excuse_wrong_ties():
    op = tw.operator(lambda x: lang.round_away(x))
    assert not tw.check(op, against=np.rint, strict=False, **QUICK)


def test_a_function_that_always_raises_is_an_error():
    with pytest.raises(ValueError, match="skipped: the reference raises ZeroDivisionError"):
        tw.check(tw.fast_gelu, against=lambda x: 1 / 0, **QUICK)


def test_against_golden_tensors():
    x = torch.tensor([[3.0, -4.0]], dtype=torch.bfloat16)
    assert tw.check(tw.normalize, x, against=np.array([[0.6, -0.8]]), on="cpu")
    (failure,) = tw.check(tw.normalize, x, against=np.ones(2), on="cpu", strict=False).failures
    assert failure.reason == "the result has shape (1, 2), and the reference's (2,)"


def test_the_wrong_one_of_several_outputs_is_named():
    op = tw.operator(lambda x: (x, 2 * x))
    result = tw.check(op, np.float32([0, 5]), against=lambda x: (x, x), on="cpu", strict=False)
    assert result.failures[0].mismatch.lines()[-1] == "out1[1] is 10, expected 5, at x = 5"


def test_a_kernel_finds_its_formula_by_name_and_takes_its_mode_as_a_tensor():
    result = tw.check(reference.ForeachRoundOffNumber, [np.float32([2.5, -0.3])], round_mode="ceil")
    assert result.references == {"ForeachRoundOffNumber": "foreach_round_off_number in float64"}


def test_the_exported_project_as_a_target():
    assert tw.check(tw.foreach_round_off_number, [normal(99)], on="ascendc", round_mode="odd")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_the_gpu_as_a_target():
    assert tw.check(tw.fast_gelu_grad, on="gpu", shapes=[(4099,)])


def test_what_a_target_cannot_run_is_counted_and_cannot_pass_alone():
    x = normal(5, np.float64)
    ((reason, count),) = tw.check(tw.fast_gelu, x).skipped.items()
    assert ("no AI Core kernel for float64" in reason, count) == (True, 1)
    with pytest.raises(ValueError, match="no case can run on sim"):
        tw.check(tw.fast_gelu, x, on="cpu,sim")
    result = tw.check(tw.fast_gelu, x, on="cpu,sim", strict=False)
    assert (result.passed, result.verdict, result.counts["passed"]) == (False, "INCOMPLETE", 1)


def test_jobs_change_nothing():
    def run(jobs):
        result = tw.check(
            tw.operator(lambda x: 1.001 * x), against=np.copy, jobs=jobs, strict=False, **QUICK
        )
        return result.as_json(), str(result)

    assert run(2) == run(1)


@pytest.mark.parametrize(
    ("args", "options", "message"),
    [
        ([np.tanh], {}, "pass an operator, a Kernel class"),
        ([], {}, "no operator is given"),
        ([mutants.L1], {}, "give the reference with --against"),
        ([Scale], {"against": np.tanh, "on": "cpu"}, "cannot run on cpu"),
        ([tw.fast_gelu], {"against": tw.fast_gelu_grad}, "takes x, but its reference"),
        ([tw.fast_gelu], {"against": np.ones(3)}, "is the result for certain inputs"),
        ([tw.fast_gelu_grad, np.ones(3)], {}, "fast_gelu_grad takes dy, x"),
        ([tw.softplus_v2], {"betta": 2}, "its attributes are beta, threshold"),
        ([tw.softplus_v2], {"beta": "steep"}, "pass a number"),
        ([tw.fast_gelu], {"on": "npu"}, "list some of cpu, sim, ascendc, gpu"),
        ([tw.fast_gelu], {"jobs": 0}, "pass 1 to 256"),
        ([tw.fast_gelu], {"seed": -1}, "from 0 up"),
        ([tw.fast_gelu], {"shapes": (3, 4)}, "3 is no shape"),
        ([tw.fast_gelu], {"shapes": [(10**6, 10**6)]}, "above the limit"),
        ([tw.fast_gelu], {"value_range": (1, 0)}, "is no range"),
        ([tw.lp_norm_v3], {"cases": SAMPLES / "ours.jsonl"}, "has no usable case\n  1 skipped"),
    ],
)
def test_refusals(args, options, message):
    with pytest.raises(tw.Error, match=message):
        tw.check(*args, **options)


def test_a_broadcast_too_large_for_memory_is_skipped():
    with pytest.raises(ValueError, match="more memory than there is"):
        tw.check(tw.softplus_v2_grad, on="cpu", shapes=[(10**7, 1), (10**7,)])


@pytest.mark.parametrize("count", [300, pytest.param(10_000, marks=pytest.mark.slow)])
def test_memory_grows_only_by_the_files_text(tmp_path, count):
    def peak(cases):
        path = tmp_path / "cases.jsonl"
        path.write_text(line * cases)
        tracemalloc.start()
        assert tw.check(cases=path, on="cpu").counts["passed"] == cases
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    line = json.dumps({"op": "fast_gelu", "shapes": [[9]], "dtypes": ["half"]}) + "\n"
    peak(1)
    assert peak(count) - peak(20) < 8 * len(line) * count
