"""No `out` may overwrite another, on any path that a call can take."""

import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import as_strided
from torch.overrides import BaseTorchFunctionMode

import tilewright as tw
from tilewright import aclnn
from tilewright.call import outs

three = tw.operator(lambda x: (x, 2 * x, 3 * x))
SHARED = r"out\[0\] and out\[2\] share memory"


def clashing(memory):
    """The first and the last meet, with the second between their starts."""
    return memory[::4], memory[1:3], memory[3:]


@pytest.mark.parametrize("call", [three, lambda x, out: tw.simulate(three, x, out=out)])
def test_outs_that_are_not_neighbours(call):
    memory = np.zeros(5, np.float32)
    with pytest.raises(tw.Error, match=SHARED):
        call(np.ones(2, np.float32), out=clashing(memory))
    assert not memory.any()


def test_outs_that_pytorch_fills():
    x, memory = torch.ones(2), torch.zeros(6)
    with pytest.raises(tw.Error, match=SHARED):
        three(x.to("meta"), out=clashing(memory[:5].to("meta")))
    with BaseTorchFunctionMode():
        with pytest.raises(tw.Error, match=SHARED):
            three(x, out=clashing(memory[:5]))
        with pytest.raises(tw.Error, match="elements may share memory"):
            tw.fast_gelu(torch.ones(2, 2), out=memory.as_strided((2, 2), (1, 1)))
        three(x, out=(memory[::3], memory[1::3], memory[2::3]))
        assert memory.tolist() == [1, 2, 3, 1, 2, 3]
        tied = torch.tensor([1.5])
        tw.foreach_round_off_number([tied, tied], out=[tied, tied])
        assert tied.item() == 1


def test_outs_under_torch_compile():
    def compiled(cut):
        return torch.compile(lambda x, memory: three(x, out=cut(memory)), backend="aot_eager")

    memory = torch.zeros(6)
    with pytest.raises(Exception, match=SHARED):  # Dynamo wraps the error in its own
        compiled(clashing)(torch.ones(2), memory[:5])
    compiled(lambda m: (m[::3], m[1::3], m[2::3]))(torch.ones(2), memory)
    assert memory.tolist() == [1, 2, 3, 1, 2, 3]


def test_outs_of_an_aclnn_list():
    memory, inputs = np.zeros(3, np.float32), [np.float32([1, 2]), np.float32([3, 4])]
    _, size, executor = aclnn.aclnnForeachRoundOffNumberV2GetWorkspaceSize(
        inputs, 2, [memory[:2], memory[1:]]
    )
    assert aclnn.aclnnForeachRoundOffNumberV2(None, size, executor, None) != 0
    assert "share memory" in aclnn.aclGetRecentErrMsg()
    assert not memory.any()


def test_strides_too_hard_for_numpy_are_decided_by_address(monkeypatch):
    monkeypatch.setattr(outs, "_SHARING_EFFORT", 1)
    random, numbered, verdicts = np.random.default_rng(0), np.arange(400, dtype=np.int32), set()
    for _ in range(100):
        a, b = (
            as_strided(numbered[random.integers(9) :], (3, 3), 4 * random.integers(1, 60, 2))
            for _ in range(2)
        )
        verdicts.add(shared := bool(set(a.flat) & set(b.flat)))
        assert outs._share_memory(a, b) == shared
    assert verdicts == {False, True}
