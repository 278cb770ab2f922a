"""Cores that wait for each other: by polling GM, by software barriers and by flags."""

from pathlib import Path

import numpy as np
import pytest

import tilewright as tw

SOURCE = Path(__file__).parent / "kernels" / "cores.cpp"
LINES = SOURCE.read_text().splitlines()


def run(case, step=1, cores=4):
    name = np.frombuffer(f"{case}\0".encode(), np.uint8)
    flags, data, y = (np.zeros(size * cores, np.int32) for size in (16, 128, 8))
    result = tw.simulate(tw.load(SOURCE), name, flags, data, y, step, blocks=cores, strict=False)
    return result, [] if result.stopped_early else result.output[-1][::8].tolist()


@pytest.mark.parametrize("step", [1, -1], ids=["reader first", "writer first"])
@pytest.mark.parametrize(
    "case",
    [
        *("scalar_poll", "raw_poll", "uncached_poll", "copy_poll", "barrier", "counter"),
        *("chain_of_polls", "cross_core_flag", "early_cross_core_flag", "mailbox"),
        *("chain_of_blocks", "group"),
    ],
)
def test_a_core_sees_what_it_has_waited_for(case, step):
    result, seen = run(case, step)
    assert (result.findings, seen) == ([], [2, 3, 4, 1] if step == 1 else [4, 1, 2, 3])


def test_a_poll_that_never_has_to_wait_is_no_race():
    result, seen = run("one_way_poll", step=-1)
    assert (result.findings, seen) == ([], [0, 1, 2, 3])


def test_a_barrier_of_some_cores():
    result, seen = run("some_cores")
    assert (result.findings, seen) == ([], [2, 3, 0, 0])


def test_a_barrier_of_a_whole_chip_repeats_exactly():
    (first, seen), (second, _) = run("barrier", cores=48), run("barrier", cores=48)
    assert (first.findings, seen) == ([], [*range(2, 49), 1])
    assert first.trace() == second.trace()


def test_cores_that_lay_out_ub_differently_get_their_own_addresses():
    result, seen = run("own_layouts")
    start = 512 + 4096 + 59 * 32
    assert (result.findings, seen) == ([], [start, start, start + 64, start + 64])


def test_a_chain_of_waits_takes_time():
    assert (
        run("chain_of_blocks", cores=40)[0].microseconds
        > 3 * run("mailbox", cores=40)[0].microseconds
    )


@pytest.mark.parametrize(
    ("case", "kind", "marker", "words"),
    [
        ("late_overrun", "overrun", "(late_overrun)", "which has 32 bytes"),
        ("late_foreign_tensor", "queue-misuse", "(late_foreign", "is given a tensor of"),
        ("late_crash", "crash", "(late_crash)", "SIGSEGV"),
        ("looks_once", "race", "the_copy", "nothing orders it"),
        ("looks_once", "race", "(looks_once)", "GetValue (S) reads"),
        ("never_cleans", "stale-cache", "(never_cleans)", "DataCacheCleanAndInvalid"),
        ("never_raised", "deadlock", "(never_raised)", "GetValue polls bytes"),
        ("early_flag", "race", "the_copy", "after DataCopy (MTE3)"),
        ("early_flag_of_another_pipe", "race", "the_copy", "after DataCopy (MTE3)"),
        ("one_core_sets_no_flag", "deadlock", "(one_core_sets", "CrossCoreWaitFlag waits for ever"),
        ("wrong_mailbox", "deadlock", "(wrong_mailbox)", "IBWait waits for ever"),
    ],
)
def test_a_broken_wait_is_found(case, kind, marker, words):
    findings = [f for f in run(case)[0].findings if f.kind == kind and words in f.message]
    assert any(marker in LINES[finding.line - 1] for finding in findings)
