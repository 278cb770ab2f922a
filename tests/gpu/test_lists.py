"""Lists through the CUDA target: shared launches, reused plans, and graph capture."""

import numpy as np
import pytest
import torch

import tilewright as tw
from tests.ops import exact
from tests.support import assert_accurate, normal
from tilewright import lang
from tilewright.errors import IndexRangeError
from tilewright.torch import on_gpu

pick = tw.operator(lambda x, i: lang.gather(x, 0, i))


def test_a_list_is_one_launch(on_device, launched):
    xs = [normal(shape, seed=i) for i, shape in enumerate([(3, 4), 0, 5000, (), (7, 1, 9), 2048])]
    xs.append(normal(9)[1:])
    for result, x in zip(on_device(tw.foreach_round_off_number, xs), xs, strict=True):
        np.testing.assert_array_equal(result, np.floor(x))
    assert len(launched) == 1
    rows = [normal((n, 30 - n), seed=n) for n in (2, 3, 5)]
    for result, x in zip(on_device(tw.foreach(tw.normalize), rows), rows, strict=True):
        assert_accurate(result, exact.normalize(x))
    assert len(launched) == 2


def test_norms_of_any_lengths_share_their_launches(on_device, launched):
    xs = [normal(length, seed=length) for length in (2, 15, 16, 100, 3001, 17_000, 25_001)]
    for result, x in zip(on_device(tw.foreach(tw.lp_norm), xs), xs, strict=True):
        assert_accurate(result, np.linalg.norm(x.astype(np.float64)))
    assert len(launched) == 1 + 4  # one for the short members, and the steps of the long ones


def test_a_step_in_place_with_a_new_rate_reuses_its_plan(on_device, launched, monkeypatch):
    plans, real = [], on_gpu.plan_call
    monkeypatch.setattr(on_gpu, "plan_call", lambda *given: plans.append(given) or real(*given))
    step = tw.foreach(tw.operator(lambda w, g, *, rate: w - rate * g, outputs=("w",)))
    shapes = (3, 4), (), 2050
    for rate in 0.5, 0.25:
        ws, gs = ([np.full(shape, fill, np.float32) for shape in shapes] for fill in (1, 2))
        for w, shape in zip(on_device(step, ws, gs, rate=rate), shapes, strict=True):
            np.testing.assert_array_equal(w, np.full(shape, 1 - 2 * rate, np.float32), strict=True)
    assert (len(plans), len(launched)) == (1, 2)


def test_another_p_gets_another_plan(on_device):
    xs, norms = [np.float32([3, -4]), np.float32([5, 12, 0])], tw.foreach(tw.lp_norm)
    for p, expected in (2.0, [5, 13]), (1.0, [7, 17]), (np.inf, [4, 12]):
        assert on_device(norms, xs, p=p) == expected


def test_each_member_computes_with_its_own_sizes(on_device):
    op = tw.foreach(lambda x, *, gain=2.0: gain * x[1:] + x.shape[0])
    found = on_device(op, [np.ones(length, np.float32) for length in (3, 4, 3)])
    assert [each.tolist() for each in found] == [[5, 5], [6, 6, 6], [5, 5]]


def test_an_attribute_that_is_a_size_gets_another_plan(on_device):
    op = tw.operator(lambda x, *, n, gain: gain * x[:n] + lang.arange(n))
    for n, gain, expected in (2, 1.0, [1, 2]), (3, 1.0, [1, 2, 3]), (3, 2.0, [2, 3, 4]):
        assert on_device(op, np.ones(4, np.float32), n=n, gain=gain).tolist() == expected


@pytest.mark.parametrize("culprit", [0, 1])
def test_a_bad_index_is_found_in_any_member(on_device, culprit):
    indices = [np.array([0, 7 if member == culprit else 1]) for member in range(2)]
    with pytest.raises(IndexRangeError, match="i has the value 7"):
        on_device(tw.foreach(pick), [np.ones(3, np.float32)] * 2, indices)


def test_shared_launches_are_refused_during_capture(on_device, launched, monkeypatch):
    monkeypatch.setattr(on_gpu, "_is_capturing", lambda device: True)
    x = np.float32([1.5, 2.5])
    with pytest.raises(tw.Error, match=r"CUDA graph is captured.*one tensor at a time"):
        on_device(tw.foreach_round_off_number, [x, x])
    assert not launched
    assert on_device(tw.foreach_round_off_number, [x])[0].tolist() == [1, 2]


@pytest.mark.skipif(torch.cuda.is_available(), reason="a failed assertion ends a GPU's context")
def test_during_capture_the_device_asserts_on_indices(on_device, monkeypatch):
    monkeypatch.setattr(on_gpu, "_is_capturing", lambda device: True)
    x = np.float32([1.5, 2.5])
    assert on_device(pick, x, np.array([1])).tolist() == [2.5]
    with pytest.raises(RuntimeError, match="an index is out of range"):
        on_device(pick, x, np.array([2]))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_captured_call_is_replayed():
    x, index = torch.ones(70_001, device="cuda"), torch.tensor([5], device="cuda")
    tw.lp_norm(x, p=1), pick(x, index)  # compiles and loads the kernels
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        norm, picked = tw.lp_norm(x, p=1), pick(x, index)
        with pytest.raises(tw.Error, match="CUDA graph is captured"):
            tw.foreach_round_off_number([x, x])
    x.fill_(2)
    graph.replay()
    assert (norm.item(), picked.item()) == (140_002, 2)
