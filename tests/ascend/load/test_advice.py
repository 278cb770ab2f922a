"""Advice and explanations for C++, whose scalars, registers and threads run natively."""

import linecache
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import tilewright as tw
from tilewright.kernel import CHIPS

SOURCE = Path(__file__).parent / "kernels" / "doubling.cpp"
TENSORS, SCALARS, REGISTERS, THREADS, SINGLE_BUFFERS = range(5)
X = np.arange(32768, dtype=np.float32) + 0.5


@pytest.fixture(scope="module")
def simulate():
    kernel, chip = tw.load(SOURCE, "doubling"), replace(CHIPS["950"], vector_cores=2)
    return lambda way, blocks=2: tw.simulate(
        kernel, X, np.empty_like(X), X.size, way, blocks=blocks, outputs=[1], chip=chip
    )


def marker(item):
    return linecache.getline(item.file, item.line).partition("// ")[2].strip()


@pytest.mark.parametrize(
    ("kind", "slow", "mended"),
    [
        ("scalar-loop", (SCALARS,), TENSORS),
        ("no-overlap", (SINGLE_BUFFERS,), TENSORS),
        ("idle-cores", (REGISTERS, 1), REGISTERS),
        ("idle-cores", (THREADS, 1), THREADS),
    ],
)
def test_advice_foretells_the_twin(simulate, kind, slow, mended):
    before, after = simulate(*slow), simulate(mended)
    advice = before.advice[0]
    assert (advice.kind, advice.file) == (kind, str(SOURCE))
    assert kind in (marker(advice), "idle-cores")  # the caller has chosen the cores
    assert advice.microseconds == pytest.approx(before.microseconds - after.microseconds, rel=0.25)
    assert after.advice == []


def test_a_line_counts_each_scalar_access(simulate):
    (line,) = (line for line in simulate(SCALARS).lines if marker(line) == "scalar-loop")
    assert (line.pipe, line.calls) == ("S", 2 * X.size)


@pytest.mark.parametrize(
    ("way", "before", "after"),
    [
        (TENSORS, ["load", "load"], ["tensors", "store"]),
        (SCALARS, ["load", "load", "scalar-loop"], ["scalar-loop", "store"]),
        (REGISTERS, ["load", "load", "register load"], ["register store", "store"]),
        (THREADS, ["thread", "thread"], ["thread"]),
    ],
)
def test_a_chain_passes_through_native_code(simulate, way, before, after):
    steps = simulate(way).explain(20001)
    expected = [(name, 20001.5) for name in before] + [(name, 40003.0) for name in after]
    assert [(marker(step), step.value) for step in steps] == expected
    assert (steps[0].instruction, steps[0].place) == ("input", "argument 0[20001]")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")
def test_gdb_stops_in_the_kernel_and_shows_its_variables():
    line = 1 + next(
        n for n, text in enumerate(SOURCE.read_text().splitlines()) if "// tensors" in text
    )
    script = (
        "import numpy as np, tilewright as tw\n"
        "x = np.ones(4096, np.float32)\n"
        f"print(tw.load({str(SOURCE)!r}, 'doubling')(x, x.copy(), x.size, 0, blocks=1).sum())"
    )
    ran = subprocess.run(
        [sys.executable, "-c", script],
        input=f"break doubling.cpp:{line}\nrun\ncontinue\nprint done\ncontinue\nquit\n",
        env={**os.environ, "TILEWRIGHT_GDB": "1"},
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert "$1 = 2048" in ran.stdout, ran.stdout + ran.stderr
    assert ran.stdout.endswith("8192.0\n")
