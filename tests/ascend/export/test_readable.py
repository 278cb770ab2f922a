"""What a reviewer of an export asks for: little code, and none that depends on a compiler flag."""

import re

import numpy as np
import pytest

import tilewright as tw
from tilewright import lang
from tilewright.ascend.isa.chips import find_chip
from tilewright.ascend.lower import lower
from tilewright.ascend.lower.design import AttributeTensor
from tilewright.ascend.program.program import Call, statements
from tilewright.errors import Error, ExportError
from tilewright.ir.dtypes import TensorType, bfloat16


@tw.operator
def softmax(x):
    e = lang.exp(x - lang.max(x, -1, keepdim=True))
    return e / lang.sum(e, -1, keepdim=True)


def test_without_broadcasting_another_shape_is_refused_by_name(tmp_path):
    loaded = tw.load(tw.export(tw.fast_gelu_grad, tmp_path, broadcast=False))
    dy, x = np.random.default_rng(0).normal(size=(2, 5, 70)).astype(np.float32)
    s = 1 / (1 + np.exp(-1.702 * x.astype(np.float64)))
    run = tw.simulate(loaded, dy, x)
    np.testing.assert_allclose(run.output, dy * s * (1 + 1.702 * x * (1 - s)), atol=1e-5)
    assert run.findings == []
    with pytest.raises(Error, match=r"pass x in the shape of dy; got dy \[5, 70\], x \[1, 70\]"):
        tw.simulate(loaded, dy, x[:1])


def test_without_broadcasting_an_example_that_broadcasts_is_refused(tmp_path):
    like = [[np.ones((2, 8), np.float32), np.ones(8, np.float32)]]
    with pytest.raises(ExportError, match=r"like\[0\]: its tensors differ in rank"):
        tw.export(tw.fast_gelu_grad, tmp_path, like=like, broadcast=False)


@pytest.mark.parametrize("chip", ["910B2", "310B"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_generated_kernels_have_no_race_without_automatic_synchronisation(chip, dtype):
    x = np.random.default_rng(0).uniform(1, 2, (40, 1001)).astype(dtype)
    for op, arguments in [
        (tw.foreach_round_off_number, ([x, x[0]], 1)),
        (tw.fast_gelu_grad, (x, x[:, :1])),
        (tw.lp_norm_v3, (x,)),
        (softmax, (x,)),
        (softmax, (x.reshape(1, -1),)),
    ]:
        assert tw.simulate(op, *arguments, chip=chip, auto_sync=False).findings == []


def sources(folder):
    """The operator's own C++, and the shared headers."""
    files = {p.name: p.read_text() for p in folder.glob("op_*/*") if p.suffix in (".h", ".cpp")}
    shared = {name: files.pop(name) for name in list(files) if name.startswith("tw_")}
    return files, shared


def count_lines(files):
    return sum(text.count("\n") for text in files.values())


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    def export(op, **options):
        folder = tmp_path_factory.mktemp("export")
        return sources(tw.export(op, folder, name="Reviewed", **{"layout": "ops-nn"} | options))

    return {
        "map": export(tw.fast_gelu_grad, broadcast=False),
        "softmax": export(softmax),
        "norm": export(tw.lp_norm_v3, layout="standalone", chip="310B"),
    }


def test_exports_are_short_enough_to_review(exports):
    assert count_lines(exports["map"][0]) <= 330
    assert count_lines(exports["softmax"][0]) <= 600
    assert count_lines(exports["softmax"][1]) <= 600


@pytest.mark.parametrize("name", ["map", "softmax"])
def test_no_function_has_more_than_50_lines_of_code(exports, name):
    for text in exports[name][0].values():
        for _, body in re.findall(r"^( *)\{\n(.*?)^\1\}$", text, re.MULTILINE | re.DOTALL):
            assert len(re.findall(r"^ *[^ /\n]", body, re.MULTILINE)) <= 50, body


def test_a_reduction_of_the_last_axis_has_no_tables_of_axes(exports):
    assert "[" not in exports["softmax"][0]["reviewed_tiling_data.h"]


def test_two_versions_headers_can_be_in_one_library(exports):
    version = tw.__version__.replace(".", "_")
    for text in exports["softmax"][1].values():
        assert re.search(rf"^#define TW_\w+_{version}_H$", text, re.MULTILINE)
        assert re.findall(r"^namespace Tw[A-Za-z]+(\w*) \{", text, re.MULTILINE) == [f"_{version}"]


def test_shared_headers_are_identical_and_only_where_they_are_used(exports):
    every = exports["softmax"][1]
    assert len(every) == 6
    assert set(exports["map"][1]) == {"tw_host_math.h", "tw_core_split.h", "tw_kernel_math.h"}
    assert set(exports["norm"][1]) == set(every) - {"tw_merge.h"}  # the 310B has no SyncAll
    for _, shared in exports.values():
        assert shared.items() <= every.items()


@pytest.mark.parametrize("name", ["map", "softmax", "norm"])
def test_a_kernel_has_nothing_unused_and_no_bare_size(exports, name):
    kernel = re.sub(r"//.*", "", exports[name][0]["reviewed.h"])
    for defined in re.findall(r"(?:void|constexpr \w+) (\w+)", kernel):
        assert defined in ("Init", "Process") or len(re.findall(rf"\b{defined}\b", kernel)) > 1
    kernel = re.sub(r"(constexpr|const) int64_t \w+ = [\w ?:]+;|variant == \d", "", kernel)
    assert {int(n) for n in re.findall(r"(?<![\w.])\d+(?![\w.])", kernel)} <= {0, 1, 2}


def test_the_310b_has_bfloat16_only_in_copies_and_casts():
    @tw.operator
    def picks(x, y, *, limit=1.0):
        return lang.where(x < limit, x, y), lang.max(x, -1), -abs(y)

    chip, tensor = find_chip("310B"), TensorType(bfloat16, 2)
    programs = [lower(picks._graph, [tensor] * 2, chip), lower(softmax._graph, [tensor], chip)]
    limit = (AttributeTensor("limit", 2, bfloat16),)
    programs.append(lower(picks._graph, [tensor] * 2, chip, attribute_tensors=limit))
    used = {
        each.instruction.name
        for program in programs
        for stage in program.stages.values()
        for each in statements(stage.body)
        if isinstance(each, Call) and any(getattr(x, "dtype", "") == bfloat16 for x in each.args)
    }
    assert used == {"DataCopyPad", "Cast", "EnQue", "FreeTensor"}
