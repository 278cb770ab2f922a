"""A call like an earlier one takes a short way. Whatever differs must still be noticed."""

from unittest import mock

import pytest
import torch
from torch.autograd import forward_ad

import tilewright as tw
from tests.torch.test_autograd import Recorder
from tilewright import lang
from tilewright.call.formulas import Call
from tilewright.torch.calling import TorchCaller


def leaf(*values):
    return torch.tensor(values, requires_grad=True)


def test_a_repeated_step_takes_the_short_way():
    op, x = tw.operator(lambda x, *, gain: gain * x * x), leaf(1.0, 3.0)
    op(x, gain=2.0).sum().backward()
    with mock.patch.object(TorchCaller, "call", side_effect=AssertionError):
        op(x, gain=2.0).sum().backward()
        op(x, gain=0.5).sum().backward()
    assert x.grad.tolist() == [9, 27]


def test_a_new_float_is_still_checked_and_may_choose_the_graph():
    @tw.operator
    def scaled(x, *, gain):
        lang.require(gain > 0, "pass a positive gain")
        return gain * x

    x = leaf(1.0, 3.0)
    scaled(x, gain=2.0)
    with pytest.raises(tw.Error, match="pass a positive gain"):
        scaled(x, gain=-2.0)
    branching = tw.from_torch(lambda x, gain=2.0: x * gain if gain > 1 else x + gain, x.detach())
    found = [branching(x, gain=gain).tolist() for gain in (2.0, 0.5, 3.0)]
    assert found == [[2, 6], [1.5, 3.5], [3, 9]]


def test_attributes_that_are_equal_in_python_stay_apart():
    op, x = tw.operator(lambda x, *, gain: gain * x * x), leaf(1.0, 3.0)
    for gain in 0.0, -0.0, 1, 0.0:
        assert str(op(x, gain=gain).tolist()) == str((gain * x * x).tolist())
    with pytest.raises(tw.Error, match="gain=True"):
        op(x, gain=True)


def test_a_size_that_python_has_read_chooses_the_graph():
    op = tw.operator(lambda x: x + 1 if x.shape[0] > 1 else x - 1)
    for _ in range(2):
        assert [op(leaf(1.0)).tolist(), op(leaf(1.0, 1.0)).tolist()] == [[0], [2, 2]]


def test_watchers_forward_mode_and_meta_tensors_after_a_plain_call():
    x = leaf(1.0, 3.0)
    tw.fast_gelu(x)
    with Recorder() as recorder:
        tw.fast_gelu(x)
    assert recorder.args[1][0] is x
    with forward_ad.dual_level(), pytest.raises(tw.Error, match="forward-mode"):
        tw.fast_gelu(forward_ad.make_dual(x, torch.ones(2)))
    assert all(tw.fast_gelu(x.to("meta")).is_meta for _ in range(2))


def test_a_list_is_checked_once_but_its_overlap_every_time():
    running = tw.operator(
        lambda mean, x, *, rate: (mean + rate * x, lang.sum(x)), outputs=("mean", "total")
    )
    op, xs, memory = tw.foreach(running), [leaf(1.0, 3.0), leaf(2.0, 4.0)], torch.zeros(4)
    op([memory[:2], memory[2:]], xs, rate=1.0)
    with mock.patch.object(Call, "of", wraps=Call.of) as calls:
        op([memory[:2], memory[2:]], xs, rate=1.0)
    assert calls.call_count == 1  # a check would take a second, on outlines
    assert memory.tolist() == [2, 6, 4, 8]
    with pytest.raises(tw.Error, match=r"mean\[0\] and mean\[1\] share memory"):
        op([memory[:2], memory[1:3]], xs, rate=1.0)
    assert memory.tolist() == [2, 6, 4, 8]


def test_a_tensor_that_has_outlived_a_transform():
    x, kept = torch.arange(4.0, requires_grad=True), []
    torch.func.grad(lambda x: kept.append(2 * x) or x.sum())(x)
    square = tw.operator(lambda x: x * x)
    for _ in range(2):
        assert torch.equal(square(kept[0]), 4 * x * x)
