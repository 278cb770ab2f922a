"""The layout ops-nn is a whole contribution. Set REFRESH_GOLDEN=1 to accept a change in it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import tilewright as tw
from examples import contributions
from tests.ascend.export.prototypes import attribute, export, tensor
from tilewright import lang, reference
from tilewright.ascend.export import markdown
from tilewright.ascend.export.contribution.descriptions import from_docstring
from tilewright.ascend.export.folder import RECORD
from tilewright.errors import ArgumentTypeError, ExportWarning

ROOT = Path(__file__).parents[3]
GOLDEN = ROOT / "examples" / "contribution" / "fast_gelu_grad"
ONE_DTYPE = [[np.ones(4, np.float32)]]


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != RECORD)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    return contributions.write("fast_gelu_grad", "910B2", tmp_path_factory.mktemp("fresh"))


@tw.operator
def halve(x):
    return x / 2


def test_the_golden_copy_is_what_an_export_writes(fresh):
    if os.environ.get("REFRESH_GOLDEN"):
        shutil.rmtree(GOLDEN, ignore_errors=True)
        shutil.copytree(fresh, GOLDEN, ignore=shutil.ignore_patterns(RECORD))
    found, golden = contents(fresh), contents(GOLDEN)
    for files in found, golden:  # the simulated errors depend on the last bits of NumPy's exp
        files["docs/design.md"] = re.sub(r"\d\.\de[-+]\d\d", "error", files["docs/design.md"])
    assert found == golden, "if the change is meant, set REFRESH_GOLDEN=1"


def test_the_expected_values_are_pytorchs(fresh):
    cases = (fresh / "tests/ut/fast_gelu_grad_cases.h").read_text().partition("Float32()")[2]
    turns = torch.arange(1, 32, dtype=torch.float64)
    dy, x = (
        float(first) + float(step) * (turns * int(stride) % 31)
        for first, step, stride in re.findall(r"Input\{.*\}, (\S+), (\S+), (\d+)\}", cases)[:2]
    )
    x.requires_grad_()
    (wanted,) = torch.autograd.grad(x * torch.sigmoid(1.702 * x), x, dy)
    listed = re.search(r"values = \{([^}]*)", cases)[1].split(",")
    np.testing.assert_allclose(list(map(float, listed)), wanted, rtol=2e-5)


def test_the_documents_have_the_repositorys_headings_and_true_links(fresh):
    headings = re.findall(r"^## (.*)", (fresh / "README.md").read_text(), re.MULTILINE)
    assert " ".join(headings) == "产品支持情况 功能说明 参数说明 约束说明 调用说明 贡献说明"
    for page in fresh.rglob("*.md"):
        links = re.findall(r"\]\((.*?)\)", page.read_text())
        assert links
        assert all((page.parent / link).is_file() for link in links)


def test_the_design_note_has_the_kernels_figures(fresh):
    x = np.broadcast_to(np.float32(1), (4096, 4096))
    estimate = tw.estimate(tw.fast_gelu_grad, x, x)
    note = (fresh / "docs/design.md").read_text()
    assert f"| FLOAT | (4096, 4096) | {estimate.tiling.cores} |" in note
    stated = re.search(r"\| FLOAT \| \(4096, 4096\) \| (\d+\.\d+) \|", note)[1]
    assert float(stated) == pytest.approx(estimate.microseconds, rel=0.02)


def test_the_design_note_derives_the_tilings_bits_per_element(fresh):
    # Three queues of two tiles, float copies of two half inputs, two floats of scratch and a mask.
    half, single = 6 * 16 + 4 * 32 + 1, 6 * 32 + 2 * 32 + 1
    note = (fresh / "docs/design.md").read_text()
    assert re.findall(r"每个元素 (\d+) 位", note) == [str(half), str(single)]
    tiling = (fresh / "op_host/fast_gelu_grad_tiling.cpp").read_text()
    assert re.findall(r"(?:queueBytes|bufferBytes|maskBits|tileBits) = (.*?);", tiling) == [
        "6 * elementBytes",
        "dtype == ge::DT_FLOAT ? 8 : 16",
        "1",
        "BITS_PER_BYTE * (queueBytes + bufferBytes) + maskBits",
    ]


@pytest.mark.parametrize(
    "doc",
    [
        "Scales\nx.\n\nMore.\n\nArgs:\n  x (Tensor): what is\n    scaled: all\n  by: a factor\n\n"
        "Returns:\n  Tensor: the product\n\nRaises:\n  x: never",
        "Scales x.\n参数：\n  x：what is scaled: all\n  by：a factor\n返回：\n  the product",  # noqa: RUF001
        "Scales x.\n\n:param Tensor x: what is\n  scaled: all\n:type x: Tensor\n"
        ":param by: a factor\n:returns: the product",
    ],
)
def test_a_docstring_describes_the_parameters(doc):
    found = from_docstring(f"{doc}\nEnd.", {"x": "self", "by": "alpha"}, ["out"])
    wanted = {"self": "what is scaled: all", "alpha": "a factor", "out": "the product"}
    assert found == ("Scales x.", wanted)


def test_a_prototypes_descriptions_come_before_the_docstrings(tmp_path):
    @tw.operator
    def scale(x, *, by=2.0):
        """Scales x.

        Args:
            x: not this
            by: a | factor
        """
        return x * by

    tensors = [tensor("a", ["float"]) | {"description": "待缩放的数据"}], [tensor("b", ["float"])]
    folder = export(scale, tmp_path, *tensors, [attribute("alpha", "float", 2)], layout="ops-nn")
    readme = (folder / "README.md").read_text()
    assert "Scales x. " in readme
    assert "| a | 输入 | 待缩放的数据。 |" in readme
    assert "| alpha | 可选属性 | a \\| factor. " in readme
    assert "| b | 输出 | 计算公式中的 `b`。shape 与 `a` 相同。 |" in readme


def test_the_readme_says_each_thing_once_and_for_every_dtype(tmp_path):
    @tw.operator
    def scaled(x, w):
        return lang.cast(lang.cast(x, "float32") * w * x.shape[0], x.dtype)

    like = [[np.ones((2, 2), np.float32)] * 2]
    readme = contents(tw.export(scaled, tmp_path, like=like, layout="ops-nn"))["README.md"]
    assert r"y = x \cdot w \cdot" in readme
    assert "(x, w) 的维数须为 (2, 2)。" in readme
    assert readme.count("broadcast") == 1


def test_a_reduction_is_tested_where_cores_merge_their_totals(tmp_path):
    @tw.operator
    def total(x):
        return lang.sum(x, -1)

    files = contents(tw.export(total, tmp_path, like=ONE_DTYPE, layout="ops-nn"))
    assert "call.tiling.splitsSteps = true;" in files["tests/ut/total_cases.h"]


@pytest.mark.ci
def test_the_host_tests_pass_where_variants_differ_in_their_stages(tmp_path):
    @tw.operator
    def centre(x, *, rounds=2):
        for _ in range(rounds):
            x = x - lang.mean(x, 0, True)
        return lang.sum(x, -1)

    like = [[np.ones((2, 4), np.float32), {"rounds": rounds}] for rounds in (0, 2)]
    folder = tw.export(centre, tmp_path, like=like, layout="ops-nn")
    assert contributions.passes(*next(contributions.programs(folder)))


@pytest.mark.ci
def test_its_kernel_test_passes_without_automatic_synchronisation(fresh):
    source = fresh / "tests/ut/op_kernel/test_fast_gelu_grad.cpp"
    assert contributions.passes("kernel test", [source], ["--no-auto-sync"])


@pytest.mark.slow
def test_its_tests_and_its_example_notice_a_wrong_kernel(fresh, tmp_path):
    folder = shutil.copytree(fresh, tmp_path / "fast_gelu_grad")
    kernel, tiling = "op_kernel/fast_gelu_grad.h", "op_host/fast_gelu_grad_tiling.cpp"
    for path, right, wrong in (kernel, "1.702f", "1.69f"), (tiling, "TilingKey(0", "TilingKey(1"):
        (folder / path).write_text((folder / path).read_text().replace(right, wrong))
    assert not any(contributions.passes(*program) for program in contributions.programs(folder))


@pytest.mark.slow
def test_the_core_operators_pass_their_own_tests(tmp_path):
    subprocess.run([sys.executable, contributions.__file__, tmp_path], check=True)


@tw.operator
def exp(x):
    return lang.exp(x)


@tw.operator(outputs=("x", "count"))
def mixed(x, mask, bias=None, *, dim=-1, how="max"):
    kept = lang.where(mask, x, 0) + (0 if bias is None else bias)
    peak = lang.switch(how, {"max": lang.max(kept, dim, True), "sum": lang.sum(kept, dim, True)})
    return x - peak, lang.cast(lang.sum(lang.cast(mask, "int32"), dim), "int32")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("op", "like"),
    [
        (mixed, [[np.ones((2, 2), "float16"), np.ones((2, 2), bool), b] for b in (None, 1.0)]),
        (reference.LpNormV3, None),
        (exp, ONE_DTYPE),
    ],
    ids=["a formula", "a kernel class", "a name from the C library"],
)
def test_other_operators_pass_theirs(op, like, tmp_path):
    folder = tw.export(op, tmp_path, layout="ops-nn", like=like)
    runs = (run for run in contributions.programs(folder) if "--no-auto-sync" not in run[2])
    assert all(contributions.passes(*run) for run in runs)


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("a * b_c, x > -1", "a * b_c, x > -1"),
        ("# [a](b) <i>\n| `$x$`", r"\# \[a\](b) &lt;i> \| \`\$x\$\`"),
        ("*a* _b_ &lt; \\", r"\*a\* \_b\_ \&lt; \\"),
    ],
)
def test_prose_stays_text(given, written):
    assert markdown.prose(given) == written


def test_users_text_stays_text(tmp_path):
    @tw.operator
    def odd(x, *, how='"); LOOSE </td> |'):
        """*/ LOOSE <script> [a](b) ``` ${LOOSE} \\"""
        lang.require_rank(x, 1, 2)
        return x * len(how)

    header = "*/ LOOSE ??/\n]] ${LOOSE} \\\n/* LOOSE"
    how = attribute("how", "string", '"); LOOSE </td> |')
    tensors = [tensor("x", ["float"])], [tensor("y", ["float"])]
    folder = export(odd, tmp_path, *tensors, [how], layout="ops-nn", header=header)
    for path, content in contents(folder).items():
        if path.endswith(".md"):
            prose = re.sub(r"^(`{3,})\w*\n.*?^\1$", "", content, flags=re.DOTALL | re.MULTILINE)
            assert not re.search(r"<script|</td|(?<!\\)\[a\]|```", prose), path
        elif path.endswith(".txt"):
            assert "LOOSE" not in re.sub(r"(?m)^#.*", "", content), path
        else:
            spliced = content.replace("??/", "\\").replace("\\\n", "")
            inert = r'"(?:\\.|[^"\\])*"|//[^\n]*|/\*.*?\*/'
            assert "LOOSE" not in re.sub(inert, "", spliced, flags=re.DOTALL), path


@pytest.mark.parametrize("form", ["{}\n{}", "/*\n * {}\n * {}\n */", "\ufeff// {}\r\n// {}\r\n"])
def test_a_header_opens_each_source_file(form, tmp_path):
    header = form.format("Copyright 张三", "Some terms.")
    files = contents(tw.export(halve, tmp_path, like=ONE_DTYPE, header=header))
    for path, content in files.items():
        if path.endswith(".txt"):
            assert content.startswith("# Copyright 张三\n# Some terms.\n\n")
        elif path.endswith((".cpp", ".h")):
            assert content.startswith("/**\n * Copyright 张三\n * Some terms.\n */\n\n")
        else:
            assert "Copyright" not in content


def test_an_operator_that_takes_no_usual_call_gets_no_tests(tmp_path):
    @tw.operator
    def volume(x):
        lang.require_rank(x, 5, 5)
        return x + 1

    with pytest.warns(ExportWarning, match="3 of its 3 kernels, so those have no unit test"):
        files = contents(tw.export(volume, tmp_path, layout="ops-nn"))
    assert not [path for path in files if path.startswith(("tests", "examples"))]
    assert "--run_example" not in files["README.md"]


def test_a_checkout_gives_its_header(tmp_path):
    (tmp_path / "OAT.xml").touch()
    (tmp_path / "CMakeLists.txt").write_text("# -----\n# Copyright Us\n# -----\n\nproject(nn)\n")
    folder = tw.export(halve, tmp_path / "experimental/a/halve", like=ONE_DTYPE, layout="ops-nn")
    for path in "op_kernel/halve.h", "tests/ut/op_kernel/test_halve.cpp":
        assert (folder / path).read_text().startswith("/**\n * Copyright Us\n */\n")
    with pytest.raises(ArgumentTypeError, match="pass the licence header's text"):
        tw.export(halve, folder, header=tmp_path)


def test_tests_and_documents_of_the_users_stay(tmp_path):
    own, edited = tmp_path / "tests/ut/op_kernel/test_halve.cpp", tmp_path / "README.md"
    own.parent.mkdir(parents=True)
    own.write_text("mine")

    def again(**options):
        with pytest.warns(
            ExportWarning, match="kept your own tests/ut/op_kernel/test_halve.cpp in"
        ):
            tw.export(halve, tmp_path, like=ONE_DTYPE, layout="ops-nn", **options)

    again()
    edited.write_text("signed")
    again()
    assert (own.read_text(), edited.read_text()) == ("mine", "signed")
    again(force=True)
    assert (own.read_text(), edited.read_text()[:7]) == ("mine", "# Halve")
