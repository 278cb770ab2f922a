import json
from pathlib import Path

from tests.support import run_python


def test_kernels_compile_for_sm_90(tmp_path):
    root = str(Path(__file__).parents[2])
    code = f"import sys; sys.path.insert(0, {root!r}); import tests.gpu.compile_for_sm90"
    report = json.loads(run_python(code, TRITON_INTERPRET="0", TRITON_CACHE_DIR=str(tmp_path)))
    assert all(facts["sm_90"] for facts in report.values())
    launches = {name: report[name]["launches"] for name in ("softplus", "list", "rows", "monoids")}
    assert launches == {"softplus": 1, "list": 1, "rows": 1, "monoids": 3}
    assert report["whole"]["launches"] == 4  # the last two end at once, unless a sum is unsafe
    assert all(
        report[name]["wide_loads"] for name in ("softplus", "list", "rows", "columns", "whole")
    )
    assert not report["ceil"]["flushes"]
