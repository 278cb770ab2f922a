"""The rules of the API's documentation, each broken and kept from C++."""

from pathlib import Path

import numpy as np
import pytest

import tilewright as tw

SOURCE = Path(__file__).parent / "kernels" / "rules.cpp"
LINES = SOURCE.read_text().splitlines()


def run(case, **options):
    name, y = np.frombuffer(f"{case}\0".encode(), np.uint8), np.zeros(1024, np.float32)
    kernel = tw.load(SOURCE)
    return tw.simulate(kernel, name, y, y.copy(), blocks=1, outputs=[1], strict=False, **options)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("block_sums_off_a_block", "error misaligned"),
        ("half_block_sums_off_16_bytes", "error misaligned"),
        ("pair_sums_off_a_block", "error misaligned"),
        ("value_and_index_off_8_bytes", "error misaligned"),
        ("scalar_index_off_8_bytes", "warning misaligned"),
        ("work_off_a_block", "error misaligned"),
        ("ragged_rows", "error misaligned"),
        ("merge_of_odd_lists", "error bad-argument"),
        ("brcb_block_stride_0", "error bad-argument"),
        ("dst_block_stride_0", "error bad-argument"),
        ("longs_padded_with_5", "error bad-argument"),
        ("wide_compare_mask", "warning bad-argument"),
        ("float_compare_mask", "warning bad-argument"),
        ("narrow_gather_pattern", "warning bad-argument"),
        ("sine_of_a_large_angle", "error bad-argument"),
        ("atomic_left_on", "warning mode-left-on"),
        ("counter_left_on", "warning mode-left-on"),
        ("two_fills", "error race"),
        ("load_over_a_fill", "error race, error race"),
        ("power_in_place", "warning overlap"),
        ("signed_power_in_place", "error overlap"),
        ("sigmoid_in_place", "warning overlap"),
        ("silu_in_place", "error overlap"),
        ("repeats_feed_each_other", "error overlap"),
        ("accumulating_in_src0", "warning overlap"),
        ("overrun_then_rewritten", "error overrun"),
        ("overrun_spoils_a_neighbour", "error overrun, error unwritten-output"),
        ("address_shared_with_a_buffer", "error unwritten-output"),
        ("stored_repeat_sum", "error race"),
        ("junk_bit_used", "error unwritten-output"),
        ("select_over_idle_bytes", "warning ub-exhausted"),
        ("select_over_data", "error ub-exhausted"),
        ("spare_lanes_compared", "warning overrun"),
        ("spare_lanes_used", "error unwritten-output, warning overrun"),
        ("freed_by_a_peer", "warning queue-misuse"),
        ("idle_queue_of_no_bytes", "warning bad-argument"),
        ("write_into_free_ub", "warning overrun"),
        ("write_into_a_neighbour", "error overrun"),
        ("free_ub_read_back", "error overrun, warning overrun"),
        ("row_repeated_in_place", "warning overlap"),
        ("column_stretched_in_place", "error overlap"),
        ("freed_result_read", "warning queue-misuse"),
        ("freed_result_written", "error queue-misuse"),
        ("freed_input_stored", "warning queue-misuse"),
        ("freed_input_read", "error queue-misuse"),
        ("same_fill_under_a_store", "warning race"),
        ("other_fill_under_a_store", "error race"),
        ("same_fill_under_a_load", "error race, warning unread-load"),
        ("junk_byte_through_halves", "error unwritten-output"),
    ],
)
def test_a_broken_rule_is_found_at_its_line(case, expected):
    findings = run(case).findings
    assert ", ".join(f"{f.severity} {f.kind}" for f in findings) == expected
    assert all(f"CASE({case})" in LINES[finding.line - 1] for finding in findings)


@pytest.mark.parametrize(
    ("case", "start"),
    [
        ("half_block_sums_on_16_bytes", []),
        ("value_alone_anywhere", [0, 63]),
        ("merge_from_8_bytes", []),
        ("dst_block_stride_0_unused", [*range(8), 0]),
        ("long_copy_stride", [*range(8), 0]),
        ("longs_padded_with_0", []),
        ("two_fills_in_order", []),
        ("two_equal_fills", []),
        ("longer_equal_fill", []),
        ("gelu_in_place", []),
        ("one_bit_of_a_mask", [1]),
        ("junk_bit_cleared", [0, 1, 2, -1, -1, -1, -1, -1]),
        ("mask_through_halves", [0, 1, 2, -1, -1]),
        ("junk_bit_set", [0, 1, 2, -1, -1, -1, -1, 7]),
        ("junk_bit_shifted_out", [-1, 1, 2, 3, -1, -1, -1, -1]),
    ],
)
def test_a_kept_rule_gives_no_finding(case, start):
    result = run(case)
    assert result.findings == []
    assert result.output[: len(start)].tolist() == start


@pytest.mark.parametrize(
    ("case", "index", "value"),
    [("stored_sum", 0, 2016), ("read_sum", 1, 2016), ("scaled_maximum", 8, 398)],
)
def test_a_reduction_of_a_tensor_waits_for_its_own_result(case, index, value):
    result = run(case, auto_sync=False)
    assert (result.findings, result.output[index]) == ([], value)


@pytest.mark.parametrize(
    ("case", "severity"),
    [("vector_write_after_get_value", "warning"), ("vector_read_after_set_value", "error")],
)
def test_only_a_scalar_write_needs_a_flag_before_later_instructions(case, severity):
    assert [(f.severity, f.kind) for f in run(case, auto_sync=False).findings] == [
        (severity, "race")
    ]


@pytest.mark.parametrize(
    ("case", "kinds"),
    [
        ("select_after_compare", []),
        ("register_select_after_compare", ["race"]),
        ("use_after_tensor_select", []),
        ("use_after_scalar_select", ["race"]),
        ("routines_share_scratch", []),
        ("use_across_a_routine", []),
        ("routine_after_its_source", ["race"]),
        ("use_after_a_routine", ["race"]),
    ],
)
def test_the_barriers_within_an_api_count(case, kinds):
    assert [finding.kind for finding in run(case, auto_sync=False).findings] == kinds
