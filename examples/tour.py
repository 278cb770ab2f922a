"""What `make run` shows: the four core operators, checked against plain NumPy in float64."""

import sys
import timeit

import ml_dtypes
import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

import tilewright as tw
from tilewright import reference

SHAPE = (1000, 1001)


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def fast_gelu_grad(dy, x):
    s = sigmoid(1.702 * x)
    return dy * s * (1 + 1.702 * x * (1 - s))


# name: (the Tilewright call, the same formula in NumPy)
OPERATORS = {
    "softplus_v2_grad": (
        lambda dy, x: tw.softplus_v2_grad(dy, x, beta=2.0),
        lambda dy, x: dy * np.where(2 * x > 20, 1, sigmoid(2 * x)),
    ),
    "fast_gelu_grad": (tw.fast_gelu_grad, fast_gelu_grad),
    "foreach_round_off_number": (
        lambda dy, x: tw.foreach_round_off_number([x], round_mode="floor")[0],
        lambda dy, x: np.floor(x),
    ),
    "lp_norm_v3": (
        lambda dy, x: tw.lp_norm_v3(x, p=2.0, axis=0),
        lambda dy, x: x / np.sqrt(np.sum(x * x, axis=1, keepdims=True) + 1e-6),
    ),
}


def is_accurate(result, exact, dy):
    """The bounds of docs/operators.md: 1 ulp in 16 bits, 1e-5 in float32."""
    if result.dtype == np.float32:
        allowed = np.maximum(1e-5 * abs(exact), 2e-7 * abs(dy))
    else:
        allowed = abs(np.spacing(exact.astype(result.dtype)).astype(np.float64))
    return bool(np.all(abs(result.astype(np.float64) - exact) <= allowed))


def milliseconds(function, *args):
    return min(timeit.repeat(lambda: function(*args), number=1, repeat=5)) * 1e3


def on_the_cpu(console):
    table = Table("operator", "dtype", box=box.SIMPLE_HEAD)
    for heading in "max error", "check", "ms", "NumPy ms":
        table.add_column(heading, justify="right")
    values = np.random.default_rng(0).normal(0, 3, (2, *SHAPE))
    all_accurate = True
    for name, (ours, formula) in OPERATORS.items():
        for dtype in np.float32, np.float16, ml_dtypes.bfloat16:
            inputs = values.astype(dtype)
            result, exact = ours(*inputs), formula(*inputs.astype(np.float64))
            accurate = is_accurate(result, exact, inputs[0].astype(np.float64))
            all_accurate &= accurate
            table.add_row(
                name,
                result.dtype.name,
                f"{np.max(abs(result.astype(np.float64) - exact)):.1e}",
                "[green]ok" if accurate else "[red]WRONG",
                f"{milliseconds(ours, *inputs):.2f}",
                f"{milliseconds(formula, *inputs.astype(np.float32)):.2f}",
            )
    console.print(f"On the CPU at {SHAPE}: errors against float64, NumPy timed in float32")
    console.print(table)
    return all_accurate


def on_the_simulator(console):
    table = Table("operator", box=box.SIMPLE_HEAD)
    for heading in "cores", "UB KiB", "findings", "check", "µs", "by hand":
        table.add_column(heading, justify="right")
    dy, x = np.random.default_rng(0).normal(0, 3, (2, *SHAPE)).astype(np.float32)
    calls = {
        "softplus_v2_grad": ((dy, x), {"beta": 2.0}),
        "fast_gelu_grad": ((dy, x), {}),
        "foreach_round_off_number": (([x],), {"round_mode": "floor"}),
        "lp_norm_v3": ((x,), {"p": 2.0, "axis": 0}),
    }
    all_right = True
    for name, (tensors, attributes) in calls.items():
        run = tw.simulate(getattr(tw, name), *tensors, chip="910B2", strict=False, **attributes)
        if "round_mode" in attributes:  # that design takes its mode as a tensor
            tensors, attributes = (*tensors, np.int8([2])), {}
        by_hand = tw.estimate(reference.KERNELS[name], *tensors, **attributes)
        exact = OPERATORS[name][1](dy.astype(np.float64), x.astype(np.float64))
        accurate = is_accurate(np.reshape(run.output, SHAPE), exact, dy)
        all_right &= accurate and not run.findings
        table.add_row(
            name,
            str(run.tiling.cores),
            str(sum(buffer.size for buffer in run.buffers) // 1024),
            str(len(run.findings) or "none"),
            "[green]ok" if accurate else "[red]WRONG",
            f"{run.microseconds:.1f}",
            f"{by_hand.microseconds:.1f}",
        )
    console.print("On a simulated 910B2 in float32: estimated µs, beside the hand-written designs")
    console.print(table)
    console.print("For one in detail: .venv/bin/tilewright sim lp_norm_v3 --shape 300,1001")
    return all_right


if __name__ == "__main__":
    console = Console(highlight=False)
    sys.exit(0 if all([on_the_cpu(console), on_the_simulator(console)]) else 1)
