import re

import pytest

from tilewright.ascend.load.programs import unit_tests

pytestmark = pytest.mark.usefixtures("google_test")
DISABLED = "--gtest_also_run_disabled_tests"


@pytest.fixture
def kernel_test(axpy):
    return axpy / "tests/ut/op_kernel/test_axpy.cpp"


def failures(printed):
    return set(re.findall(r"FAILED  \] \w+\.DISABLED_(\w+)", printed))


def test_a_kernel_test_is_built_with_its_entry_and_its_macros(report, kernel_test):
    record = report(kernel_test)
    assert "[  PASSED  ] 2 tests" in record["printed"]
    assert (record["passed"], record["launches"], record["findings"]) == (True, 2, [])


def test_a_failed_expectation_fails_the_command(report, kernel_test):
    record = report(kernel_test, "--", DISABLED, "--gtest_filter=*TooMuch")
    assert (record["passed"], record["findings"]) == (False, [])
    assert failures(record["printed"]) == {"ExpectsTooMuch"}


def test_a_finding_fails_a_test_that_passes_its_own_check(report, kernel_test):
    record = report(kernel_test, "--", DISABLED, "--gtest_filter=*Overruns")
    assert (record["status"], record["passed"]) == (0, False)
    assert {f["buffer"] for f in record["findings"] if f["kind"] == "overrun"} == {"x", "z"}


def test_host_tests_fail_only_where_they_expect_something_else(report, axpy):
    printed = report(axpy / "tests/ut/op_host/test_axpy_tiling.cpp", "--", DISABLED)["printed"]
    assert "[  PASSED  ] 3 tests" in printed
    assert failures(printed) == {"ExpectsOtherData", "ExpectsAnotherKey", "AreNotTransposed"}


def test_without_google_test_the_error_names_the_package(run, kernel_test, monkeypatch):
    monkeypatch.setattr(unit_tests, "_HEADER", "gtest/absent.h")
    status, _, err = run(kernel_test)
    assert status == 2
    assert "libgtest-dev" in err
