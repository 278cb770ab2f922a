import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest


@pytest.mark.ci
def test_two_processes_agree_with_one_and_send_little(tmp_path):
    def rank(number):
        return subprocess.run(
            [sys.executable, "-m", "tests.torch.sharded_worker", str(number), tmp_path / "store"],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"},
            capture_output=True,
            text=True,
            timeout=240,
        )

    with ThreadPoolExecutor(2) as pool:
        ranks = list(pool.map(rank, range(2)))
    assert [each.returncode for each in ranks] == [0, 0], ranks[0].stderr + ranks[1].stderr
    # The input is 120,000 bytes. A maximum takes two floats per group, and a sum one.
    assert json.loads(ranks[0].stdout.splitlines()[-1]) == {
        "elementwise": [],
        "foreach": [],
        "rows": [],
        "columns": [["all_reduce", 30 * 8], ["all_reduce", 30 * 4]],
        "whole": [["all_reduce", 8]],
    }
