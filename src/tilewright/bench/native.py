"""The simulator's speed on loaded C++, each figure beside a peer that is timed with it.

Times are CPU seconds of this process and its children together, so they do not depend on whether
the native code had a core of its own.
"""

import resource
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tilewright import ops
from tilewright.api.export import export
from tilewright.api.load import load
from tilewright.api.simulate import simulate

_REPEATS = 3
_ELEMENTS_PER_CALL = 512  # a loop has so many times fewer rounds than the formula has elements
_NUMPY_ROUNDS = 10_000
_TIMEOUT = 3600  # seconds; tracing memory slows a run several times
# In the order of native_loops.cpp, each with how many times more rounds it gets.
_LOOPS = {
    "GetValue and SetValue": 64,
    "GetValue and SetValue, shuffled": 64,
    "Adds of 64 lanes": 8,
    "Adds of 64 lanes, new arguments": 1,
}


class NativeSpeed(NamedTuple):
    case: str
    peer: str
    size: int  # rounds of the loop, or elements
    microseconds: float  # for one of them
    ratio: float  # to the peer
    time_growth: float  # at ten times the size; 10 is linear
    memory_growth: float  # of Python's peak


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _least_time(function: Callable[[], object], repeats: int = _REPEATS) -> float:
    times = []
    for _ in range(repeats):
        start = _cpu_seconds()
        function()
        times.append(_cpu_seconds() - start)
    return min(times)


def _peak_bytes(function: Callable[[], object]) -> int:
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _numpy_adds() -> None:
    a, add = np.ones(64, np.float32), np.add
    for _ in range(_NUMPY_ROUNDS):
        add(a, a)


def _measure(
    case: str,
    peer: str,
    peer_seconds: float,
    count: int,
    run_of: Callable[[int], Callable[[], object]],
) -> NativeSpeed:
    """`peer_seconds` is for one of `count`. A run's start is part of its time."""
    small, large = run_of(count), run_of(10 * count)
    small()  # compiles
    seconds = _least_time(small)
    time_growth = _least_time(large, 1) / seconds
    memory_growth = _peak_bytes(large) / _peak_bytes(small)
    each = seconds / count
    return NativeSpeed(
        case, peer, count, 1e6 * each, each / peer_seconds, time_growth, memory_growth
    )


def measure_native(elements: int) -> Iterator[NativeSpeed]:
    kernel = load(Path(__file__).with_name("native_loops.cpp"), timeout=_TIMEOUT)
    out = np.zeros(4096, np.float32)

    def loop_of(loop: int, rounds: int) -> Callable[[], object]:
        return partial(simulate, kernel, loop, rounds, out, blocks=1, outputs=[2])

    for loop, (case, factor) in enumerate(_LOOPS.items()):
        numpy_add = _least_time(_numpy_adds) / _NUMPY_ROUNDS
        rounds = -(-elements // _ELEMENTS_PER_CALL) * factor
        yield _measure(case, "NumPy's add of 64 floats", numpy_add, rounds, partial(loop_of, loop))

    with tempfile.TemporaryDirectory() as folder:
        reloaded = load(export(ops.fast_gelu_grad, folder), timeout=_TIMEOUT)
        dy, x = np.random.default_rng(0).standard_normal((2, 10 * elements), np.float32)
        formula = _least_time(lambda: simulate(ops.fast_gelu_grad, dy[:elements], x[:elements]))
        yield _measure(
            "fast_gelu_grad, exported and loaded",
            "its formula, simulated",
            formula / elements,
            elements,
            lambda count: partial(simulate, reloaded, dy[:count], x[:count]),
        )
