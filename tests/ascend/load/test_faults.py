"""Whatever native code does, Python lives on and says where it happened."""

from pathlib import Path

import numpy as np
import pytest

import tilewright as tw
from tilewright.errors import CompileError, MissingApiError

SOURCE = Path(__file__).parent / "kernels" / "faults.cpp"


def line_of(marker):
    return next(i for i, line in enumerate(SOURCE.read_text().splitlines(), 1) if marker in line)


def run(case, **limits):
    name = np.frombuffer(case.encode() + b"\0", np.uint8)
    kernel = tw.load(SOURCE, **limits)
    return tw.simulate(kernel, name, np.ones(128, np.float32), 0, blocks=2, strict=False)


@pytest.mark.parametrize(
    ("case", "kind", "words"),
    [
        ("null_pointer", "crash", "SIGSEGV"),
        ("trap", "crash", "calls Trap"),
        ("raw_past_the_end", "overrun", "a raw pointer writes bytes 524288"),
        ("wait_without_set", "deadlock", "MTE2_V 0 is not set"),
        ("empty_queue", "deadlock", "queue is empty"),
        ("skipped_sync", "deadlock", "core 1 has returned"),
        ("blank_local", "unallocated", "never given memory"),
        ("blank_global", "unallocated", "none of the kernel's arguments"),
        ("blank_queue", "unallocated", "never went through InitBuffer"),
        ("set_value_past_the_end", "overrun", "bytes 256 to 259 of buffer"),
        ("get_value_unwritten", "unwritten-read", "bytes 12 to 15 of buffer"),
        ("get_value_far_away", "overrun", "of argument 1, which has 512 bytes"),
        ("tile_past_the_end", "overrun", "bytes 512 to 767 of argument 1"),
        ("shared_line", "false-sharing", "cache line"),
        ("raw_write", "false-sharing", "cache line"),
        ("illegal_cast", "bad-argument", "float32 to float32 with CAST_NONE"),
        ("wide_mask", "bad-argument", "one repeat has 64 lanes"),
        ("far_too_many_bytes", "ub-exhausted", "other needs 2097152 bytes"),
        ("full_ub", "ub-exhausted", "Tanh takes its scratch memory"),
    ],
)
def test_a_fault_is_one_finding_at_its_line(case, kind, words):
    (finding,) = run(case).findings
    assert (finding.kind, finding.file, finding.line) == (kind, str(SOURCE), line_of(f"({case})"))
    assert words in finding.message


@pytest.mark.parametrize(
    ("case", "kind"),
    [
        ("empty_buffers", "bad-argument"),
        ("wrong_queue", "queue-misuse"),
        ("two_sets_two_waits", "flag-misuse"),
        ("too_many_bytes", "ub-exhausted"),
    ],
)
def test_the_run_goes_on_after_a_fault_that_the_device_survives(case, kind):
    result = run(case)
    assert [(f.kind, f.line) for f in result.findings] == [(kind, line_of(f"({case})"))]
    assert result.output[[0, 16]].tolist() == [5, 5]


def test_a_stack_overflow_is_a_crash():
    (finding,) = run("stack").findings
    assert (finding.kind, finding.line) == ("crash", line_of("stack_overflow"))


def test_leaving_early_is_a_crash():
    assert [finding.kind for finding in run("exit").findings] == ["crash"]


@pytest.mark.parametrize("case", ["silent_loop", "busy_loop"])
def test_an_endless_loop_is_stopped(case):
    (finding,) = run(case, timeout=0.5).findings
    assert (finding.kind, finding.line) == ("timeout", line_of(f"({case})"))


def test_memory_is_limited():
    assert [f.kind for f in run("too_much_memory", memory_bytes=64 << 20).findings] == ["crash"]


def test_what_a_kernel_prints_goes_to_stderr(capfd):
    run("prints")
    printed = capfd.readouterr()
    assert printed.out == ""
    assert "core 1, dump 7: [1.5 1.5]" in printed.err
    assert "core 0\ncore 1\n" in printed.err


@pytest.mark.parametrize(
    ("case", "what"),
    [("lacked_api", "Scatter"), ("two_cores_a_block", "MIX_AIC_1_2")],
)
def test_reaching_an_api_that_we_lack_is_named_as_ours(case, what):
    with pytest.raises(MissingApiError, match=rf"faults.cpp:{line_of(case)}: .*{what}.*ours"):
        run(case)


@pytest.mark.parametrize(
    ("code", "error", "words"),
    [
        ('#include "lib/matmul_intf.h"\nTCubeTiling t;', MissingApiError, "k.cpp:2: .*TCubeTiling"),
        ("void f() { AscendC::Mmad(); }", MissingApiError, r"k.cpp:1: .*AscendC::Mmad.*ours"),
        ('#include "my_header.h"', CompileError, "my_header.h: No such file"),
        ("void f() { AscendC::DataCopyy(); }", CompileError, "k.cpp:1:.*DataCopyy"),
        ("void f() { int x = 1 }", CompileError, "k.cpp:1:.*expected"),
    ],
)
def test_compile_errors_say_whose_they_are(tmp_path, code, error, words):
    (tmp_path / "k.cpp").write_text(f"{code}\n__global__ void k() {{}}\n")
    with pytest.raises(CompileError, match=words) as caught:
        tw.load(tmp_path / "k.cpp")
    assert type(caught.value) is error


def test_a_missing_compiler_is_a_clear_message(monkeypatch, tmp_path):
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CompileError, match=r"no C\+\+ compiler is found.*apt install g\+\+"):
        tw.load(SOURCE)
