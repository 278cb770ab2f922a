import json
import linecache
from pathlib import Path

import pytest

SOURCE = Path(__file__).parent / "sources" / "streams.asc"
PROGRAM = (SOURCE, "-DFACTOR=2")


def test_a_program_runs_and_its_output_passes_through(run):
    status, out, err = run(*PROGRAM, "--trace", "trace.json", "--", "plain")
    assert (status, err) == (0, "done\n")
    assert out.startswith("2 126 ")
    assert "Findings: none\nLaunches: 1 on a simulated 910B2" in out
    assert "Muls" in {
        event["name"] for event in json.loads(Path("trace.json").read_text())["traceEvents"]
    }


def test_events_order_streams_and_measure_the_estimated_time(report):
    assert report(*PROGRAM, "--", "event")["printed"].startswith("4 252 ")
    plain = report(*PROGRAM, "--chip", "910B4", "--", "plain")
    *_, milliseconds, chip, _ = plain["printed"].split()
    assert float(milliseconds) == pytest.approx(plain["microseconds"] / 1000, abs=1e-6)
    assert chip == "Ascend910B4"


def test_a_captured_launch_runs_each_time_that_its_graph_does(report):
    graph = report(*PROGRAM, "--", "graph")
    assert (graph["launches"], graph["findings"]) == (4, [])
    assert graph["printed"].startswith("16 1008 ")


@pytest.mark.parametrize(
    ("case", "kind", "line", "words"),
    [
        ("race", "race", "the store", "DataCopy (MTE3) reads"),
        ("tail", "unwritten-output", "the download", "no core writes bytes 128 to 255 of y"),
        (
            "no wait",
            "race",
            "the download",
            "aclrtMemcpy reads y, and nothing waits for the launch",
        ),
        ("no event", "race", "the second launch", "aclrtStreamWaitEvent"),
        ("early free", "race", "the early free", "aclrtFree writes x"),
        ("small", "overrun", "the download", "bytes 0 to 255 of y, which has 8 bytes"),
        ("room", "bad-argument", "the upload", "told that 8 fit"),
        ("pointer", "crash", "the pointer", "host code reaches into x"),
        ("double free", "bad-argument", "the second free", "freed already"),
        ("no cores", "bad-argument", "no cores", "asks for 0 cores"),
        ("freed", "unallocated", "DataCopy(tile, in", ""),
    ],
)
def test_a_fault_is_found_at_its_line(report, case, kind, line, words):
    record = report(*PROGRAM, "--", case)
    assert not record["passed"]
    assert any(
        (found["kind"], found["severity"]) == (kind, "error")
        and line in linecache.getline(found["file"], found["line"])
        and words in found["message"]
        for found in record["findings"]
    ), record["findings"]


def test_memory_that_nothing_has_written_is_fetched_as_zeros(report):
    assert report(*PROGRAM, "--", "tail")["printed"].startswith("2 0 ")


@pytest.mark.parametrize(("case", "passes"), [("one number", True), ("half a block", False)])
def test_the_rest_of_a_block_that_holds_one_number_is_only_a_warning(report, case, passes):
    record = report(*PROGRAM, "--", case)
    assert [finding["kind"] for finding in record["findings"]] == ["unwritten-output"]
    assert record["passed"] is passes


def test_a_program_that_fails_makes_the_command_fail(run):
    status, out, _ = run(*PROGRAM, "--", "status")
    assert status == 1
    assert "Program: exit status 3" in out


def test_arguments_reach_the_program_unchanged_and_it_runs_in_the_working_folder(run):
    assert run(*PROGRAM, "--", "shell", "echo --json 'a  b' > made.txt")[0] == 0
    assert Path("made.txt").read_text() == "--json a  b\n"


def test_time_and_memory_are_limited(report):
    (timeout,) = report(*PROGRAM, "--timeout", "0.3", "--", "endless")["findings"]
    assert timeout["kind"] == "timeout"
    assert "the sleep" in linecache.getline(timeout["file"], timeout["line"])
    assert report(*PROGRAM, "--memory-bytes", 64 << 20, "--", "greedy")["status"] == 4


def test_a_file_without_a_main_is_told_so(run):
    Path("lone.cpp").write_text("int helper() { return 0; }")
    status, _, err = run("lone.cpp")
    assert status == 2
    assert "lone.cpp has no main" in err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.cpp"], "absent.cpp does not exist"),
        ([SOURCE, "plain"], "own arguments after --"),
        ([SOURCE, "-I", "nowhere"], "-I nowhere is no folder"),
        ([SOURCE, "-D", "1x"], "write NAME or NAME=VALUE"),
        ([SOURCE, "--timeout", "0"], "timeout=0.0 is not valid"),
    ],
)
def test_bad_input_is_refused(run, arguments, words):
    status, _, err = run(*arguments)
    assert status == 2
    assert words in err
