import inspect
import json
import shutil
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import tilewright as tw
from tilewright import errors
from tilewright.ascend.load.address_space import AddressSpace
from tilewright.cli import main
from tilewright.kernel import Chip

PROJECTS = Path(__file__).parent / "projects"
EXAMPLES = Path(__file__).parents[3] / "examples" / "ascendc"
X, Y = np.random.default_rng(0).standard_normal((2, 300, 1001), np.float32)
ROWS, ONE = abs(X[:5, :16]), np.array([1], np.int32)


@pytest.fixture(scope="module")
def axpy():
    return tw.load(EXAMPLES / "axpy")


@pytest.fixture(scope="module")
def div():
    return tw.load(PROJECTS / "div")


@pytest.fixture(scope="module")
def foreach_scale():
    return tw.load(PROJECTS / "foreach_scale")


def test_the_example_runs_clean(axpy):
    run = tw.simulate(axpy, X, Y, alpha=2)
    np.testing.assert_array_equal(run.output, 2 * X + Y)
    assert run.findings == []
    assert dict(run.tiling) == {"length": 300300, "perCore": 8192, "tile": 2048, "alpha": 2}
    assert [buffer.name for buffer in run.buffers][::2] == ["xQueue[0]", "yQueue[0]", "zBuf"]
    assert tw.estimate(axpy, X, Y).microseconds == run.microseconds


def test_the_time_limit_starts_anew_with_each_core(axpy, monkeypatch):
    ended, give_back = [], AddressSpace.give_back
    clock = SimpleNamespace(monotonic=lambda: time.monotonic() + 10 * len(ended))
    monkeypatch.setattr("tilewright.ascend.load.child.time", clock)
    monkeypatch.setattr(AddressSpace, "give_back", lambda *args: ended.append(give_back(*args)))
    assert tw.simulate(axpy, X, Y).findings == []
    assert 10 * len(ended) > 60


def test_the_twin_lacks_one_line_and_has_one_finding():
    right, twin = (EXAMPLES / name / "op_kernel/axpy.cpp" for name in ("axpy", "axpy_missing_wait"))
    lines = twin.read_text().splitlines()
    assert [line for line in right.read_text().splitlines() if "V_MTE3" not in line] == lines
    (race,) = tw.simulate(tw.load(twin.parents[1]), X, Y, strict=False).findings
    assert (race.kind, race.file, race.buffer) == ("race", str(twin), "zBuf")
    assert "DataCopyPad(zGm" in lines[race.line - 1]
    assert "Add(z" in lines[race.other.line - 1]


def test_an_empty_call_launches_nothing(axpy):
    run = tw.simulate(axpy, X[:0], Y[:0])
    assert (run.output.shape, list(run.launches)) == ((0, 1001), [])


def test_a_repeat_does_not_compile_and_an_edit_does(tmp_path, monkeypatch):
    folder = shutil.copytree(EXAMPLES / "axpy", tmp_path / "a b $c #d 算子")
    kernel, header = folder / "op_kernel" / "axpy.cpp", folder / "found_by_search.h"
    kernel.write_text(
        kernel.read_text().replace("using namespace", f'#include "{header.name}"\nusing namespace')
    )
    header.write_text("")
    x, started, popen = X[:2], [], subprocess.Popen
    tw.load(folder)(x, x)
    monkeypatch.setattr(
        subprocess, "Popen", lambda command, **kw: started.append(command) or popen(command, **kw)
    )
    np.testing.assert_array_equal(tw.load(folder)(x, x, alpha=3), 3 * x + x)
    assert [command for command in started if len(command) > 1] == []

    header.write_text("#define Add Sub\n")
    np.testing.assert_array_equal(tw.load(folder)(x, x, alpha=3), 3 * x - x)

    (folder / "CMakeLists.txt").write_text(
        "npu_op_kernel_options(k ALL OPTIONS --cce-auto-sync=off)"
    )
    with pytest.raises(tw.SanitizerError, match=r"PipeBarrier<PIPE_V>"):
        tw.load(folder)(x, x)


def test_the_definition_says_what_an_operator_takes(div):
    assert (
        str(inspect.signature(div)) == "(x, first_row, divisor=None, *, mode, bounds=(), out=None)"
    )
    assert div.outputs[0].dtypes == (np.float32, np.float16)
    assert div.chips == ("910_93",)


def test_macro_tiling_data_numeric_keys_and_optional_inputs(div):
    out = np.empty(16, np.float32)
    run = tw.simulate(div, ROWS, ONE, mode="sum", bounds=[0.25, 1], out=out)
    assert run.output is out
    np.testing.assert_allclose(out, ROWS[1:].clip(0.25, 1).sum(0), 1e-6)
    assert dict(run.tiling) == {
        "width": 16,
        "firstRow": 1,
        "bounds": {"given": 1, "ends": [0.25, 1]},
    }
    assert (run.tiling.cores, run.tiling.key, run.tiling.workspace_bytes) == (4, 10, 64)
    assert (run.chip.name, run.findings) == ("910_93", [])

    rows = ROWS.astype(np.float16)
    found = div(rows, ONE, np.float16([4]), mode="max", out=np.empty(16, np.float16))
    np.testing.assert_array_equal(found, rows[1:].max(0) / 4)


def test_a_crash_in_tiling_is_a_finding(div):
    (crash,) = tw.simulate(div, ROWS, 99 * ONE, mode="sum", strict=False).findings
    assert (crash.kind, Path(crash.file).parent.name) == ("crash", "op_host")
    assert "nullptr" in Path(crash.file).read_text().splitlines()[crash.line - 1]


@pytest.mark.parametrize(
    ("dtype", "factor", "key"),
    [(np.float32, 3, 1), (np.int32, -10, 3 | 3 << 3 | 1 << 11)],  # the index, the code, the flag
)
def test_templated_keys_and_tensor_lists(foreach_scale, dtype, factor, key):
    xs = [np.arange(np.prod(shape), dtype=dtype).reshape(shape) for shape in [(3, 4), (0,), (7,)]]
    run = tw.simulate(foreach_scale, xs, factor=factor)
    assert (run.tiling.key, run.tiling.cores, run.findings) == (key, 2, [])
    for found, x in zip(run.output, xs, strict=True):
        np.testing.assert_array_equal(found, x.ravel() * factor, strict=True)


def test_sync_all_needs_batch_mode(foreach_scale):
    xs, larger = [X[0, :8]], Chip("larger", 64, 196608)
    assert tw.simulate(foreach_scale, xs, factor=2).tiling.schedule_mode == 1
    run = tw.simulate(foreach_scale, xs, factor=2, chip=larger)
    assert run.tiling.schedule_mode == 0
    assert [(f.kind, f.severity) for f in run.findings] == [("schedule-mode", "warning")]


def test_a_project_may_lean_on_the_real_build_and_on_what_its_caller_fills():
    cap, x = tw.load(PROJECTS / "cap", reads_out=True), np.float16([1.5, 3, 0, 0])
    run = tw.simulate(cap, x, out=np.float16([10, 20, 30, 40]))
    assert (run.output.tolist(), run.findings) == ([11.5, 22, 30, 40], [])
    assert dict(run.tiling) == {"count": 2, "format": 1}
    assert cap(x).tolist() == [1.5, 2, 0, 0]
    with pytest.raises(tw.SanitizerError, match="unwritten"):
        tw.load(PROJECTS / "cap")(x, out=np.zeros(4, np.float16))


def test_a_refusal_carries_the_host_codes_reason(axpy, foreach_scale):
    with pytest.raises(errors.TilingError, match="x and y must have one shape"):
        axpy(X, Y[:1])
    with pytest.raises(errors.TilingError, match=r"factor is 0 \(.*foreach_scale_tiling.cpp:\d+\)"):
        foreach_scale([X[0]], factor=0)
    with pytest.raises(errors.TilingError, match="ASCENDC_TPL_ARGS_DECL does not list"):
        foreach_scale([X[0]], factor=5)


@pytest.mark.parametrize(
    ("args", "keywords", "error", "words"),
    [
        ((ROWS,), {"mode": "sum"}, errors.ArgumentTypeError, "first_row is missing"),
        ((ROWS, ONE), {}, errors.ArgumentTypeError, "needs the attribute mode"),
        ((ROWS, ONE), {"mode": 1}, errors.ArgumentTypeError, "mode=1 .* a string"),
        ((ROWS, ONE), {"mode": "", "bound": 1}, errors.ArgumentTypeError, "no attribute 'bound'"),
        ((ROWS, ROWS), {"mode": ""}, errors.DTypeError, r"pass one of \(float32, int32, float32"),
        ((ROWS, 5 * ONE), {"mode": ""}, errors.TilingError, "asks for 0 cores"),
    ],
)
def test_calls_are_checked(div, args, keywords, error, words):
    with pytest.raises(error, match=words):
        div(*args, **keywords)


@pytest.mark.parametrize(
    ("path", "keywords", "words"),
    [
        (EXAMPLES, {}, "does not hold op_host and op_kernel; pass .*axpy"),
        (EXAMPLES / "nothing", {}, "no folder and no C"),
        (EXAMPLES / "axpy", {"entry": "Other"}, "defines Axpy"),
        (EXAMPLES / "axpy/op_kernel/axpy.cpp", {"reads_out": True}, "is for a folder"),
        (EXAMPLES / "axpy", {"timeout": -1}, "timeout=-1"),
        (EXAMPLES / "axpy", {"flags": "-O2"}, "pass a list"),
    ],
)
def test_load_checks_its_arguments(path, keywords, words):
    with pytest.raises(tw.Error, match=words):
        tw.load(path, **keywords)


def command(capsys, *words):
    with pytest.raises(SystemExit) as ended:
        main(list(map(str, words)))
    return ended.value.code, capsys.readouterr().out


def test_run_and_sim_take_a_folder(tmp_path, capsys):
    np.savez(tmp_path / "in.npz", x=X, y=Y)
    files = tmp_path / "in.npz", "-o", tmp_path / "z.npz"
    assert command(capsys, "run", EXAMPLES / "axpy_missing_wait", *files)[0] == 1
    assert not (tmp_path / "z.npz").exists()
    assert command(capsys, "run", EXAMPLES / "axpy", *files, "-a", "alpha=2")[0] == 0
    np.testing.assert_array_equal(np.load(tmp_path / "z.npz")["z"], 2 * X + Y)

    status, printed = command(
        capsys, "sim", EXAMPLES / "axpy_missing_wait", "--shape", "99", "--json"
    )
    assert (status, [f["kind"] for f in json.loads(printed)["findings"]]) == (1, ["race"])


def test_include_dir_holds_the_headers(capsys):
    folder = Path(command(capsys, "include-dir")[1].strip())
    for header in "kernel_operator.h", "register/op_def_registry.h", "tiling/tiling_api.h":
        assert (folder / header).is_file()
