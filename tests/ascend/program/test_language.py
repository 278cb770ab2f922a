import numpy as np
import pytest

import tilewright as tw
from tests.ascend.sim.probes import N, X, output, probe
from tests.support import bfloat16
from tilewright import kernel as k
from tilewright import reference
from tilewright.ascend.isa.chips import find_chip
from tilewright.ascend.program.definition import build
from tilewright.errors import ArgumentValueError, KernelError, TilingError

F = k.float32


def scalars(compute):
    """The numbers that `compute(zero)` gives in a kernel, where zero is not a constant."""
    results = []

    def body(self):
        a = self.load()
        results[:] = compute(k.GetBlockIdx())
        for index, value in enumerate(results):
            a.SetValue(index, value)
        self.store(a)

    return output(body)[: len(results)].tolist()


def test_integers_divide_as_in_c():
    found = scalars(lambda z: [(z - 7) // 2, (z - 7) % 2, (z + 7) / 2, k.align_up(z + 7, 4)])
    assert found == [-3, -1, 3.5, 8]


def test_floats_are_float32_and_conditions_short_circuit():
    found = scalars(lambda z: [(z + 1e8) + 1 - 1e8, k.choose((z != 0) & (1 // z > 0), 1, 2)])
    assert found == [0, 2]


def test_loops_branches_and_arrays():
    def collatz(zero):
        value, steps, counts = k.var("value", zero + 6), k.var("steps", 0), k.array("counts", 3)
        with k.loop_while(value != 1):
            value.set(k.choose(value % 2 == 0, value // 2, 3 * value + 1))
            steps.set(steps + 1)
        for i in k.range(2, steps):
            with k.when(i < 3):
                counts[0] = counts[0] + 1
            with k.else_when(i < 5):
                counts[1] = counts[1] + 1
            with k.otherwise():
                counts[2] = counts[2] + 1
        return [steps, *counts]

    assert scalars(collatz) == [8, 1, 2, 3]


def test_a_program_keeps_its_stages_and_serves_every_shape():
    program = build(reference.FastGeluGrad, F, find_chip("910B2"))
    assert list(program.stages) == ["Init", "Process", "CopyIn", "Compute", "CopyOut"]
    assert [p.name for p in program.stages["CopyIn"].parameters] == ["progress", "count"]
    assert build(reference.FastGeluGrad, F, find_chip("Ascend910b2")) is program


def escape(self):
    for i in k.range(3):
        inner = k.let("inner", i + 1)
    self.kept = inner


def leave(self):
    for _ in k.range(3):
        break


def halves(self):
    return self.a.Get(k.float16), self.b.Get(k.bfloat16)


MISTAKES = [
    (lambda s: k.Add(*[s.a.Get(k.bfloat16)] * 3, N), "chip 910B2 has no Add for bfloat16"),
    (lambda s: k.Exp(*[s.a.Get(k.int32)] * 2, N), "Cast to float16 or float32 first"),
    (lambda s: k.Abs(s.a.Get(F), s.b.Get(k.float16), N), "tensors of float16 and float32"),
    (lambda s: k.Cast(*halves(s), k.RoundMode.CAST_RINT, N), "no Cast from bfloat16 to float16"),
    (lambda s: k.Cast(halves(s)[1], s.a.Get(F), k.RoundMode.CAST_NONE, N), "with CAST_NONE"),
    (lambda s: k.Abs(s.a.Get(F), s.x, N), "src of Abs is a float32 GlobalTensor"),
    (lambda s: k.Abs(s.a.Get(F), N), r"given 2 arguments(.|\n)*Abs\(dst, src, count\)"),
    (lambda s: k.Duplicate(s.a.Get(F), 0, k.GetBlockNum() / 2), "where an integer is needed"),
    (lambda s: k.DataCopy(s.y, s.x, N), "cannot copy from GM to GM"),
    (lambda s: k.PipeBarrier(k.Pipe.S), "takes no barrier"),
    (lambda s: 1 if k.GetBlockIdx() else 2, r"with k.when\(condition\)"),
    (lambda s: range(k.GetBlockNum()), "loop with k.range"),
    (lambda s: s.tiling.missing, "has no field 'missing'"),
    (lambda s: s.missing, "has no member 'missing'"),
    (lambda s: setattr(s.tiling, "late", 1), "tiling data is used in the kernel"),
    (lambda s: k.otherwise().__enter__(), "follows no k.when"),
    (escape, "inner is used outside the block"),
]


@pytest.mark.parametrize(("body", "message"), MISTAKES)
def test_a_mistake_is_reported_at_its_line(body, message):
    with pytest.raises(KernelError, match=message) as raised:
        tw.simulate(probe(body), X)
    first = body.__code__.co_firstlineno
    assert (raised.value.file, raised.value.line) == (__file__, first + 3 * (body is escape))


def test_break_is_refused():
    with pytest.raises(KernelError, match="left with break"):
        tw.simulate(probe(leave), X)


@pytest.mark.parametrize(
    "body",
    [
        lambda s: k.SyncAll(),
        lambda s: k.SetAtomicMax(F),
        lambda s: k.Power(*[s.a.Get(F)] * 2, 2.0, N),
        lambda s: k.DataCopy(s.a.Get(F), s.b.Get(F), N),
    ],
)
def test_the_310b_has_fewer_instructions(body):
    with pytest.raises(KernelError, match="chip 310B has no"):
        tw.simulate(probe(body), X, chip="310B")


def test_a_chip_without_bfloat16_refuses_it():
    with pytest.raises(tw.Error, match="no kernel for bfloat16"):
        tw.simulate(tw.fast_gelu, X.astype(bfloat16), chip=k.Chip("old", 8, 65536, bfloat16=False))


def test_an_incomplete_class_is_refused():
    class Empty(k.Kernel):
        inputs, outputs = ["x"], ["y"]

    with pytest.raises(KernelError, match="Empty has no Tiling"):
        tw.simulate(Empty, X)
    with pytest.raises(KernelError, match="outside a kernel"):
        k.let("n", k.GetBlockIdx())


def test_host_code_that_fails_is_a_tiling_error():
    with pytest.raises(TilingError, match="asks for 0 cores"):
        tw.simulate(probe(lambda self: None, cores=0), X)

    class Divides(probe(lambda self: None)):
        def Tiling(self, host):
            host.launch(1 // (host.shape("x").size - N))

    with pytest.raises(TilingError, match=r"host code of Divides .* fails.*zero"):
        tw.simulate(Divides, X)


def test_infer_shape_sets_an_outputs_shape():
    class Square(probe(lambda self: self.store(self.load()))):
        def InferShape(self, host):
            host.set_shape("y", 2, k.array("dims", 2, host.shape("x").size // 8))

    np.testing.assert_array_equal(tw.simulate(Square, X).output, X.reshape(8, 8))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: find_chip("910C"), "use one of 910B1, 910B2, 910B3, 910B4, 910_93, 310B"),
        (lambda: k.Chip("mine", 0, 65536), "vector_cores=0"),
        (lambda: k.Chip("mine", 4, 1000), "multiple of 32"),
        (lambda: k.Chip("mine", 4, 1024, "960"), "architecture='960'"),
        (lambda: k.Timing(memory_gb_per_s=0), "memory_gb_per_s=0"),
    ],
)
def test_bad_chips(make, message):
    with pytest.raises(ArgumentValueError, match=message):
        make()
