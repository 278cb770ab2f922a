import json
from pathlib import Path

import pytest

from tests.support import run_python


def compiled(group, cache):
    root = str(Path(__file__).parents[2])
    code = f"import sys; sys.path.insert(0, {root!r}); import tests.gpu.compile_for_sm90 as script"
    code += f"; script.{group}()"
    return json.loads(run_python(code, TRITON_INTERPRET="0", TRITON_CACHE_DIR=str(cache)))


@pytest.mark.slow
def test_kernels_that_move_data_compile_for_sm_90(tmp_path):
    report = compiled("movement", tmp_path)
    assert all(facts["sm_90"] for facts in report.values())
    assert report["gather rows"]["launches"] == 1


@pytest.mark.ci
def test_kernels_compile_for_sm_90(tmp_path):
    report = compiled("arithmetic", tmp_path)
    assert all(facts["sm_90"] for facts in report.values())
    launches = {name: report[name]["launches"] for name in ("softplus", "list", "rows", "monoids")}
    assert launches == {"softplus": 1, "list": 1, "rows": 1, "monoids": 3}
    assert report["whole"]["launches"] == 4  # the last two end at once, unless a sum is unsafe
    assert report["list of sums"]["launches"] == 1
    for name in "softplus", "list", "list of sums", "rows", "odd rows", "columns", "whole":
        assert report[name]["wide_loads"], name
    assert report["odd rows"]["wide_stores"]
    assert not report["ceil"]["flushes"]
