import re

import numpy as np
import pytest

import tilewright as tw
from tests.ascend.sim.probes import N, X, output, probe
from tests.ascend.sim.twins import memory, ordering  # noqa: F401 - they register their twins
from tests.ascend.sim.twins.registry import TWINS
from tilewright import kernel as k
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
    assert {twin.values[1] for twin in TWINS} >= set(KINDS) - {
        "crash",
        "timeout",
        "unchecked",
        "wrapped",
        "narrowing",
    }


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
    assert tw.simulate(tw.fast_gelu, X).findings == []
    findings = tw.simulate(tw.fast_gelu, X, auto_sync=False, strict=False).findings
    assert {finding.kind for finding in findings} == {"race"}
