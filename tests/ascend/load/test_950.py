"""The 950's APIs from C++, against NumPy and ml_dtypes; and the rules for them, each in a twin."""

import linecache
from functools import cache
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import tilewright as tw
from tilewright.ascend.isa.instructions import TABLE
from tilewright.ascend.isa.instructions.additions import GRADUAL
from tilewright.ascend.isa.instructions.control import Control
from tilewright.errors import MissingApiError

SOURCE = Path(__file__).parent / "kernels" / "ascend950.cpp"
_random = np.random.default_rng(0)
X, Y = _random.uniform(-4, 4, (2, 256)).astype("f4")
I = _random.integers(-(2**20), 2**20, 256, "i4") | 1  # noqa: E741
x, y = X.astype("f8"), Y.astype("f8")
a, b, m, n, few = x[:64], y[:64], I[:64].astype("i8"), I[64:128].astype("i8"), np.arange(64) < 8
zipped, both, raw = np.stack([a, b], 1).ravel(), np.r_[a, b], I.view("u1")
E4M3, TINY = ml_dtypes.float8_e4m3fn, np.full(64, 1e-39, "f4")


def row(*values):
    """A register that starts with these values."""
    return np.pad(np.hstack(values), (0, 64 - np.hstack(values).size))


FLOATS = {
    "tail": [x[:200] / (1 + abs(x[:200]))],
    "old_names": [np.where(a > 0, b, a), abs(a - y[64:128])],
    "functions": [np.exp(a), np.exp(a / 2), a / 2, -b],
    "merging": [np.where(few, np.maximum(a, b), b), few * np.minimum(a, b), b + a * a, few * a[0]],
    "subnormals": [0 * a, 2 * TINY, 0 * a + 0.5],
    "through_half": [X[:64].astype("f2"), Y[:64].astype("f2") ** 2],
    "rounding": [X[:64].astype(ml_dtypes.bfloat16), np.floor(a), np.ceil(a)],
    "float8": [X[:64].astype(E4M3), X[:64].astype(ml_dtypes.float8_e5m2)],
    "loads": [0 * a + x[5], x[:8].repeat(8), x[:128:2], x[1:128:2]],
    "stores": [zipped, [0, 0, 0, b[0], 0, 0, 0, 0], a[:8], [0] * 8, a[8:16]],
    "unaligned": [[0], x[3:53], x[67:117]],
    "indexed": [x[65:1:-1], np.roll(a, -2)[::-1], [0, 0], a[::-1]],
    "reductions": [
        *(row(a[:8].sum()), row(a.reshape(8, 8).min(1))),
        *(row(a[::2] + a[1::2]), row(a.max(), a.argmax())),
    ],
    "shuffles": [zipped, both[::2], both[1::2]],
    "squeezing": [x[:192][x[:192] > 0]],
    "new_calls": [-a, 1 - a, a / 3, 3 / a],
    "more_calls": [a - 1, np.where(a > 0, a, a * b), abs(a - b), np.exp(a - b)],
    "zipping_calls": [zipped, x[:128:2], x[1:128:2]],
    "ragged_compare": [np.maximum(a, b)[:42]],
    "fused_call": [a * b + x[64:128]],
    "scattering": [np.stack([0 * a, a], 1), [x[3]] * 128],
    "flushing_calls": [0 * a, 0 * a + np.float32(np.exp(-90))],
    "float8_calls": [X[:64].astype(E4M3)],
    "broadcast": [np.broadcast_to(x[:10].reshape(2, 1, 5), (2, 3, 5))],
    "transpose_and_pad": [np.pad(x[:12].reshape(3, 4).T, [(0, 1), (1, 2)], constant_values=7)],
    "edges": [np.pad(x[:5], (2, 3), "edge")],
    "compact": [x[:18].reshape(3, 6)[:, :5], [9]],
    "repeated_chunk": [x[:8], x[:8]],
    "loop_mode": [x[:8], x[16:24], x[64:72], x[80:88]],
}
quotients = np.trunc(m / n)
INTEGERS = {
    "integers": [(m * n).astype("i4"), quotients, m >> 3, m * n >> 32],
    "pairs": [(m << 20).view("i4"), m >> 12],
    "byte_loads": [
        np.r_[raw[:128].repeat(2), raw[:512:2]].view("i4"),
        *(raw[:64], np.tile(I[:8], 8)),
    ],
    "packing": [m.astype("i2"), np.cumsum(m < 0) - (m < 0), np.where(m < 0, m, n)],
    "mask_of_bits": [
        np.packbits(np.unpackbits(raw[8:16], bitorder="little").repeat(4), bitorder="little").view(
            "i4"
        )
    ],
    "integer_calls": [m & 12, m | 12, quotients, m & n],
    "shifts": [m << 3, m >> 3, 0 * m, 0 * m + 3],
    "sorting": [
        *(np.sort(m & 14), np.argsort(m & 14, kind="stable")),
        *(np.sort(m & 14)[::-1], n[np.argsort(-(m & 14), kind="stable")]),
    ],
    "products": [(m * n).astype("i4"), m * n >> 32],
}
TWINS = {
    "store_overruns": ("overrun", "StoreAlign writes bytes 416 to 479 of fresh, which has 448"),
    "loop_overruns": ("overrun", "StoreAlign writes bytes 0 to 1279 of x, which has 1024"),
    "load_overruns": ("unwritten-output", "reads bytes 1024 to 1055 of x (which has 1024)"),
    "misaligned_load": ("misaligned", "LoadAlign starts at byte 28"),
    "misaligned_store": ("misaligned", "StoreAlign starts at byte 20"),
    "unset_register": ("unwritten-output", "Add reads bytes 0 to 255 of a register"),
    "unmasked_tail": ("unwritten-output", "Reduce reads bytes 40 to 255 of a register, which Load"),
    "spent_counter": ("unwritten-output", "UpdateMask is given a counter that is 0 already"),
    "wide_mask": ("unwritten-output", "a mask for lanes of 4 bytes, which is too wide"),
    "load_overtakes_store": ("race", "LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>"),
    "two_stores": ("race", "LocalMemBar<MemType::VEC_STORE, MemType::VEC_STORE>"),
    "store_overtakes_load": ("race", "LocalMemBar<MemType::VEC_LOAD, MemType::VEC_STORE>"),
    "no_post": ("dropped-bytes", "the last 20 bytes of StoreUnAlign stay in its UnalignReg"),
    "no_pre": ("misaligned", "call LoadUnAlignPre"),
    "wiped_totals": ("mask-misuse", "Add under a tail mask clears the other lanes"),
    "odd_lanes_masked": ("mask-misuse", "Cast gives only zeros"),
    "float8_overflows": ("wrapped", "too large for 8 bits"),
    "unordered_copy": ("race", "(V) reads bytes"),
    "tail_beside_a_load": ("race", "LoadAlign (V) reads bytes 8352 to 8447 of UB"),
    "loops_left_on": ("mode-left-on", "call ResetLoopModePara"),
    "empty_call": ("bad-argument", "Abs has a count of 0"),
    "no_scope": ("bad-argument", "Duplicate is made outside a vector function"),
}


@cache
def kernel():
    return tw.load(SOURCE)


@cache
def simulated(case, broken=False, **options):
    name, inputs = np.frombuffer(f"{case}\0".encode(), "u1"), np.r_[X, Y, I.view("f4")]
    arguments = name, int(broken), inputs, np.empty_like(X)
    return tw.simulate(kernel(), *arguments, blocks=1, outputs=[3], strict=False, **options)


def findings(run):
    return [finding for finding in run.findings if finding.kind != "unread-load"]


@pytest.mark.parametrize("case", FLOATS | INTEGERS)
def test_an_api_gives_the_right_values_and_no_finding(case):
    run = simulated(case)
    assert (run.chip.name, findings(run)) == ("950", [])
    parts = [np.ravel(part).astype("f8") for part in (FLOATS | INTEGERS)[case]]
    expected = np.concatenate([*parts, np.zeros(256)])[:256]
    if case in INTEGERS:
        np.testing.assert_array_equal(run.output.view("i4"), expected)
    else:
        np.testing.assert_allclose(
            run.output, expected, 2e-6, 1e-6 * (case in ("functions", "reductions"))
        )


@pytest.mark.parametrize("case", TWINS)
def test_one_change_breaks_a_clean_kernel(case):
    assert findings(simulated(case)) == []
    kind, words = TWINS[case]
    found = findings(simulated(case, broken=True))
    assert {finding.kind for finding in found} == {kind}
    assert words in found[0].message
    assert linecache.getline(found[0].file, found[0].line).endswith("// here\n")


def test_reading_the_squeezed_count_waits_for_the_vector_pipe():
    assert findings(simulated("count_not_read", auto_sync=False)) == []
    (race,) = findings(simulated("count_not_read", broken=True, auto_sync=False))
    assert race.kind == "race"
    assert "SetValue (S) writes bytes 252 to 255" in race.message


def test_every_instruction_of_its_own_has_a_value_test():
    runs = map(simulated, FLOATS | INTEGERS)
    tested = {span.name for run in runs for span in run.launches[0].spans()}
    own = {row for row in TABLE.values() if [*row.dtypes] == ["950"] and type(row) is not Control}
    assert {row.name for row in own - set(GRADUAL.values())} <= tested


def test_tensors_may_have_8_bit_floats(tmp_path):
    (tmp_path / "copy.cpp").write_text(
        """using namespace AscendC;
        __global__ void widen(GM_ADDR from, GM_ADDR to) {
            GlobalTensor<fp8_e4m3fn_t> x; GlobalTensor<float> y;
            x.SetGlobalBuffer((fp8_e4m3fn_t*)from), y.SetGlobalBuffer((float*)to);
            LocalTensor<fp8_e4m3fn_t> a(TPosition::VECCALC, 0, 64);
            LocalTensor<float> b(TPosition::VECCALC, 64, 64);
            DataCopy(a, x, NdDmaParams<fp8_e4m3fn_t, 1>{{{1}, {1}, {64}}, 0});
            PipeBarrier<PIPE_ALL>(), Cast(b, a, RoundMode::CAST_NONE, 64);
            PipeBarrier<PIPE_ALL>(), DataCopy(y, b, 64);
        }"""
    )
    small = X[:64].astype(E4M3)
    found = tw.load(tmp_path / "copy.cpp")(small, np.empty(64, "f4"), blocks=1, outputs=[1])
    np.testing.assert_array_equal(found, small.astype("f4"))


@pytest.mark.slow
def test_a_template_may_cast_by_a_trait_of_its_own(tmp_path):
    (tmp_path / "trait.cpp").write_text(
        """using namespace AscendC::Reg;
        template <int> __simd_vf__ void Floor(float* x) {
            static constexpr CastTrait kFloor{{}, {}, {}, AscendC::RoundMode::CAST_FLOOR};
            RegTensor<float> a; RegTensor<int> b; MaskReg all = CreateMask<float>();
            Duplicate(a, -1.5f), Cast<int, float, kFloor>(b, a, all), StoreAlign((int*)x, b, all);
        }
        __global__ void round_down(int* y) {
            AscendC::LocalTensor<float> ub(AscendC::TPosition::VECCALC, 0, 64);
            asc_vf_call<Floor<0>>((float*)ub.GetPhyAddr()), AscendC::PipeBarrier<PIPE_ALL>();
            *y = *(int*)ub.GetPhyAddr();
        }"""
    )
    assert tw.load(tmp_path / "trait.cpp")(np.zeros(1, "i4"), blocks=1).tolist() == [-2]


def test_code_that_needs_atvoss_is_told_how_to_bring_it(tmp_path):
    source = tmp_path / "graph.cpp"
    source.write_text('#include "atvoss/util/dag.h"\n__global__ void graph() { DAGSch<int> g; }')
    with pytest.raises(MissingApiError, match=r"graph.cpp:1: atvoss/util/dag.h .* flags=\['-I"):
        tw.load(source)
