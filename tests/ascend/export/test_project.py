"""The files of a project. Set REFRESH_GOLDEN=1 to accept a change in the printed C++."""

import ast
import json
import os
import re
import shutil
import subprocess
from math import inf
from pathlib import Path

import pytest

import tilewright as tw
from tests.ascend.export.kernels import Corners, FirstOfEach
from tests.ascend.export.test_round_trip import OPERATORS
from tilewright import lang, reference
from tilewright.ascend.load.diagnostics import narrowing_warnings
from tilewright.errors import ArgumentTypeError, ArgumentValueError, ExportError, UnsupportedError

GOLDEN = Path(__file__).with_name("golden")
INCLUDE = Path(tw.__file__).with_name("ascend") / "load" / "include"
KERNEL = "fast_gelu.cpp fast_gelu.h fast_gelu_tiling_data.h tw_kernel_math.h"
HOST = "tw_core_split.h tw_host_math.h"
FILES = {
    "standalone": {
        ".": "CMakeLists.txt README.md fast_gelu.json",
        "op_host": f"CMakeLists.txt fast_gelu.cpp {HOST}",
        "op_kernel": f"CMakeLists.txt {KERNEL}",
    },
    "ops-nn": {
        ".": "CMakeLists.txt README.md",
        "op_host": "CMakeLists.txt fast_gelu_def.cpp fast_gelu_infershape.cpp "
        f"fast_gelu_tiling.cpp {HOST}",
        "op_kernel": KERNEL,
        "docs": "aclnnFastGelu.md design.md",
        "examples": "test_aclnn_fast_gelu.cpp",
        "tests": "CMakeLists.txt",
        "tests/ut": "CMakeLists.txt fast_gelu_cases.h",
        "tests/ut/op_host": "CMakeLists.txt fast_gelu_contexts.h test_fast_gelu_infershape.cpp "
        "test_fast_gelu_tiling.cpp",
        "tests/ut/op_kernel": "CMakeLists.txt test_fast_gelu.cpp",
    },
    "direct": {
        ".": "CMakeLists.txt README.md build.sh setup.py",
        "cann_bench": "__init__.py",
        "csrc/ops/fast_gelu": "CMakeLists.txt",
        "csrc/ops/fast_gelu/op_kernel": "fast_gelu.h fast_gelu_kernel.cpp fast_gelu_launch.h "
        f"fast_gelu_tiling_data.h tw_kernel_math.h {HOST}",
        "csrc/ops/fast_gelu/op_plugin": "fast_gelu_plugin.cpp",
    },
}


@tw.operator
def clip_sum(x, *, limit=inf, dim=0, keepdim=True, gain, mode="plain"):
    chosen = lang.switch(mode, {"plain": x, "squared": x * x})
    return lang.sum(lang.minimum(gain * chosen, limit), dim, keepdim)


def succeeds(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("layout", FILES)
def test_each_layout_has_its_files_and_the_formula(layout, tmp_path):
    assert tw.export(tw.fast_gelu, str(tmp_path), layout=layout) == tmp_path
    expected = {Path(d, name) for d, names in FILES[layout].items() for name in names.split()}
    found = {path.relative_to(tmp_path) for path in tmp_path.rglob("[!.]*") if path.is_file()}
    assert found == expected
    (kernel,) = (path.read_text() for path in tmp_path.rglob("fast_gelu.h"))
    assert "//     return x / (1 + lang.exp(-K * x))\n" in kernel
    assert re.findall(r"^class (\w+)", kernel, re.MULTILINE) == ["KernelFastGelu"]
    functions = ["Init", "Process", "CopyIn", "Compute", "Evaluate", "CopyOut"]
    assert re.findall(r"void (\w+)", kernel) == functions


@pytest.mark.parametrize("name", ["op_host/fast_gelu_grad.cpp", "op_kernel/fast_gelu_grad.h"])
def test_the_printed_code_is_as_reviewed(name, tmp_path):
    printed = (tw.export(reference.FastGeluGrad, tmp_path) / name).read_text()
    printed, golden = printed.replace(tw.__version__, "VERSION"), GOLDEN / Path(name).name
    if os.environ.get("REFRESH_GOLDEN"):
        golden.write_text(printed)
    assert printed == golden.read_text()


def test_the_prototype_lists_dtypes_and_defaults(tmp_path):
    (found,) = json.loads((tw.export(clip_sum, tmp_path) / "clip_sum.json").read_text())
    tensor = {"param_type": "required", "format": ["ND"] * 3, "type": ["fp16", "float", "bfloat16"]}
    assert found["op"] == "ClipSum"
    assert found["input_desc"] == [{"name": "x"} | tensor]
    assert found["output_desc"] == [{"name": "y"} | tensor]
    assert [tuple(attribute.values()) for attribute in found["attr"]] == [
        ("limit", "optional", "float", "inf"),
        ("dim", "optional", "list_int", [0]),
        ("keepdim", "optional", "bool", True),
        ("gain", "required", "float"),
        ("mode", "optional", "int", 0),
    ]


def test_a_chip_gets_only_its_dtypes_and_instructions(tmp_path):
    chip = tw.kernel.Chip("mine", 1, 253952, "310B", bfloat16=False)
    code = "".join(p.read_text() for p in tw.export(tw.lp_norm, tmp_path, chip=chip).glob("op_*/*"))
    assert re.findall(r'AddConfig\("(\w+)"', code) == ["ascend310b"]
    assert (
        re.findall(r"SyncAll|Brcb|BF16|bfloat16_t|KERNEL_TASK_TYPE", re.sub("//.*", "", code)) == []
    )


def test_a_formula_without_source_shows_its_graph(tmp_path):
    namespace = {"lang": lang}
    exec("def typed_in(x): return lang.exp(x)", namespace)
    folder = tw.export(tw.foreach(namespace["typed_in"]), tmp_path)
    head = (folder / "op_kernel/foreach_typed_in.h").read_text().partition("#")[0]
    assert re.search(r"// For each tensor of the lists:\n// .*\n// %1 = exp %0", head)


@pytest.mark.parametrize(
    ("op", "options", "error", "message"),
    [
        (abs, {}, ArgumentTypeError, "pass an operator"),
        (tw.fast_gelu, {"layout": "A2"}, ArgumentValueError, "one of standalone, ops-nn, direct"),
        (tw.fast_gelu, {"chip": "960"}, ArgumentValueError, "chip '960' is not known"),
        (tw.fast_gelu, {"force": "no"}, ArgumentTypeError, "pass True or False"),
        (tw.fast_gelu, {"folder": ""}, ArgumentValueError, "folder is empty"),
        (tw.fast_gelu, {"folder": None}, ArgumentTypeError, "pass a path"),
        (tw.fast_gelu, {"layout": "direct", "chip": "310B"}, ExportError, "has no direct launch"),
        (reference.ForeachRoundOffNumber, {"chip": "310B"}, UnsupportedError, "not registered"),
    ],
)
def test_bad_arguments(op, options, error, message, tmp_path):
    with pytest.raises(error, match=message):
        tw.export(op, **{"folder": tmp_path} | options)


def test_the_direct_layouts_scripts_parse(tmp_path):
    tw.export(clip_sum, tmp_path, layout="direct")
    succeeds("bash", "-n", tmp_path / "build.sh")
    ast.parse((tmp_path / "setup.py").read_text())
    wrapper = ast.parse((tmp_path / "cann_bench/__init__.py").read_text()).body[-1]
    expected = "x, *, limit=float('inf'), dim=(0,), keepdim=True, gain, mode=0"
    assert (wrapper.name, ast.unparse(wrapper.args)) == ("clip_sum", expected)


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs cmake")
def test_cmake_configures_with_stand_ins_for_canns_functions(tmp_path):
    steps = "package code_gen library package_add kernel_options kernel_sources kernel_library"
    functions = (f"function(npu_op_{step})\nendfunction()\n" for step in steps.split())
    (tmp_path / "ASCConfig.cmake").write_text("".join(functions))
    project = tw.export(FirstOfEach, tmp_path / "project")
    succeeds("cmake", "-S", project, "-B", tmp_path / "build", f"-DASC_DIR={tmp_path}")


@pytest.mark.slow
@pytest.mark.parametrize("op", [*OPERATORS.values(), Corners, FirstOfEach, clip_sum], ids=str)
@pytest.mark.usefixtures("without_cases")
def test_the_compiler_has_no_warning(op, tmp_path):
    # Our headers draw a narrowing warning from any variable in braces, and the loader sifts them.
    warnings = ["-Wall", "-Wextra", "-Wshadow", "-Werror", "-Wno-error=narrowing"]
    for source in tw.export(op, tmp_path, layout="ops-nn").glob("op_*/*.cpp"):
        dtypes = [f"-D{name}=half" for name in re.findall(r"DTYPE_\w+", source.read_text())]
        command = ["g++", "-std=c++17", "-fsyntax-only", *warnings, *dtypes, "-isystem", INCLUDE]
        done = subprocess.run([*command, source], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert narrowing_warnings(done.stderr, Path(INCLUDE)) == []
