"""What C++ would let pass in silence is a finding at the line of its cause."""

import gc
import os
from pathlib import Path

import numpy as np
import pytest

import tilewright as tw

SOURCE = Path(__file__).parent / "kernels" / "arguments.cpp"
A = np.arange(1024, dtype=np.float32)


@pytest.fixture(scope="module")
def run():
    kernel = tw.load(SOURCE)

    def run(case):
        name = np.frombuffer(case.encode() + b"\0", np.uint8)
        arguments = name, A, np.empty_like(A), 256
        return tw.simulate(kernel, *arguments, blocks=1, outputs=[2], strict=False)

    return run


def line_of(case):
    return next(
        i for i, line in enumerate(SOURCE.read_text().splitlines(), 1) if f"({case})" in line
    )


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("repeat", "repeatTime is given 256, which becomes 0 in a uint8_t"),
        ("stride", "srcRepStride is given 264, which becomes 8 in a uint8_t"),
        ("negative_stride", "given -248, which becomes 8"),
        ("block_stride", "src1BlkStride is given 257"),
        ("assigned", "dstRepStride is given 264"),
        ("added", "srcStride is given 65536, which becomes 0 in a uint16_t"),
        ("duplicate", "dstRepeatStride is given 264"),
        ("copy", "repeatTime is given 257"),
        ("brcb", "repeatTime is given 257"),
        ("pad_length", "blockLen is given 65568, which becomes 32"),
        ("pad_count", "blockCount is given 65537"),
        ("padding", "rightPadding is given 257"),
        ("gather_mask", "repeatTimes is given 65537"),
        ("buffers", "num is given 257"),
    ],
)
def test_a_number_that_wraps_is_an_error_where_it_is_given(run, case, words):
    (finding,) = [f for f in run(case).findings if f.severity == "error"]
    assert (finding.kind, finding.line) == ("wrapped", line_of(case))
    assert words in finding.message


def test_the_wrapped_number_is_the_one_that_is_used(run):
    assert not run("repeat").output.any()
    np.testing.assert_array_equal(run("stride").output[:129], [*range(128), 0])


def test_a_wrap_that_the_call_does_not_use_is_a_warning(run):
    (finding,) = run("unused_stride").findings
    assert (finding.severity, finding.line) == ("warning", line_of("unused_stride"))


def test_a_field_prints_as_its_number(run, capfd):
    run("printed")
    assert capfd.readouterr().err == "2 7\n"


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("int_scalar", "Muls has the type int32_t, and the tensor float"),
        ("double_scalar", "Maxs has the type double"),
        ("float_for_half", "has the type float, and the tensor half"),
        ("unsigned_shift", "has the type uint32_t, and the tensor int32_t"),
        ("int_fill", "Duplicate"),
        ("int_bound", "CompareScalar"),
        ("int_exponent", "Power"),
        ("int_factor", "Axpy"),
    ],
)
def test_a_scalar_must_have_its_tensors_type(run, case, words):
    (finding,) = run(case).findings
    assert (finding.kind, finding.line) == ("bad-argument", line_of(case))
    assert words in finding.message


def test_a_scalar_of_another_type_is_still_converted(run):
    np.testing.assert_array_equal(run("int_scalar").output, 2 * A)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("mended", A),
        ("named_type", 2 * A),
        ("element", 2 * A),
        ("half_product", 0 * A),
        ("template_argument", A),
        ("deduced_argument", 3 * A),
        ("with_flag", A + 3),
        ("pointer", np.sqrt(A)),
        ("library_pointer", np.tanh(A)),
        ("raw_copy", A),
        ("shared_helper", 0 * A + 64),
        ("own_helper", 0 * A + 702),
    ],
)
def test_what_the_toolkit_takes_runs_clean(run, case, expected):
    result = run(case)
    assert result.findings == []
    np.testing.assert_allclose(result.output, expected, 1e-6)


def test_a_call_through_a_pointer_has_its_line(run):
    finding = run("pointer_overrun").findings[0]
    assert (finding.kind, finding.line) == ("overrun", line_of("overrun_through_a_pointer"))


def test_narrowing_in_braces_is_a_warning_even_from_the_cache(tmp_path):
    (tmp_path / "k.cpp").write_text("""#include "kernel_operator.h"
    using namespace AscendC;
    struct Own { uint16_t count; };
    __global__ void k(int n, uint16_t small, uint32_t large) {
        DataCopyExtParams a{1, n * 4, 0, 0, 0};
        DataCopyParams b = {small, large, 0, 0};
        Own c{n};
        constexpr int kKnown = 32;
        DataCopyExtParams fine{small, large, kKnown * 4, small, 0}, called(1, n * 4, 0, 0, 0);
    }""")
    for _ in range(2):
        findings = tw.simulate(tw.load(tmp_path / "k.cpp"), 32, 1, 1, blocks=1).findings
        assert [(f.severity, f.line, f.problem.split(",")[0]) for f in findings] == [
            ("warning", 5, "braces narrow int to uint32_t"),
            ("warning", 6, "braces narrow unsigned int to uint16_t"),
            ("warning", 7, "braces narrow int to uint16_t"),
        ]


def test_a_call_leaves_no_descriptor_open(run):
    gc.collect()
    gc.disable()
    try:
        before = len(os.listdir("/proc/self/fd"))
        run("mended"), run("pointer_overrun")
        assert len(os.listdir("/proc/self/fd")) == before
    finally:
        gc.enable()
