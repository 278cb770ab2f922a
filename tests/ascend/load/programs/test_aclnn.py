import linecache
from pathlib import Path

import pytest

PROJECTS = Path(__file__).parents[1] / "projects"
WORKSPACE = (
    Path(__file__).parent / "sources/workspace.cpp",
    "--op",
    PROJECTS / "keyed",
    "--writes-inputs",
)


@pytest.fixture
def example(axpy):
    return axpy / "examples" / "test_aclnn_axpy.cpp"


@pytest.mark.parametrize(
    ("case", "printed"),
    [
        ("plain", "status 0: 10 20.5 31 41.5 52 62.5"),
        ("in place", "status 0: 10 20.5 31 41.5 52 62.5"),
        # 2 * [[1, 4], [2, 5]] + [10, 20], stored to elements 0, 2, 3 and 5.
        ("views", "status 0: 12 -1 28 14 -1 30"),
    ],
)
def test_generated_and_hand_written_functions_compute(report, example, case, printed):
    record = report(example, "--", case)
    assert (record["printed"].strip(), record["launches"], record["findings"]) == (printed, 1, [])


@pytest.mark.parametrize(
    ("case", "status", "words"),
    [
        ("null", 161001, "y of Axpy is null"),
        ("dtype", 161002, "Axpy does not take x of float32, y of int32"),
        ("shape", 561002, "x and y must have one shape"),
        ("checked", 161002, "out has the shape [2, 3], and must have [2, 2]"),
        ("again", 161001, "the executor is null or used up"),
    ],
)
def test_a_refusal_is_a_status_for_the_program_and_a_reason_on_stderr(
    report, example, case, status, words
):
    printed = report(example, "--", case)["printed"]
    assert f"status {status}:" in printed
    assert words in printed


@pytest.mark.parametrize(
    ("case", "kind", "line"),
    [
        ("no wait", "race", "the download"),
        ("host", "unallocated", "the call"),
        ("offset", "overrun", "the call"),
        ("unwritten", "unwritten-output", "DataCopyPad(tile"),
    ],
)
def test_a_callers_fault_is_found_once(report, example, case, kind, line):
    (error,) = (f for f in report(example, "--", case)["findings"] if f["severity"] == "error")
    assert error["kind"] == kind
    assert line in linecache.getline(error["file"], error["line"])


def test_a_built_in_operator_is_missed_only_if_it_is_reached(run, example):
    status, _, err = run(example, "--", "lacked")
    assert status == 2
    assert "l0op::Sort" in err


def test_lists_reach_the_operator_that_op_names(run):
    Path("lists.cpp").write_text("""
        #include <cstdio>
        #include <acl/acl.h>
        #include <aclnn_foreach_scale.h>
        int main() {
            int32_t host[16] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
            void* device;
            aclrtMalloc(&device, 64, ACL_MEM_MALLOC_HUGE_FIRST);
            aclrtMemcpy(device, 64, host, 64, ACL_MEMCPY_HOST_TO_DEVICE);
            int64_t length = 8;
            aclTensor* members[2];
            for (int i : {0, 1}) {
                members[i] = aclCreateTensor(&length, 1, ACL_INT32, nullptr, 8 * i, ACL_FORMAT_ND,
                                             &length, 1, device);
            }
            aclTensorList* list = aclCreateTensorList(members, 2);
            uint64_t size;
            aclOpExecutor* executor;
            aclnnForeachScaleGetWorkspaceSize(list, 3, list, &size, &executor);
            aclnnForeachScale(nullptr, 0, executor, nullptr);
            aclrtSynchronizeDevice();
            aclrtMemcpy(host, 64, device, 64, ACL_MEMCPY_DEVICE_TO_HOST);
            aclDestroyTensorList(list);
            printf("%d %d\\n", host[0], host[15]);
        }
    """)
    status, out, err = run("lists.cpp", "--op", PROJECTS / "foreach_scale")
    assert (status, out.splitlines()[0]) == (0, "3 48"), out + err
    status, _, err = run("lists.cpp")
    assert status == 2
    assert "calls aclnnForeachScale" in err
    assert "--op" in err


def test_the_kernel_finds_the_callers_workspace_unless_it_is_to_be_cleared(report):
    # With key 1 the result is 6 plus the workspace's first number.
    assert report(*WORKSPACE, "--", 1)["printed"] == "32 bytes, 106\n"
    assert report(*WORKSPACE, "--zero-workspace", "--", 1)["printed"] == "32 bytes, 6\n"


def test_a_key_without_a_kernel_is_a_finding_at_the_call(report):
    (finding,) = report(*WORKSPACE, "--", 2)["findings"]
    assert "sets the key 2, for which no kernel is built" in finding["message"]
    assert "aclnnKeyed(" in linecache.getline(finding["file"], finding["line"])
