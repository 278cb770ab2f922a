"""A core that plays another's script ends exactly as if all its calls had been checked."""

import numpy as np
import pytest

import tilewright as tw
from tests.ascend.sim.scripted import CORES, ODD_ONE, TILE, X, run_both_ways
from tilewright import kernel as k

F = k.float32
DOUBLED = 2 * X


def tiles(step):
    """A kernel whose cores each load a tile, do `step` with it, and store it."""

    class Tiles(k.Kernel):
        inputs, outputs, dtypes = ["x"], ["y"], [F]

        def Tiling(self, host):
            host.launch(CORES, workspace_bytes=X.nbytes)

        def Init(self, x, y, workspace):
            self.x, self.y, self.work = x, y, workspace.ReinterpretCast(F)
            self.pipe, self.a, self.b = k.TPipe(), k.TBuf(), k.TBuf()
            self.pipe.InitBuffer(self.a, 4 * TILE)
            self.pipe.InitBuffer(self.b, 4 * TILE)

        def Process(self):
            step(self, self.a.Get(F), k.GetBlockIdx() * TILE, k.GetBlockIdx() == ODD_ONE)

        def copy(self, dst, src):
            k.PipeBarrier(k.Pipe.ALL)
            k.DataCopy(dst, src, TILE)
            k.PipeBarrier(k.Pipe.ALL)

        def scale(self, tile, source, target, factor=2.0):
            self.copy(tile, source)
            k.Muls(tile, tile, factor, TILE)
            self.copy(target, tile)

    return Tiles


def run(step, **options):
    kernel = tiles(step)
    return run_both_ways(lambda: tw.simulate(kernel, X, strict=False, **options))


def kinds(result):
    return [(finding.kind, finding.core, finding.count) for finding in result.findings]


def test_cores_that_are_alike_play_the_first_one():
    result, played = run(lambda self, tile, at, odd: self.scale(tile, self.x[at], self.y[at]))
    assert played == [1, 2, 3, 4, 5]
    np.testing.assert_array_equal(result.output, DOUBLED)


def test_a_loop_with_a_new_scalar_each_time_and_a_copy_within_ub():
    def step(self, tile, at, odd):
        self.copy(tile, self.x[at])
        for term in k.range(4):
            k.Adds(tile, tile, term * 1.0, TILE)
        self.copy(self.b.Get(F), tile)
        self.copy(self.y[at], self.b.Get(F))

    result, played = run(step)
    assert played == [1, 2, 3, 4, 5]
    np.testing.assert_array_equal(result.output, X + 6)


@pytest.mark.parametrize(("usual", "odd_one"), [(2.0, 3.0), (0.0, -0.0)])
def test_a_core_with_another_scalar_runs_by_itself(usual, odd_one):
    def step(self, tile, at, odd):
        self.scale(tile, self.x[at], self.y[at], k.choose(odd, odd_one, usual))

    result, played = run(step)
    factors = np.where(np.arange(X.size) // TILE == ODD_ONE, odd_one, usual).astype(F)
    assert played == [1, 2, 5]
    assert result.output.tobytes() == (X * factors).tobytes()


@pytest.mark.parametrize("odd_goes_on", [True, False])
def test_a_core_with_more_calls_or_fewer_runs_by_itself(odd_goes_on):
    def step(self, tile, at, odd):
        self.scale(tile, self.x[at], self.y[at])
        with k.when(odd if odd_goes_on else k.GetBlockIdx() != ODD_ONE):
            self.scale(tile, self.x[at], self.y[at], 4.0)

    result, played = run(step)
    is_odd = np.arange(X.size) // TILE == ODD_ONE
    assert played == [1, 2, 5]
    np.testing.assert_array_equal(result.output, X * np.where(is_odd == odd_goes_on, 4, 2))


def test_a_played_copy_costs_what_its_own_alignment_does():
    def step(self, tile, at, odd):
        self.scale(tile, self.x[k.choose(odd, at + 1, at)], self.y[at])

    result, played = run(step)
    logs = result.launches[0].evidence.logs.of_cores
    assert ODD_ONE in played
    assert logs[ODD_ONE] != logs[0] == logs[-1]


def test_played_stores_still_race():
    def step(self, tile, at, odd):
        self.scale(tile, self.x[at], self.y[k.choose(odd, 0, at)])

    result, played = run(step)
    assert ODD_ONE in played
    assert kinds(result) == [("race", ODD_ONE, 1), ("unwritten-output", None, 1)]


def test_a_played_store_can_end_the_launch():
    def step(self, tile, at, odd):
        self.scale(tile, self.x[at], self.y[k.choose(odd, X.size, at)])

    result, _ = run(step)
    assert result.stopped_early
    assert kinds(result) == [("overrun", ODD_ONE, 1)]


def test_unwritten_data_that_one_core_loads_is_followed():
    def step(self, tile, at, odd):
        self.copy(tile, self.x[at])
        self.copy(self.work[at], tile)
        self.scale(tile, self.work[k.choose(odd, at + TILE, 0 * at)], self.y[at])

    result, played = run(step)
    assert ODD_ONE not in played
    assert ("unwritten-output", ODD_ONE, 1) in kinds(result)


def test_a_load_that_repeats_a_few_bytes_need_not_see_the_store_of_another_core():
    def step(self, tile, at, odd):
        self.copy(tile, self.x[at])
        k.DataCopy(self.work[at], tile, 8)
        k.PipeBarrier(k.Pipe.ALL)
        k.DataCopyPad(
            tile, self.work[k.choose(odd, 0, at)], k.DataCopyExtParams(TILE // 8, 32, -32, 0)
        )
        self.copy(self.y[at], tile)

    result, _ = run(step, chip="950")
    assert {finding.kind for finding in result.findings} == {"race", "unwritten-output"}


def test_a_fault_of_every_core_is_counted_for_each():
    def step(self, tile, at, odd):
        k.DataCopy(tile, self.x[at], TILE)
        k.Muls(tile, tile, 2.0, TILE)
        self.copy(self.y[at], tile)

    result, played = run(step)
    assert (played, kinds(result)) == ([], [("race", 0, 2 * CORES)])  # its read and its write


def test_a_core_that_reads_a_value_leaves_no_script():
    def step(self, tile, at, odd):
        self.copy(tile, self.x[at])
        k.Duplicate(tile, tile.GetValue(0), TILE)
        self.copy(self.y[at], tile)

    result, played = run(step)
    assert played == []
    np.testing.assert_array_equal(result.output, X[::TILE].repeat(TILE))


def test_atomic_stores_leave_no_script():
    def step(self, tile, at, odd):
        self.scale(tile, self.x[at], self.y[at])
        k.SetAtomicAdd(F)
        self.copy(self.y[at], tile)
        k.SetAtomicNone()

    result, played = run(step)
    assert played == []
    np.testing.assert_array_equal(result.output, 2 * DOUBLED)


@pytest.mark.parametrize("chip", ["910B2", "950"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_generated_kernel(chip, dtype):
    dy, x = np.random.default_rng(0).standard_normal((2, 100003)).astype(dtype)
    result, played = run_both_ways(lambda: tw.simulate(tw.fast_gelu_grad, dy, x, chip=chip))
    assert len(played) >= result.tiling.cores - 3
