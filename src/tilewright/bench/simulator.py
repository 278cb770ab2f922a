"""The simulator's figures: generated kernels beside the reference ones, and its own speed."""

import math
import time
import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tilewright import ops, reference
from tilewright.api.simulate import Estimate, estimate, simulate
from tilewright.ir.dtypes import Array, bfloat16, float16, float32, int16

SHAPES = {"1K": (32, 32), "256K": (512, 512), "16M": (4096, 4096)}
SPEED_ELEMENTS = 1 << 22
_FLOATS = (float32, float16, bfloat16)
_CASES: list[tuple[str, dict[str, Any], tuple[Any, ...]]] = [
    ("softplus_v2_grad", {}, _FLOATS),
    ("fast_gelu_grad", {}, _FLOATS[:2]),
    ("foreach_round_off_number", {"round_mode": 2}, (*_FLOATS, int16)),
    *(("lp_norm_v3", {"axis": axis}, _FLOATS[:2]) for axis in (-1, 0, 1)),
    ("lp_norm_v3", {"p": 3.0}, _FLOATS[:1]),
    ("lp_norm_v3", {"p": math.inf}, _FLOATS[:1]),
]


class Comparison(NamedTuple):
    """Estimated microseconds on a 910B2, by size."""

    case: str
    dtype: str
    generated: dict[str, float]
    reference: dict[str, float]
    over_limit: float  # the generated kernel's time at 16M, over that of GM or the vector pipe


def compare_kernels() -> Iterator[Comparison]:
    for name, attributes, dtypes in _CASES:
        op, kernel = ops.BUILT_IN[name], reference.KERNELS[name]
        label = " ".join([name, *(f"{key}={value:g}" for key, value in attributes.items())])
        for dtype in dtypes:
            ours, theirs = {}, {}
            for size, shape in SHAPES.items():
                x = np.broadcast_to(np.zeros((), dtype), shape)
                tensors = [[x]] if op._over_lists else [x] * len(op._graph.inputs)
                ours[size] = estimate(op, *tensors, **attributes)
                if "round_mode" in attributes:  # that design takes its mode as a tensor
                    mode = np.array([attributes["round_mode"]], np.int8)
                    theirs[size] = estimate(kernel, *tensors, mode)
                else:
                    theirs[size] = estimate(kernel, *tensors, **attributes)
            yield Comparison(
                label, dtype.name, _times(ours), _times(theirs), over_limit(ours["16M"])
            )


def _times(estimates: dict[str, Estimate]) -> dict[str, float]:
    return {size: each.microseconds for size, each in estimates.items()}


def over_limit(run: Estimate) -> float:
    return 1 / max(run.bandwidth_share, run.pipes["V"] / run.microseconds)


class Speed(NamedTuple):
    """Of a fully checked simulation of fast_gelu_grad in float32, on this machine."""

    elements: int
    seconds: float
    numpy_seconds: float
    peak_bytes: int  # beyond the inputs


def numpy_formula(dy: Array, x: Array) -> Array:
    s = 1 / (1 + np.exp(-1.702 * x))
    result: Array = dy * s * (1 + 1.702 * x * (1 - s))
    return result


def _fastest(function: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def measure_speed(elements: int) -> Speed:
    dy, x = np.random.default_rng(0).standard_normal((2, elements), np.float32)
    repeats = 5 if elements <= SPEED_ELEMENTS else 2
    seconds = _fastest(lambda: simulate(ops.fast_gelu_grad, dy, x), repeats)
    numpy_seconds = _fastest(lambda: numpy_formula(dy, x), repeats)
    tracemalloc.start()
    try:
        simulate(ops.fast_gelu_grad, dy, x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    return Speed(elements, seconds, numpy_seconds, peak)
