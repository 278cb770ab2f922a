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
from tilewright.api.load import load
from tilewright.api.simulate import simulate
from tilewright.bench.simulator import numpy_formula
from tilewright.files.exports import export

_REPEATS = 5
_ELEMENTS_PER_CALL = 512  # a loop has so many times fewer rounds than the formula has elements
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


def _seconds(function: Callable[[], object]) -> float:
    start = _cpu_seconds()
    function()
    return _cpu_seconds() - start


def _peak_bytes(function: Callable[[], object]) -> int:
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _numpy_adds(rounds: int) -> None:
    a, add = np.ones(64, np.float32), np.add
    for _ in range(rounds):
        add(a, a)


def _measure(
    case: str, peer: str, size: int, run: Callable[[int], object], run_peer: Callable[[int], object]
) -> NativeSpeed:
    """A run's start is part of its time. It alternates with its peer, so both see one load."""
    small, large, other = partial(run, size), partial(run, 10 * size), partial(run_peer, size)
    small(), other()  # they compile
    seconds, peer_seconds = np.min([[_seconds(small), _seconds(other)] for _ in range(_REPEATS)], 0)
    ratio, time_growth = float(seconds / peer_seconds), float(_seconds(large) / seconds)
    memory_growth = _peak_bytes(large) / _peak_bytes(small)
    return NativeSpeed(
        case, peer, size, float(1e6 * seconds / size), ratio, time_growth, memory_growth
    )


def measure_native(elements: int) -> Iterator[NativeSpeed]:
    kernel = load(Path(__file__).with_name("native_loops.cpp"), timeout=_TIMEOUT)

    def run_loop(loop: int, rounds: int) -> object:
        return simulate(kernel, loop, rounds, np.zeros(4096, np.float32), blocks=1, outputs=[2])

    for loop, (case, factor) in enumerate(_LOOPS.items()):
        rounds = -(-elements // _ELEMENTS_PER_CALL) * factor
        yield _measure(
            case, "NumPy's add of 64 floats", rounds, partial(run_loop, loop), _numpy_adds
        )

    dy, x = np.random.default_rng(0).standard_normal((2, 10 * elements), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        reloaded = load(export(ops.fast_gelu_grad, folder), timeout=_TIMEOUT)
        yield _measure(
            "fast_gelu_grad, exported and loaded",
            "its formula, simulated",
            elements,
            lambda size: simulate(reloaded, dy[:size], x[:size]),
            lambda size: simulate(ops.fast_gelu_grad, dy[:size], x[:size]),
        )
    with tempfile.TemporaryDirectory() as folder:
        in_registers = load(export(ops.fast_gelu_grad, folder, chip="950"), timeout=_TIMEOUT)
        yield _measure(
            "the same in the 950's registers",
            "its formula, in NumPy",
            elements,
            lambda size: simulate(in_registers, dy[:size], x[:size]),
            lambda size: numpy_formula(dy[:size], x[:size]),
        )
