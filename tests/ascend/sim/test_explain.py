import numpy as np
import pytest

import tilewright as tw
from tests.ascend.sim.probes import N, X, probe
from tilewright import kernel as k
from tilewright import lang
from tilewright.ascend.sim.explain import recording

F = k.float32


def explain(body, index, x=X, cores=1):
    return tw.simulate(probe(body, cores), x, strict=False).explain(index)


def told(steps):
    return [(step.instruction, step.value) for step in steps]


def inputs(steps):
    return {step.place for step in steps if step.instruction == "input"}


def test_casts_are_followed_and_the_first_infinity_is_marked():
    def body(self):
        a, half = self.load(), self.b.Get(k.float16)
        k.Muls(a, a, 2000.0, N)
        k.Cast(half, a, k.RoundMode.CAST_NONE, N)
        k.Cast(a, half, k.RoundMode.CAST_NONE, N)
        k.Sub(a, a, a, N)
        self.store(a)

    steps = explain(body, 39)
    assert told(steps)[:4] == [("input", 40), ("DataCopy", 40), ("Muls", 8e4), ("Cast", np.inf)]
    assert [step.turns for step in steps] == ["", "", "", "infinite", "", "NaN", ""]
    assert (steps[2].file, steps[2].line) == (__file__, body.__code__.co_firstlineno + 2)
    assert [step.sources for step in steps] == [(), *((n,) for n in range(1, 7))]


@pytest.mark.parametrize(("index", "bit", "source"), [(10, 1, "Muls"), (43, 0, "DataCopy")])
def test_select_follows_one_bit_and_the_chosen_side(index, bit, source):
    def body(self):
        a, b, mask = self.load(), self.b.Get(F), self.inQueue.AllocTensor(k.uint8)
        k.Muls(b, a, -1.0, N)
        k.CompareScalar(mask, a, 20.0, k.CMPMODE.LT, N)
        k.Select(b, mask, b, a, k.SELMODE.VSEL_TENSOR_TENSOR_MODE, N)
        self.store(b)
        self.inQueue.FreeTensor(mask)

    steps = explain(body, index)
    assert inputs(steps) == {f"x[{index}]"}
    compare, chosen = (steps[number - 1] for number in steps[-2].sources)
    assert (compare.place, compare.value) == (f"bit {index % 8} of inQueue[0][{index // 8}]", bit)
    assert chosen.instruction == source


@pytest.mark.parametrize("change", [lambda total: total, lambda total: 1.0 / total])
def test_a_reduction_is_summarised_and_reaches_a_scalar(change):
    def body(self):
        a, b, work = self.load(), self.b.Get(F), self.inQueue.AllocTensor(F)
        k.ReduceSum(b, a[8], work, 40)
        k.Muls(a, a, change(b.GetValue(0)), N)
        self.store(a)
        self.inQueue.FreeTensor(work)

    steps = explain(body, 2)
    (total,) = (step for step in steps if step.instruction == "ReduceSum")
    assert (total.value, total.note) == (sum(range(9, 49)), "of a[8] to [47]; one is followed")
    assert inputs(steps) == {"x[2]", "x[47]"}


def test_a_long_accumulation_shows_the_round_that_overflows():
    def body(self):
        a = self.load()
        for _ in k.range(200):
            k.Add(a, a, a, N)
        self.store(a)

    steps = explain(body, 0)
    (first,) = (step for step in steps if step.turns)
    assert steps[first.sources[0] - 1].value == 2.0**127
    assert len(steps) < 10


def test_unwritten_data_is_marked_where_it_is_read():
    def body(self):
        a = self.load()
        k.Duplicate(self.b.Get(F), 1.0, 32)
        k.Add(a, a, self.b.Get(F), N)
        self.store(a)

    assert not any(step.turns for step in explain(body, 31))
    (first,) = (step for step in explain(body, 32) if step.turns)
    assert (first.turns, first.place, first.value) == ("unwritten", "b[32]", None)
    assert told(explain(lambda self: None, 5)) == [("unwritten", None)]


def test_a_chain_crosses_to_a_core_that_was_not_kept(monkeypatch):
    def body(self):
        a = self.load()
        with k.when(k.GetBlockIdx() == 1):
            k.Adds(a, a, 0.5, N)
            k.DataCopy(self.work, self.drained(a), N)
        k.SyncAll()
        k.DataCopy(a, self.work[8], 32)
        self.store(a)

    monkeypatch.setattr(recording, "_BYTES_OF_ALL", 0)
    steps = explain(body, 3, cores=2)
    assert inputs(steps) == {"x[11]"}
    assert [step.core for step in steps] == [1, 1, 1, 1, 0, 0]
    assert steps[-1].value == 12.5


@pytest.mark.parametrize("chip", ["910B2", "950"])
def test_a_generated_kernel_with_two_results(chip):
    op = tw.operator(lambda x: (x + 1, x - lang.max(x, -1, True)))
    x = np.random.default_rng(0).permutation(600).reshape(6, 100).astype(np.float16)
    run = tw.simulate(op, x, chip=chip)
    steps = run.explain((4, 7), output=1)
    assert inputs(steps) == {"x[407]", f"x[{400 + x[4].argmax()}]"}
    assert steps[-1].value == x[4, 7] - x[4].max()
    assert inputs(run.explain(-1)) == {"x[599]"}


def test_a_gather_follows_its_index_and_the_element_there():
    index = np.random.default_rng(0).integers(0, 16, (4, 16))
    run = tw.simulate(tw.operator(lambda x, i: lang.gather(x, 1, i)), X.reshape(4, 16), index)
    assert inputs(run.explain((2, 5))) == {f"x[{32 + index[2, 5]}]", "i[37]"}


def test_an_argmax_leads_to_the_largest_and_its_own_infinities_are_not_marked():
    x = np.random.default_rng(0).permutation(200).reshape(2, 100).astype(np.float32)
    steps = tw.simulate(tw.operator(lambda x: lang.argmax(x, -1)), x).explain(1)
    assert inputs(steps) == {f"x[{100 + x[1].argmax()}]"}
    assert not any(step.turns for step in steps)


def test_a_result_in_place_is_explained_from_the_old_input():
    run = tw.simulate(tw.operator(outputs=("x",))(lambda x: x * 3), X.copy())
    assert [step.value for step in run.explain(1)][:: len(run.explain(1)) - 1] == [2, 6]


def test_bad_questions_are_refused():
    x = X.reshape(8, 8).copy()
    run = tw.simulate(tw.fast_gelu, x)
    for index in 64, (8, 0), (1, 2, 3):
        with pytest.raises(ValueError, match=r"outside the result, whose shape is \(8, 8\)"):
            run.explain(index)
    with pytest.raises(TypeError, match=r"index=1\.5 is not valid"):
        run.explain(1.5)
    with pytest.raises(ValueError, match="the call has 1 results"):
        run.explain(0, output=1)
    x += 1
    with pytest.raises(ValueError, match="before you change"):
        run.explain(0)
