import pickle
import re

import numpy as np
import pytest

import tilewright as tw
from tests.ascend.sim.probes import N, X, output, probe
from tests.ascend.sim.twins import memory, ordering  # noqa: F401 - they register their twins
from tests.ascend.sim.twins.registry import TWINS
from tilewright import kernel as k
from tilewright import reference
from tilewright.ascend.sim.findings import KINDS

F = k.float32


@pytest.mark.parametrize(("body", "kind", "message", "options"), TWINS)
def test_twins(body, kind, message, options):
    clean = probe(lambda self: body(self, False), **options)
    assert tw.simulate(clean, X).findings == []
    findings = tw.simulate(
        probe(lambda self: body(self, True), **options), X, strict=False
    ).findings
    assert any(f.kind == kind and re.search(message, f.message) for f in findings), findings


def test_every_kind_has_a_twin():
    only_in_cpp = {"crash", "timeout", "schedule-mode", "wrapped", "narrowing", "mask-misuse"}
    assert {twin.values[1] for twin in TWINS} >= set(KINDS) - only_in_cpp


def test_a_finding_says_where_and_is_folded_though_the_value_is_right():
    def body(self):
        a = self.a.Get(F)
        k.DataCopy(a, self.x, N)
        for _ in k.range(5):
            k.Abs(self.b.Get(F), a[8], 16)
        self.store(a)

    run = tw.simulate(probe(body, cores=3), X, strict=False)
    (finding,) = run.findings
    first = body.__code__.co_firstlineno
    assert (finding.file, finding.line, finding.other) == (
        __file__,
        first + 4,
        (__file__, first + 2),
    )
    assert (finding.severity, finding.core, finding.count) == ("error", 0, 15)
    assert (finding.buffer, finding.bytes) == ("a", range(32, 96))
    assert "k.Abs(self.b.Get(F), a[8], 16)\nFix: put SetFlag" in str(finding)
    np.testing.assert_array_equal(run.output, X)
    with pytest.raises(tw.SanitizerError, match="found 1 error") as raised:
        tw.simulate(probe(body), X)
    assert [found.kind for found in raised.value.findings] == ["race"]


def test_warnings_do_not_raise():
    def body(self):
        k.DataCopy(self.b.Get(F), self.x[60], 8)
        self.store(self.load())

    assert [finding.severity for finding in tw.simulate(probe(body), X).findings] == ["warning"]


def test_unused_lanes_and_unselected_values_are_harmless():
    def body(self):
        a, junk = self.load(), self.b.Get(F)
        mask = self.outQueue.AllocTensor(k.uint8)
        k.Exp(junk, junk, N)
        k.CompareScalar(mask, a, 0.0, k.CMPMODE.GT, N)
        k.Select(a, mask, a, junk, k.SELMODE.VSEL_TENSOR_TENSOR_MODE, N)
        self.outQueue.FreeTensor(mask)
        self.store(a)

    np.testing.assert_array_equal(output(body), X)


def test_unwritten_data_is_followed_through_a_scalar():
    def body(self):
        a = self.load()
        k.Adds(a, a, 2 * self.b.Get(F).GetValue(0), N)
        self.store(a)

    findings = tw.simulate(probe(body), X, strict=False).findings
    assert [finding.kind for finding in findings] == ["unwritten-output", "unwritten-read"]


def test_the_caller_can_switch_automatic_synchronisation_off():
    assert tw.simulate(reference.FastGeluGrad, X, X).findings == []
    findings = tw.simulate(reference.FastGeluGrad, X, X, auto_sync=False, strict=False).findings
    assert {finding.kind for finding in findings} == {"race"}


def test_unwritten_data_is_reported_where_it_was_first_read():
    def body(self):
        a = self.load()
        k.Add(a, a, self.b.Get(F), N)
        k.Abs(a, a, N)
        k.DataCopy(self.work, self.drained(a), N)
        k.DataCopy(self.drained(a), self.work, N)
        self.store(a)

    (finding,) = tw.simulate(probe(body), X, strict=False).findings
    assert (finding.kind, finding.line) == ("unwritten-output", body.__code__.co_firstlineno + 2)
    assert "Add reads bytes 0 to 3 of b, which hold no written data" in finding.message
    assert finding.other.file.endswith("probes.py")


def test_a_reduction_that_takes_in_unused_lanes_is_the_cause():
    def body(self):
        a, b = self.load(), self.b.Get(F)
        k.Abs(b, a, 50)
        k.Exp(b, b, N)
        k.ReduceSum(a, b, b, N)
        k.ReduceSum(a, a, b, N)
        self.store(a)

    (finding,) = tw.simulate(probe(body), X, strict=False).findings
    assert finding.line == body.__code__.co_firstlineno + 4
    assert "ReduceSum reads bytes 200 to 203 of b, which Exp at" in finding.message


def test_a_run_says_whether_it_stopped_early():
    def body(self, event):
        self.store(self.load())
        event(k.HardEvent.MTE2_V, 0)

    hung = tw.simulate(probe(lambda self: body(self, k.WaitFlag)), X, strict=False)
    faulty = tw.simulate(probe(lambda self: body(self, k.SetFlag)), X, strict=False)
    assert (hung.stopped_early, faulty.stopped_early) == (True, False)


def test_results_findings_and_errors_pickle():
    run = tw.simulate(reference.FastGeluGrad, X, X, auto_sync=False, strict=False)
    copy = pickle.loads(pickle.dumps(run))
    assert (copy.findings, copy.trace(), dict(copy.tiling)) == (
        run.findings,
        run.trace(),
        dict(run.tiling),
    )
    np.testing.assert_array_equal(copy.output, run.output)
    estimate = tw.estimate(tw.lp_norm, X)
    assert pickle.loads(pickle.dumps(estimate)).microseconds == estimate.microseconds
    with pytest.raises(tw.SanitizerError) as raised:
        tw.simulate(reference.FastGeluGrad, X, X, auto_sync=False)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (str(error), error.findings) == (str(raised.value), raised.value.findings)


def test_a_kernel_with_sync_all_is_launched_in_batch_mode():
    meeting = probe(lambda self: (k.SyncAll(), self.store(self.load())), cores=2)
    plain = probe(lambda self: self.store(self.load()), cores=2)
    assert [tw.simulate(op, X).tiling.schedule_mode for op in (meeting, plain)] == [1, 0]


@pytest.mark.parametrize(
    ("goes_on", "expected"), [(False, ["warning"]), (True, ["error", "warning"])]
)
def test_cores_that_store_the_same_bytes_are_harmless_until_one_stores_others(goes_on, expected):
    def body(self):
        a = self.load()
        k.DataCopy(self.y, a, N)
        with k.when((k.GetBlockIdx() == 1) & goes_on):
            k.Muls(self.drained(a), a, 2.0, N)
            k.DataCopy(self.y, self.drained(a), N)

    findings = tw.simulate(probe(body, cores=2), X, strict=False).findings
    assert [(f.kind, f.severity) for f in findings] == [("race", each) for each in expected]
