from types import SimpleNamespace

import pytest

from tilewright.ascend.load.diagnostics import missing_api
from tilewright.ascend.sim.findings import Finding
from tilewright.errors import CompileError
from tilewright.verify.repository import judge

COMPARES = "EXPECT_NEAR(y[i], 2 * x[i], 1e-4);"
SCRIPT = "cd data && python3 compare_data.py float32"
NO_TENSORFLOW = "ModuleNotFoundError: No module named 'tensorflow'"


def judged(code="", output="", kind="kernel test", status=0, commands=(), errors=(), launches=1):
    findings = [Finding(error, "a.cpp", 1, "", "") for error in errors]
    run = SimpleNamespace(
        status=status, commands=dict(commands), findings=findings, launches=[None] * launches
    )
    return judge.of_run(kind, code, run, output)


@pytest.mark.parametrize(
    ("facts", "status", "words"),
    [
        ({"code": COMPARES, "output": "[  PASSED  ] 1 test."}, "passed", ""),
        ({"commands": {SCRIPT: False}}, "passed", ""),
        ({"kind": "example", "output": "test pass!\n6 passed, 0 failed\nfailed: 0"}, "passed", ""),
        ({"output": "[  PASSED  ] 1 test."}, "ran", "checks nothing"),
        ({"code": "ASSERT_NE(x, nullptr); EXPECT_TRUE(true);"}, "ran", "checks nothing"),
        ({"kind": "example", "output": "result[0] is: 2.0"}, "ran", "checks nothing"),
        ({"code": COMPARES, "launches": 0}, "ran", "launches no kernel"),
        ({"commands": {SCRIPT: True}}, "failed", "compare_data.py"),
        ({"commands": {SCRIPT: False}, "output": "FAILED!"}, "failed", "FAILED!"),
        ({"code": COMPARES, "status": 3}, "failed", "exit status 3"),
        ({"code": COMPARES, "output": NO_TENSORFLOW}, "missing", "needs TensorFlow"),
        ({"output": NO_TENSORFLOW, "errors": ["crash"]}, "missing", "needs TensorFlow"),
        ({"output": NO_TENSORFLOW, "errors": ["race"]}, "findings", "race; needs TensorFlow"),
        ({"code": COMPARES, "commands": {"cp -r ../gone ./": True}}, "missing", "has no data"),
        ({"code": COMPARES, "errors": ["race", "overrun"]}, "findings", "race, overrun"),
    ],
)
def test_only_a_program_that_compares_values_has_passed(facts, status, words):
    found, reason = judged(**facts)
    assert found == status
    assert words in reason


def test_an_api_that_we_lack_is_told_from_the_programs_own_errors():
    assert judge.of_error(missing_api("Matmul", "a.cpp:3")) == (
        "missing",
        "Tilewright lacks Matmul",
    )
    own = CompileError("the C++ does not compile:\n/repo/t.cpp:7:2: error: expected ';'")
    assert judge.of_error(own) == ("does not compile", "does not compile: t.cpp:7: expected ';'")
