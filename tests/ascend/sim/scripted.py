"""Runs a kernel with scripts and without, and holds the two runs equal."""

from unittest.mock import patch

import numpy as np

from tilewright.ascend.sim import scripting
from tilewright.ascend.sim.scripts import Player

CORES, ODD_ONE, TILE = 6, 3, 2048
X = np.arange(1, CORES * TILE + 1, dtype=np.float32)


def everything_in(run):
    (launch,) = run.launches
    evidence = launch.evidence
    stores = [who.tolist() for members in launch.stores for who in members]
    history = evidence.logs.of_cores, evidence.loads, stores, launch.stored_bytes
    return np.asarray(run.output).tobytes(), run.findings, launch.timeline, history


def run_both_ways(simulate):
    """The run with scripts, and the cores that played one."""
    with patch.object(scripting, "_TRIES", 0):
        checked = simulate()
    with patch.object(Player, "finish", autospec=True, side_effect=Player.finish) as spy:
        run = simulate()
    assert everything_in(run) == everything_in(checked)
    return run, [call.args[0]._core.index for call in spy.call_args_list]
