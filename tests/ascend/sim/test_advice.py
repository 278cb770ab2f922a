"""Each kind of advice has a slow kernel and its mended twin. The twin's own time is the truth."""

import linecache
from dataclasses import replace

import numpy as np
import pytest

import tilewright as tw
from tests.ascend.sim.slow_kernels import kernel, without_queues
from tilewright.ascend.sim.advice.weighing import KINDS
from tilewright.kernel import CHIPS

N = 8 * 8 * 4096
W = np.ones(4096, np.float32)
# The marker of the line, which starts with the kind; the slow kernel; its twin; the elements.
TWINS = [
    ("idle-cores", kernel(cores=1), kernel(), N),
    ("uneven-cores", kernel(first_share=9), kernel(), N),
    ("no-overlap", kernel(buffers=1, products=6), kernel(products=6), N),
    ("no-overlap without queues", without_queues("flags"), without_queues("ping-pong"), N),
    ("small-copies", kernel(tile=128), kernel(), N // 2),
    ("small-copies of pieces", kernel(piece=32), kernel(), N // 2),
    ("barrier", kernel(barrier=True), kernel(), N),
    ("barrier without queues", without_queues("barriers"), without_queues("flags"), N),
    ("scalar-loop", kernel(scalar=True, cores=8), kernel(), 8 * 512),
    ("short-vectors", kernel(row=64), kernel(), N),
    ("bank-conflict", kernel(products=12, gap=512), kernel(products=12), N),
    ("reread", kernel(reloads=True, products=1), kernel(products=1), N),
]


def simulate(op, size, chip="910B2"):
    x = np.arange(size, dtype=np.float32)
    run = tw.simulate(op, x, W, chip=replace(CHIPS[chip], vector_cores=8))
    np.testing.assert_array_equal(run.output, 2 * x)
    return run


def test_every_kind_has_twins():
    assert {marker.split()[0] for marker, *_ in TWINS} == set(KINDS)


@pytest.mark.parametrize("chip", ["910B2", pytest.param("950", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("marker", "slow", "mended", "size"), TWINS, ids=[t[0] for t in TWINS])
def test_advice_foretells_the_twin(marker, slow, mended, size, chip):
    kind = marker.split()[0]
    before, after = simulate(slow, size, chip), simulate(mended, size, chip)
    if kind == "bank-conflict" and chip == "950":  # its sources come from registers
        assert before.advice == []
        return
    advice = before.advice[0]
    assert advice.kind == kind
    assert marker in linecache.getline(advice.file, advice.line).partition("#")[2]
    assert advice.microseconds == pytest.approx(before.microseconds - after.microseconds, rel=0.25)
    # One pair of buffers is all that narrower barriers can give.
    assert [each.kind for each in after.advice] == ["no-overlap"] * (
        marker == "barrier without queues"
    )
    assert before.findings == []


@pytest.mark.parametrize(("p", "axis"), [(1.0, 0), (2.0, 1)])
def test_a_norm_whose_rows_do_not_divide_evenly_gets_none(p, axis):
    """With p=1, one line of the generator makes a chain of short calls, which is no loop."""
    x = np.ones((2051, 1023), np.float16)
    assert tw.simulate(tw.lp_norm_v3, x, p=p, axis=axis).advice == []


def test_the_largest_saving_comes_first_and_a_small_one_not_at_all():
    run = simulate(kernel(cores=1, buffers=1, products=1, gap=512), N)
    assert [advice.kind for advice in run.advice][:2] == ["idle-cores", "no-overlap"]
    assert simulate(kernel(products=1, gap=512), N).advice == []  # a conflict, hidden by the loads


def test_lines_count_calls_and_follow_the_waits():
    run = simulate(kernel(barrier=True), N)
    load, store, _ = (line for line in run.lines if line.instruction == "DataCopy")
    (scale,) = (line for line in run.lines if line.instruction == "Muls")
    assert (load.pipe, scale.pipe, store.pipe) == ("MTE2", "V", "MTE3")
    assert load.calls == scale.calls == store.calls == N // 4096
    assert scale.busy == pytest.approx(8 * (22 + 64) / 1800)
    assert (scale.stalled_on, scale.stalled_by) == ("MTE2", (load.file, load.line))
    assert (store.stalled_on, load.stalled_on) == ("V", "MTE3")
    # With nothing overlapping, the store waits for all the time in which it does not work.
    launch = run.launches[0].timeline.launch
    assert store.busy + store.stalled == pytest.approx(run.microseconds - launch, abs=0.1)
    assert sum(line.critical for line in run.lines) == pytest.approx(run.microseconds - launch)


def test_a_hidden_pipe_is_not_on_the_critical_path():
    run = simulate(kernel(products=12), N)
    by_pipe = {p: sum(line.critical for line in run.lines if line.pipe == p) for p in run.pipes}
    assert by_pipe["V"] == pytest.approx(run.pipes["V"], rel=0.02)
    assert by_pipe["MTE2"] < run.pipes["MTE2"] / 3


@pytest.mark.parametrize(
    "op", [tw.fast_gelu, pytest.param(tw.normalize, marks=pytest.mark.slow)], ids=repr
)
def test_generated_kernels_get_none(op):
    assert tw.simulate(op, np.ones((512, 512), np.float16)).advice == []
