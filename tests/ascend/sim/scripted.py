"""Runs a kernel with scripts and without, and holds the two runs equal."""

from unittest.mock import patch

import numpy as np

from tilewright.ascend.sim import scripts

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
    with patch.object(scripts, "_TRIES", 0):
        checked = simulate()
    play = scripts.Script.play
    with patch.object(scripts.Script, "play", autospec=True, side_effect=play) as spy:
        run = simulate()
    assert everything_in(run) == everything_in(checked)
    return run, [call.args[1].index for call in spy.call_args_list]
