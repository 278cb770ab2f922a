"""Time the gallery's tasks beside PyTorch and JAX: python examples/gallery/bench.py [TASK ...]

All contenders share this process and get the same float32 values. Each result is first compared
with eager PyTorch's.
"""

import argparse
import math
import statistics
from functools import partial
from pathlib import Path

import torch
from peers import TASKS

from tilewright.bench.worker import microseconds
from tilewright.files.operators import find_operator

SIZES = {"256K": 1 << 18, "16M": 1 << 24}
ROUNDS = 3


def flat(results):
    return list(results) if isinstance(results, list | tuple) else [results]


def check(found, expected):
    for result, wanted in zip(flat(found), flat(expected), strict=True):
        # A quantised value may fall on the other side of a tie.
        slack = 1 if wanted.dtype == torch.int8 else 1e-3 * wanted.is_floating_point()
        agree = torch.isclose(result.double(), wanted.double(), rtol=1e-3, atol=slack)
        assert agree.float().mean() > 0.9999, "the results differ"


def in_jax(name, tensors):
    """The task as a call that waits for its results."""
    import jax
    import jax_peers

    jax.config.update("jax_platforms", "cpu")
    arrays = jax.tree.map(lambda tensor: jax.numpy.array(tensor.numpy()), tensors)
    function = jax.jit(jax_peers.TASKS[name])

    def call():
        results = function(*arrays)
        flat(results)[0].block_until_ready()  # all results of one computation are ready together
        return results

    return call


def measure(name, elements, compiles):
    """Each contender's best round, in microseconds."""
    make, attributes, peer = TASKS[name]
    torch.manual_seed(0)
    tensors = make(elements, math.isqrt(elements))
    op = find_operator(f"{Path(__file__).parent / 'tasks' / name}.py:{name}")
    calls = {"Tilewright": partial(op, *tensors, **attributes), "eager": partial(peer, *tensors)}
    expected = calls["eager"]()
    check(calls["Tilewright"](), expected)
    if compiles:
        torch.compiler.reset()
        calls["compile"] = partial(torch.compile(lambda *x: peer(*x), dynamic=False), *tensors)
        calls["compile"]()
        calls["jax"] = in_jax(name, tensors)
        check([torch.from_dlpack(result) for result in flat(calls["jax"]())], expected)
    rounds = [{who: microseconds(call) for who, call in calls.items()} for _ in range(ROUNDS)]
    return {who: min(each[who] for each in rounds) for who in calls}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", metavar="TASK", default=sorted(TASKS))
    parser.add_argument("--size", action="append", choices=SIZES)
    parser.add_argument("--eager-only", action="store_true", help="leave out torch.compile and JAX")
    options = parser.parse_args()
    for size in options.size or SIZES:
        leads = {}
        for name in options.tasks:
            times = measure(name, SIZES[size], not options.eager_only)
            ours, *peers = times.values()
            leads[name] = min(peers) / ours
            spelled = "  ".join(f"{who} {time:9,.0f}" for who, time in times.items())
            print(f"{size:5}{name:28}{spelled} µs  lead {leads[name]:5.2f}", flush=True)
        mean, worst = statistics.geometric_mean(leads.values()), min(leads, key=leads.get)
        print(f"{size}: mean lead {mean:.2f}; the worst is {worst}, {leads[worst]:.2f}")


if __name__ == "__main__":
    main()
