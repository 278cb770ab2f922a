"""One of two processes. Checks results against the whole tensors, and prints the bytes sent."""

import json
import math
import sys
from unittest import mock

import pytest
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.placement_types import _StridedShard
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

import tilewright as tw
from tests import formulas
from tilewright import lang
from tilewright.torch import sharded


class Traffic(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.sent = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if DTensor in types:
            return NotImplemented  # DTensor turns it into local operators and collectives first
        name = function.__name__.partition(".")[0]
        if "c10d" in function.namespace and "wait" not in name and "wrap" not in name:
            self.sent.append([name, args[0].nbytes])
        return function(*args, **(kwargs or {}))


extremes = tw.operator(lambda x, *, dim: lang.max(x, dim) - lang.min(x, dim) + lang.mean(x, dim))


def pairs(dim):
    """Ours, and the same in PyTorch."""
    yield tw.softplus_v2, functional.softplus
    yield lambda x: formulas.softmax(x, dim=dim), lambda x: x.softmax(dim)
    yield lambda x: extremes(x, dim=dim), lambda x: x.amax(dim) - x.amin(dim) + x.mean(dim)
    yield lambda x: tw.normalize(x, dim=dim), lambda x: functional.normalize(x, dim=dim)
    for p in 0, 2.5, -math.inf:
        yield lambda x, p=p: tw.lp_norm(x, p, dim), lambda x, p=p: x.norm(p, dim) + 0 * x.sum(dim)


def check_values(mesh):
    for rows in 6, 3, 1:  # even, uneven, and a rank with nothing
        whole = torch.randn(rows, 5, generator=torch.Generator().manual_seed(rows))
        for dim in 0, 1:
            for ours, theirs in pairs(dim):
                x, exact = (
                    distribute_tensor(whole, mesh, [Shard(0)]).requires_grad_(),
                    whole.double().requires_grad_(),
                )
                y, expected = ours(x), theirs(exact)
                torch.testing.assert_close(y.full_tensor(), expected.float())
                y.full_tensor().square().sum().backward()
                expected.square().sum().backward()
                torch.testing.assert_close(x.grad.full_tensor(), exact.grad.float())

    hard = torch.tensor([[3e38, 1, 0, 1e-30], [3e38, math.nan, 0, 1e-30]])
    x = distribute_tensor(hard, mesh, [Shard(0)])
    for p in 2, math.inf:
        torch.testing.assert_close(
            tw.lp_norm_v3(x, p, 1).full_tensor(),
            tw.lp_norm_v3(hard, p, 1),
            equal_nan=True,
            atol=0,
            rtol=1e-5,
        )
    # The first rank holds both rows here, so the second reduces nothing.
    last = DTensor.from_local(
        hard[: 2 * (dist.get_rank() == 0), 2:],
        mesh,
        [Shard(0)],
        shape=torch.Size([2, 2]),
        stride=(2, 1),
    )
    assert tw.lp_norm(last, math.inf, 0).to_local().tolist() == hard[0, 2:].tolist()

    whole, weight = (
        torch.randn(4, 6, generator=torch.Generator().manual_seed(0)).half(),
        torch.linspace(1, 2, 6).half(),
    )
    for placement in Shard(0), Shard(1), Replicate():
        x, w = (
            distribute_tensor(whole, mesh, [placement]),
            distribute_tensor(weight, mesh, [Replicate()]).requires_grad_(),
        )
        y = formulas.layer_norm(x, w, 0.0)
        assert y.placements == (placement,)
        y.full_tensor().sum().backward()
        normed = functional.layer_norm(whole.double(), [6])
        torch.testing.assert_close(y.full_tensor(), (normed * weight).half())
        torch.testing.assert_close(w.grad.full_tensor(), normed.sum(0).half())
    partial = DTensor.from_local(whole, mesh, [Partial()])
    torch.testing.assert_close(
        tw.softplus_v2(partial).full_tensor(), functional.softplus(2 * whole)
    )


@tw.operator
def integers(x, *, n):
    extremes = lang.max(x, 0), lang.min(x, 0)
    centred = x * x - lang.sum(x, 0, True) // n
    return (
        centred,
        x * x,
        *extremes,
        lang.prod(x, 0),
        lang.any(x > 0, 0),
        lang.var(x / 4, 0, correction=0),
    )


def check_integers(mesh):
    for rows, dtype in (
        (5, torch.int16),
        (3, torch.int64),
    ):  # the second rank has two rows, then none
        whole = torch.randint(-300, 300, (rows, 4), generator=torch.Generator().manual_seed(rows))
        whole, n = whole.to(dtype), 2**53 + 1
        x = DTensor.from_local(
            (whole[:3], whole[3:])[dist.get_rank()],
            mesh,
            [Shard(0)],
            shape=whole.shape,
            stride=(4, 1),
        )
        found = [y.to_local() for y in integers(x, n=n)]
        own = x.to_local() ** 2
        expected = [own - whole.sum(0) // n, own, whole.amax(0), whole.amin(0), whole.prod(0)]
        expected += [(whole > 0).any(0), (whole / 4).var(0, correction=0)]
        torch.testing.assert_close(found, expected)


def check_strided_shards(mesh):
    """Each rank holds every other pair of rows, and no call gathers them."""
    whole = torch.randn(8, 3, generator=torch.Generator().manual_seed(0))
    placements = (_StridedShard(0, split_factor=2),)

    def own(tensor):
        return tensor.reshape(2, 2, 2, *tensor.shape[1:])[:, dist.get_rank()].flatten(0, 1)

    for dim in 0, 1:
        for ours, theirs in pairs(dim):
            x = DTensor.from_local(own(whole), mesh, placements).requires_grad_()
            exact = whole.double().requires_grad_()
            with Traffic() as traffic:
                y = ours(x)
                (dx,) = torch.autograd.grad(y, x, y.detach())
            assert {name for name, _ in traffic.sent} <= {"all_reduce"}
            expected = theirs(exact)
            expected.backward(expected.detach())
            for found, wanted in (y, expected.float()), (dx, exact.grad.float()):
                has_rows = len(wanted) == len(whole)
                assert found.placements == (placements if has_rows else (Replicate(),))
                torch.testing.assert_close(found.to_local(), own(wanted) if has_rows else wanted)


def check_plans_are_reused(mesh):
    op = tw.operator(lambda x, *, gain, p: gain * x / lang.norm(x, p, 0, True))

    def new_plans(rows, placement, gain=1.0, p=2.0):
        """How many a forward and a backward pass make."""
        whole = torch.randn(rows, 4, generator=torch.Generator().manual_seed(rows))
        x = distribute_tensor(whole, mesh, [placement]).requires_grad_()
        with mock.patch.object(sharded, "plan_stages", wraps=sharded.plan_stages) as plan:
            y = op(x, gain=gain, p=p)
            y.backward(y.detach())
        torch.testing.assert_close(y.full_tensor(), gain * whole / whole.norm(p, 0))
        return plan.call_count

    assert new_plans(6, Shard(0)) == 2
    assert new_plans(6, Shard(0)) == new_plans(6, Shard(0), gain=0.25) == 0
    assert new_plans(6, Shard(1)) == new_plans(7, Shard(0)) == new_plans(6, Shard(0), p=1.0) == 2
    assert new_plans(6, Shard(1)) == new_plans(6, Shard(0)) == 0


def check_refusals(mesh):
    x = distribute_tensor(torch.ones(4, 2), mesh, [Shard(0)])
    with pytest.raises(tw.Error, match=r"are not sharded; pass tensor\.full_tensor"):
        tw.operator(lambda x: x[1:])(x)
    with pytest.raises(tw.Error, match="is no DTensor on the mesh"):
        tw.foreach_round_off_number([x, torch.ones(2)])


def count_traffic(mesh):
    x = distribute_tensor(torch.ones(1000, 30), mesh, [Shard(0)])
    calls = {
        "elementwise": lambda: tw.fast_gelu_grad(x, x),
        "foreach": lambda: tw.foreach_round_off_number([x, x]),
        "rows": lambda: tw.lp_norm_v3(x, axis=0),
        "columns": lambda: tw.lp_norm_v3(x, axis=1),
        "whole": lambda: tw.lp_norm(x, p=math.inf),
    }
    sent = {}
    for name, call in calls.items():
        with Traffic() as traffic:
            call()
        sent[name] = traffic.sent
    return sent


if __name__ == "__main__":
    torch.set_num_threads(1)
    dist.init_process_group(
        "gloo", init_method=f"file://{sys.argv[2]}", rank=int(sys.argv[1]), world_size=2
    )
    mesh = init_device_mesh("cpu", (2,))
    check_values(mesh)
    check_integers(mesh)
    check_strided_shards(mesh)
    check_plans_are_reused(mesh)
    check_refusals(mesh)
    print(json.dumps(count_traffic(mesh)))
    dist.destroy_process_group()
