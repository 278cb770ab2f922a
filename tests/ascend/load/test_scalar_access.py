"""GetValue, SetValue and raw pointers, which run natively and are checked by their footprints."""

from pathlib import Path

import numpy as np
import pytest

import tilewright as tw

SOURCE = Path(__file__).parent / "kernels" / "scalars.cpp"
LINES = SOURCE.read_text().splitlines()
X = np.arange(64, dtype=np.float32)


def run(case, spare_length=128, **options):
    name, spare = np.frombuffer(f"{case}\0".encode(), np.uint8), np.zeros(spare_length, np.float32)
    arguments = name, X, np.empty_like(X), spare
    return tw.simulate(tw.load(SOURCE), *arguments, blocks=1, outputs=[2], strict=False, **options)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("reversed", X[::-1]),
        ("shuffled", X * 13 % 64),
        ("between_vector_calls", [14] + [3] * 63),
        ("neighbours_in_one_loop", 2 * X),
        ("library_calls", [*X[:1:-1], 0, 0]),
        ("through_gm", X + 1),
        ("by_address", X),
        ("long_loop", [1 << 14] * 64),
    ],
)
def test_scalar_code_gives_the_right_values_and_no_finding(case, expected):
    result = run(case)
    assert result.findings == []
    np.testing.assert_array_equal(result.output, expected)


@pytest.mark.parametrize(
    ("case", "kinds", "words"),
    [
        ("one_too_many", "overrun unread-load", "a raw pointer writes bytes 0 to 259 of aBuf"),
        ("into_a_neighbour", "overrun", "bytes 280 to 283 of aBuf, which has 256 bytes"),
        ("before_ub", "overrun", "bytes -4 to -1 of aBuf"),
        ("copied_too_far", "overrun", "bytes 0 to 259 of bBuf"),
        ("past_a_tensor", "overrun", "bytes 4000 to 4003 of argument 3"),
        ("in_the_padding", "padding unwritten-read", "bytes 256 to 259 of argument 1"),
        ("unwritten_ub", "unwritten-read", "bytes 12 to 15 of jBuf"),
        ("freed", "queue-misuse", "which is free"),
        ("misaligned", "misaligned", "a multiple of 4 bytes"),
        ("load_not_awaited", "race", "a raw pointer (S) reads bytes 0 to 3 of jBuf"),
        ("write_during_a_store", "race", "a raw pointer (S) writes bytes 0 to 3 of aBuf"),
        ("write_left_in_the_cache", "stale-cache", "still in that core's cache"),
        ("junk_through_a_scalar", "unwritten-output unwritten-read", "GetValue reads bytes 0 to 3"),
    ],
)
def test_a_faulty_access_is_found_at_its_line(case, kinds, words):
    findings = run(case, auto_sync=False).findings
    assert " ".join(finding.kind for finding in findings) == kinds
    assert words in findings[0].message
    assert all(f"CASE({case})" in LINES[finding.line - 1] for finding in findings)


def test_a_large_tensor_is_shared_when_scalar_code_first_reaches_it():
    result = run("through_gm", spare_length=1 << 19)
    assert (result.findings, result.output.tolist()) == ([], (X + 1).tolist())


def test_a_scalar_loop_takes_time_for_each_access():
    # 15 cycles an access, at 1800 MHz.
    assert run("long_loop").pipes["S"] == pytest.approx(2**21 * 15 / 1800, rel=0.01)
