"""A core of loaded code that plays another's script ends as if all its lines had been checked."""

from pathlib import Path

import numpy as np
import pytest

import tilewright as tw
from tests.ascend.sim.scripted import CORES, ODD_ONE, TILE, X, run_both_ways

SOURCE = Path(__file__).parent / "kernels" / "scripts.cpp"
ALIKE, LAYOUT, SCALAR, SETS, GETS, RACES, CRASHES, DUMPS, LATE_BUFFER = range(9)
ODD = slice(ODD_ONE * TILE, (ODD_ONE + 1) * TILE)


def run(case):
    kernel, options = tw.load(SOURCE), {"blocks": CORES, "outputs": [2], "strict": False}
    return run_both_ways(lambda: tw.simulate(kernel, case, X, np.empty_like(X), **options))


@pytest.mark.parametrize(
    ("case", "players", "odd_tile"),
    [
        (ALIKE, [1, 2, 3, 4, 5], 2 * X[ODD]),
        (LAYOUT, [1, 2, 5], 2 * X[ODD]),
        (SCALAR, [1, 2, 5], 3 * X[ODD]),
        (SETS, [1, 2, 4, 5], np.r_[-1, 2 * X[ODD][1:]]),
        (GETS, [1, 2, 4, 5], X[ODD][0] * X[ODD]),
        (LATE_BUFFER, [], X[ODD][0] * X[ODD]),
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


def test_every_core_prints(capsys):
    run(DUMPS)
    assert capsys.readouterr().err.count("dump 7") == 2 * CORES
