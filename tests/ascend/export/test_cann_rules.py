"""What CANN's build and cann-bench's harness ask of a project."""

import json
import re
import warnings

import numpy as np
import pytest

import tilewright as tw
from tests.ascend.export.test_project import clip_sum
from tilewright import lang
from tilewright.errors import ExportWarning


@tw.operator
def softmax(x, *, dim=-1):
    e = lang.exp(x - lang.max(x, dim, keepdim=True))
    return e / lang.sum(e, dim, keepdim=True)


@tw.operator
def gelu(x, *, approximate="none"):
    return x * lang.switch(approximate, {"none": 1 + lang.erf(x), "tanh": 1 + lang.tanh(x)})


@tw.operator
def shifted(x, bias=None, *, limit=None, scale=1e-5):
    y = x * scale if bias is None else x * scale + bias
    return y if limit is None else lang.minimum(y, limit)


@pytest.mark.parametrize(
    ("op", "parameters"),
    [
        (softmax, "Tensor x, int dim=-1"),
        (gelu, 'Tensor x, str approximate="none"'),
        (shifted, "Tensor x, Tensor? bias=None, float? limit=None, float scale=1e-05"),
        (tw.lp_norm, "Tensor x, float p=2.0, int[1]? dim=None, bool keepdim=False"),
        (
            clip_sum,
            "Tensor x, float? limit=None, int dim=0, bool keepdim=True, *, float gain, "
            'str mode="plain"',
        ),
    ],
)
def test_the_schema_takes_attributes_as_the_formula_does(op, parameters, tmp_path):
    torch = pytest.importorskip("torch")
    (plugin,) = tw.export(op, tmp_path, layout="direct").rglob("*_plugin.cpp")
    literals = re.findall(r'library\.def\(\s*(".*")\);', plugin.read_text())
    schemas = [json.loads(each.replace("\\?", "?")) for each in literals]
    assert schemas[0] == f"{op.__name__}({parameters}) -> Tensor"
    assert {torch._C.parse_schema(each).name for each in schemas} == {op.__name__}


def test_the_ascend_compiler_links_the_direct_library(tmp_path):
    script = tw.export(gelu, tmp_path, layout="direct") / "csrc/ops/gelu/CMakeLists.txt"
    assert re.search(r"properties\(gelu PROPERTIES[^)]*LINKER_LANGUAGE ASC", script.read_text())


def test_a_list_has_a_default_that_is_not_empty_and_means_the_same(tmp_path):
    @tw.operator
    def total(x, *, dim=None):
        return lang.sum(x, dim)

    x = np.float32([[1, 2], [3, 4]])
    folder = tw.export(total, tmp_path, like=[[x]])
    assert "ListInt({INT32_MIN})" in (folder / "op_host/total.cpp").read_text()
    calls = [{}, {"dim": []}, {"dim": [0]}]
    assert [tw.simulate(tw.load(folder), x, **c).output.tolist() for c in calls] == [10, 10, [4, 6]]


def test_a_namesake_of_canns_function_is_exported_with_a_warning(tmp_path):
    with pytest.warns(ExportWarning, match="aclnnGelu .* parameters may differ") as warned:
        assert (tw.export(gelu, tmp_path) / "gelu.json").exists()
    assert warned[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        tw.export(gelu, tmp_path, name="GeluCustom")
        tw.export(gelu, tmp_path, layout="direct")


def test_the_readme_says_how_to_see_a_refusal(tmp_path):
    readme = tw.export(gelu, tmp_path, layout="ops-nn") / "README.md"
    assert "ASCEND_SLOG_PRINT_TO_STDOUT=1" in readme.read_text()
