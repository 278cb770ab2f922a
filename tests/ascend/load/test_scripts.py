"""A core of loaded code that plays another's script ends as if all its lines had been checked."""

from pathlib import Path

import numpy as np
import pytest

import tilewright as tw
from tests.ascend.sim.scripted import CORES, ODD_ONE, TILE, X, run_both_ways

SOURCE = Path(__file__).parent / "kernels" / "scripts.cpp"
ALIKE, LAYOUT, SCALAR, SETS, GETS, RACES, CRASHES, DUMPS, LATE_BUFFER, HANGS = range(10)
ODD = slice(ODD_ONE * TILE, (ODD_ONE + 1) * TILE)


def run(case, **limits):
    kernel, options = tw.load(SOURCE, **limits), {"blocks": CORES, "outputs": [2], "strict": False}
    return run_both_ways(lambda: tw.simulate(kernel, case, X, np.empty_like(X), **options))


@pytest.mark.parametrize(
    ("case", "players", "odd_tile"),
    [
        (ALIKE, [1, 2, 3, 4, 5], 2 * X[ODD]),
        (LAYOUT, [1, 2, 5], 2 * X[ODD]),
        (SCALAR, [1, 2, 5], 3 * X[ODD]),
        (SETS, [1, 2, 4, 5], np.r_[-1, 2 * X[ODD][1:]]),
        (GETS, [1, 2, 4, 5], X[ODD][0] * X[ODD]),
        (LATE_BUFFER, [1, 2, 5], X[ODD][0] * X[ODD]),
    ],
)
def test_only_cores_with_the_same_lines_play(case, players, odd_tile):
    result, played = run(case)
    expected = 2 * X
    expected[ODD] = odd_tile
    assert (result.findings, played) == ([], players)
    np.testing.assert_array_equal(result.output, expected)


@pytest.mark.parametrize(("case", "kind"), [(RACES, "race"), (CRASHES, "crash")])
def test_the_fault_of_one_core_is_found(case, kind):
    result, played = run(case)
    assert played[:2] == [1, 2]
    assert (result.findings[0].kind, result.findings[0].core) == (kind, ODD_ONE)


def test_an_endless_loop_of_one_core_is_a_timeout():
    result, played = run(HANGS, timeout=1)
    assert played == [1, 2]
    assert [(finding.kind, finding.core) for finding in result.findings] == [("timeout", ODD_ONE)]


def test_a_core_that_catches_up_keeps_what_a_search_has_left_in_its_register():
    kernel = tw.load(SOURCE.with_name("scripts_register.cpp"))
    options = {"blocks": CORES, "outputs": [1]}
    result, played = run_both_ways(lambda: tw.simulate(kernel, X, np.empty_like(X), **options))
    assert played[:2] == [1, 2]
    assert result.output[ODD][-1] == X[ODD].max()


def test_every_core_prints(capsys):
    run(DUMPS)
    assert capsys.readouterr().err.count("dump 7") == 2 * CORES


# A vector function needs its data at once, so there a core has played a part when it differs.
ALIKE_950, FACTOR, GAP, ONE_MORE_CALL, UNSET_REGISTER, FREES_TWICE = range(6)
TWO_TILES_EACH = np.arange(1, 2 * X.size + 1, dtype=np.float32)


def run_in_registers(case):
    kernel, x = tw.load(SOURCE.with_name("scripts_950.cpp")), TWO_TILES_EACH
    options = {"blocks": CORES, "outputs": [2], "strict": False}
    return run_both_ways(lambda: tw.simulate(kernel, case, x, np.empty_like(x), **options))


@pytest.mark.parametrize(
    ("case", "players", "factor"),
    [(ALIKE_950, [1, 2, 3, 4, 5], 2), (FACTOR, [1, 2, 3, 4, 5], 3), (ONE_MORE_CALL, [1, 2, 5], 3)],
)
def test_vector_functions_work_on_what_a_script_has_loaded(case, players, factor):
    result, played = run_in_registers(case)
    factors = np.where(np.arange(2 * CORES) == 7, factor, 2).repeat(TILE)
    assert (result.findings, played) == ([], players)
    np.testing.assert_array_equal(result.output, TWO_TILES_EACH * factors)


@pytest.mark.parametrize(
    ("case", "kind"),
    [
        (GAP, "unwritten-output"),
        (UNSET_REGISTER, "unwritten-output"),
        (FREES_TWICE, "queue-misuse"),
    ],
)
def test_a_core_that_catches_up_is_checked_in_full(case, kind):
    result, played = run_in_registers(case)
    assert played[:2] == [1, 2]
    assert [(finding.kind, finding.core) for finding in result.findings] == [(kind, ODD_ONE)]
