"""Cross-compile for each vector width, and read the assembly."""

import re

import numpy as np
import pytest

import tilewright as tw
from tests.support import NARROW
from tilewright import lang
from tilewright.cpu import compiled, jit, launches, machine
from tilewright.cpu.runtime import source as runtime_source
from tilewright.ir.dtypes import TensorType
from tilewright.schedule.layout import View
from tilewright.schedule.specialise import specialise

X86, ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
AVX2 = "+avx,+avx2,+fma,+f16c"
AVX512 = f"{AVX2},+avx512f,+avx512bw,+avx512dq,+avx512vl"
TARGETS = {  # and a full-width fused multiply-add there
    "avx2": (machine.Machine(X86, "haswell", AVX2), r"vfmadd\d+ps\s.*%ymm"),
    "avx512": (machine.Machine(X86, "skylake-avx512", AVX512), r"vfmadd\d+ps\s.*%zmm"),
    "neon": (machine.Machine(ARM, "neoverse-n1", "+neon"), r"fmla\s+v\d+\.4s"),
}


@pytest.fixture(autouse=True)
def _nothing_is_loaded(monkeypatch):
    monkeypatch.setattr(compiled, "address", lambda *_: 0)


def assembly_for(request):
    (launch,) = launches.plan_work.__wrapped__(request).launches
    return jit.assembly(compiled.source(launch.kernel, request.machine, "k"), request.machine)


@tw.operator
def everything(x, *, p=2.5):
    smooth = lang.exp(x) + lang.log(x) + lang.tanh(x) + x**p + lang.erf(x) + lang.log1p(x)
    return smooth + lang.expm1(x) + lang.rint(x) + lang.round_away(x) + lang.round_odd(x)


@pytest.mark.parametrize("dtype", [np.dtype(each) for each in NARROW], ids=str)
@pytest.mark.parametrize("op", [everything, tw.lp_norm_v3], ids=lambda op: op.__name__)
@pytest.mark.parametrize("target", TARGETS)
def test_vector_instructions_and_no_calls(target, op, dtype):
    roots, _ = specialise(
        op._graph, op._graph.bind({"p": 2.5}), [TensorType(dtype, 2)] * len(op._graph.inputs)
    )
    other, multiply_add = TARGETS[target]
    inputs = (View.of(np.empty((64, 300), dtype)),)
    request = launches.WorkRequest(roots, inputs, (), False, other)
    text = assembly_for(request)
    assert len(re.findall(multiply_add, text)) > 20
    assert not re.search(r"^\s+(callq?|bl|blr)\s", text, re.MULTILINE)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32"])
@pytest.mark.parametrize("target", TARGETS)
def test_integers_are_vector_code_too(target, dtype):
    op = tw.operator(lambda a, b: (a // b + lang.gcd(a, b) * (a << b), lang.cast(a / b, dtype)))
    roots, _ = specialise(op._graph, {}, [TensorType(np.dtype(dtype), 1)] * 2)
    request = launches.WorkRequest(
        roots, (View.of(np.empty(300, dtype)),) * 2, (), False, TARGETS[target][0]
    )
    text = assembly_for(request)
    assert re.search(r"vdivp[sd]\s.*%[yz]mm|fdiv\s+v\d+", text)
    assert not re.search(r"^\s+(callq?|bl|blr|i?div[bwlq]|[su]div)\s", text, re.MULTILINE)


def test_the_runtime_compiles_for_arm():
    arm = TARGETS["neon"][0]
    assert "isb" in jit.assembly(runtime_source.write(arm, "runtime"), arm)


def rounded_exp(x):
    return lang.cast(lang.exp(x), "float16")


@pytest.mark.parametrize(
    ("formula", "is_short"),
    [
        pytest.param(lambda x, y: rounded_exp(x * y), True, id="alone"),
        pytest.param(lambda x, y: (rounded_exp(x), rounded_exp(x) - y), False, id="recomputed"),
        pytest.param(
            lambda x, y: lang.unfold(lang.pad(rounded_exp(x), (1, 1)), 1, 3, 1) - 1,
            False,
            id="stored",
        ),
    ],
)
def test_no_other_stage_meets_a_short_exponential(formula, is_short):
    views = tuple(View.of(np.empty(shape, np.float16)) for shape in [(1, 40), (3, 40)])
    types = [TensorType(view.dtype, len(view.shape)) for view in views]
    roots, _ = specialise(tw.operator(formula)._graph, {}, types, [view.shape for view in views])
    other, _ = TARGETS["avx512"]
    work = launches.plan_work.__wrapped__(launches.WorkRequest(roots, views, (), False, other))
    texts = [compiled.source(launch.kernel, other, "k") for launch in work.launches]
    assert any("mask.reduce.ps" in text for text in texts) == is_short
