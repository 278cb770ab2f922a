import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import tilewright as tw
from tilewright import errors
from tilewright.cli import main

PROJECTS = Path(__file__).parent / "projects"
KEYED = PROJECTS / "keyed"
X = np.zeros(1, np.float32)


def test_a_projects_own_helper_wins_over_ours():
    assert tw.load(KEYED)(X).tolist() == [-4]  # -7 / 2, rounded down


@pytest.mark.ci
@pytest.mark.parametrize(
    ("key", "words"),
    [
        (3, "ASCENDC_TPL_ARGS_DECL does not list"),  # past the list's end
        (4, "ASCENDC_TPL_ARGS_DECL does not list"),  # a flag that is only declared false
        (8, "ASCENDC_TPL_ARGS_DECL does not list"),  # a bit of no parameter
        (2, "ASCENDC_TPL_SEL does not select"),
    ],
)
def test_a_templated_key_without_a_kernel_is_refused(key, words):
    with pytest.raises(errors.TilingError, match=f"key {key}, .*{words}"):
        tw.load(KEYED)(X, key=key)


def test_a_numeric_key_without_a_kernel_is_refused(tmp_path):
    folder = shutil.copytree(KEYED, tmp_path / "keyed")
    (folder / "op_kernel/keyed.cpp").write_text(
        "__global__ void keyed() { if (TILING_KEY_IS(1)) {} else if (TILING_KEY_IS(20UL)) {} }"
    )
    with pytest.raises(errors.TilingError, match=r"key 2, .*names only 1, 20"):
        tw.load(folder)(X, key=2)


def test_a_config_alone_may_declare_an_input_whose_absence_the_kernel_tests(tmp_path):
    folder = shutil.copytree(KEYED, tmp_path / "keyed")
    host = folder / "op_host/keyed.cpp"
    config = 'OpAICoreConfig c; c.Input("b").ParamType(OPTIONAL).DataType({ge::DT_FLOAT}); AICore()'
    host.write_text(host.read_text().replace('Input("x")', 'Input("max")'))  # as in FORMAT_MAX
    host.write_text(f"{host.read_text()}constexpr float FLT_EPSILON = 1e-6f;")
    host.write_text(host.read_text().replace("AICore()", config).replace('910b"', '910b", c'))
    (folder / "op_kernel/keyed.cpp").write_text(
        """#if !defined(ORIG_DTYPE_B)
        __global__ void keyed(float* x, float* b, float* y) { *y = 7; }
        #endif"""
    )
    assert tw.load(folder)(X, None).tolist() == [7]


def test_a_definition_may_ask_for_empty_calls_to_launch(capfd):
    run = tw.simulate(tw.load(KEYED), np.zeros((0, 4), np.float32))
    assert (run.output.shape, run.tiling.cores, run.findings) == ((0, 4), 1, [])
    assert capfd.readouterr().err == "nothing to do\n"


def test_options_allow_written_inputs_and_clear_the_workspace():
    def run(**options):
        result = tw.simulate(tw.load(KEYED, **options), X, key=1, strict=False)
        return {finding.kind for finding in result.findings}, result.output[0]

    assert {"input-written", "unwritten-read"} <= run()[0]
    assert run(zero_workspace=True) == ({"input-written"}, 6)
    assert run(zero_workspace=True, writes_inputs=True) == (set(), 6)
    assert X[0] == 0


@pytest.mark.parametrize("command", ["sim", "check"])
def test_the_options_have_flags(command, tmp_path, capsys):
    (tmp_path / "m.py").write_text("def six(x, **_):\n    return 0 * x + 6\n")
    np.save(tmp_path / "x.npy", X)
    words = [command, KEYED, tmp_path / "x.npy", "-a", "key=1", "--json"]
    if command == "check":
        words += ["--against", f"{tmp_path}/m.py:six", "--save", tmp_path / "failures"]
    for flags, status in ([], 1), (["--writes-inputs", "--zero-workspace", "--reads-out"], 0):
        with pytest.raises(SystemExit) as ended:
            main([*map(str, words), *flags])
        assert ended.value.code == status
        assert json.loads(capsys.readouterr().out)["passed"] is not bool(status)
