"""Waits that a warm, quiet benchmark hides: starting up, sharing a core, a new attribute."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from tilewright.bench import contenders, grid
from tilewright.bench.subjects import find_subject

_ROUNDS, _ROUND_SECONDS = 3, 0.1
_FIRST_CALL = """
import time, numpy
x = numpy.ones((32, 32), numpy.float32)
start = time.perf_counter()
import tilewright
tilewright.{name}({arguments})
print(time.perf_counter() - start)
"""
_SPIN = """
import os
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
print(flush=True)
while os.getppid() == {parent}:
    sum(range(100_000))
"""


class Latency(NamedTuple):
    operator: str
    uncached_seconds: float  # importing and a first call, once NumPy is imported
    cached_seconds: float
    slowdown: dict[str, float]  # by size: a call's mean time beside a busy process, over that alone


def measure(name: str) -> Latency:
    uncached, cached = zip(*(_first_calls(name) for _ in range(_ROUNDS)), strict=True)
    cases = (grid.cases(name, {}, [size], ["float32"])[0] for size in grid.SHAPES)
    slowdown = {case.size: _slowdown(*contenders.tilewright(case)) for case in cases}
    return Latency(name, statistics.median(uncached), statistics.median(cached), slowdown)


def new_attribute() -> float:
    """A small call's time with a new `beta` each time, over its time with the same one."""
    op, x = find_subject("softplus_v2"), np.ones(8, np.float32)

    def seconds(betas: list[float]) -> float:
        return timeit.timeit(lambda: [op(x, beta=beta) for beta in betas], number=1)

    new, same = np.random.default_rng(0).uniform(1, 2, (_ROUNDS, 10_000)).tolist(), [1.0] * 10_000
    rounds = [(seconds(betas), seconds(same)) for betas in new]
    changing, repeated = map(min, zip(*rounds, strict=True))
    return float(changing / repeated)


def _first_calls(name: str) -> list[float]:
    """In two new processes, the first of which finds the cache empty."""
    op = find_subject(name)
    arguments = ", ".join(["[x]" if op._over_lists else "x"] * len(op._graph.inputs))
    command = [sys.executable, "-c", _FIRST_CALL.format(name=name, arguments=arguments)]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"TILEWRIGHT_CACHE_DIR": cache}
        return [float(subprocess.check_output(command, env=environment)) for _ in range(2)]


@contextmanager
def _busy_core() -> Iterator[None]:
    command = [sys.executable, "-S", "-c", _SPIN.format(parent=os.getpid())]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout is not None
            process.stdout.readline()
            yield
        finally:
            process.kill()


def _mean_seconds(call: Callable[[], Any]) -> float:
    """A mean, because a median would hide the calls that were held up."""
    timer, count, start = timeit.Timer(call), 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < _ROUND_SECONDS:
        timer.timeit(batch := count // 4 + 1)
        count += batch
    return elapsed / count


def _slowdown(call: Callable[[], Any]) -> float:
    call()
    alone = beside = 0.0
    for _ in range(_ROUNDS):
        alone += _mean_seconds(call)
        with _busy_core():
            beside += _mean_seconds(call)
    return beside / alone
