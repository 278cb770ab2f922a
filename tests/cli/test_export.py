import json
from pathlib import Path

import pytest

from tilewright.cli import main


def test_it_lists_what_it_writes_and_guards_edits(tilewright):
    assert "wrote out/op_kernel/fast_gelu.h\n" in tilewright("export fast_gelu out")
    assert "up to date: 12 of the files in out\n" in tilewright("export fast_gelu out")
    Path("out/README.md").write_text("mine")
    assert "overwrite changes in README.md" in tilewright("export fast_gelu out", status=2)
    assert tilewright("export fast_gelu out --force").startswith("wrote out/README.md\nup to date")


def test_another_layout_takes_the_place_of_the_first(tilewright):
    tilewright("export LpNormV3 out")
    report = json.loads(tilewright("export LpNormV3 out --layout ops-nn --chip 910_93 --json"))
    assert "op_host/lp_norm_v3_def.cpp" in report["written"]
    assert "op_host/lp_norm_v3.cpp" in report["removed"]
    assert "--soc=ascend910_93" in Path("out/README.md").read_text()


def test_it_warns_of_a_name_that_cann_has(tmp_path, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["export", "fast_gelu", str(tmp_path), "--name", "Gelu"])
    assert capsys.readouterr().err.startswith("warning: CANN has a function aclnnGelu ")


def test_a_users_file(tilewright):
    source = "import tilewright as tw\n@tw.operator\ndef cube(x):\n    return x**3\n"
    Path("mine.py").write_text(source)
    tilewright("export mine.py:cube out --layout direct")
    assert "return x**3" in Path("out/csrc/ops/cube/op_kernel/cube.h").read_text()


def test_bad_usage(tilewright):
    assert "did you mean fast_gelu?" in tilewright("export fastgelu out", status=2)
    assert "use one of standalone" in tilewright("export fast_gelu out --layout B", status=2)
    Path("file").touch()
    assert "file is in the way" in tilewright("export fast_gelu file", status=2)
    assert [path.name for path in Path().iterdir()] == ["file"]


FORMULA = """
import tilewright as tw

@tw.operator
def power(x, weight, *, times=1):
    for _ in range(times):
        x = x * weight
    return x
"""


def test_a_case_file_gives_the_dtypes_and_variants(tilewright):
    Path("mine.py").write_text(FORMULA)
    cases = [
        {"shapes": [[4], [4]], "dtypes": ["float16", "float32"]},
        {"shapes": [[4], [4]], "dtypes": ["int32", "int8"], "attrs": {"times": 3}},
    ]
    Path("cases.jsonl").write_text("\n".join(json.dumps({"op": "power"} | each) for each in cases))
    tilewright("export mine.py:power out --cases cases.jsonl --name PowerV2")
    (found,) = json.loads(Path("out/power_v2.json").read_text())
    assert (found["op"], found["output_desc"][0]["type"]) == ("PowerV2", ["float", "int32"])
    assert "exported for 1, 3 only" in Path("out/README.md").read_text()
    assert "has no case of fast_gelu" in tilewright("export fast_gelu x --cases cases.jsonl", 2)


def test_a_case_that_cannot_be_exported_is_named(tilewright):
    Path("cases.jsonl").write_text('{"op": "fast_gelu", "shapes": [[4]], "dtypes": ["float64"]}')
    assert "cases.jsonl, line 1: fast_gelu has no AI Core kernel for float64" in tilewright(
        "export fast_gelu out --cases cases.jsonl", 2
    )


def test_cases_may_use_the_names_of_a_prototype(tilewright):
    Path("mine.py").write_text(
        "import tilewright as tw\n@tw.operator\ndef power(x, *, n=1):\n"
        "    for _ in range(n):\n        x = x * x\n    return x\n"
    )
    Path("proto.yaml").write_text(
        "operator:\n  name: Square3D\n  schema: square_3d(Tensor a, int times=1) -> Tensor b\n"
        "  inputs: [{name: a, dtype: [float32]}]\n  outputs: [{name: b, dtype: [float32]}]\n"
        "  attrs: [{name: times, type: int, default: 1}]\n"
    )
    case = {"op": "Square3D", "shapes": [[4]], "dtypes": ["float32"], "attrs": {"times": 3}}
    Path("cases.jsonl").write_text(json.dumps(case))
    tilewright(
        "export mine.py:power out --prototype proto.yaml --cases cases.jsonl --layout direct"
    )
    assert "exported for 1, 3 only" in Path("out/README.md").read_text()
    assert "def square_3d(a" in Path("out/cann_bench/__init__.py").read_text()


def test_a_header_comes_from_a_file(tilewright):
    assert "cannot read header.txt" in tilewright("export fast_gelu out --header header.txt", 2)
    Path("header.txt").write_text("Copyright Us\n", encoding="utf-16")
    tilewright("export fast_gelu out --header header.txt --layout direct")
    assert Path("out/build.sh").read_text().splitlines()[1] == "# Copyright Us"
