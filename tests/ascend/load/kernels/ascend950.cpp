// A case for each of the 950's APIs, and for each rule about them. test_950.py has what they give.
#include <cstring>

#include "kernel_operator.h"

using namespace AscendC;
using namespace AscendC::Reg;

#define CASE(name) if (!std::strcmp(chosen, #name))
#define VF_CASE(name) CASE(name) __VEC_SCOPE__
#define AS(T, reg) (RegTensor<T>&)reg

constexpr int kBytes = 1024;
constexpr auto kUpdate = PostLiteral::POST_MODE_UPDATE;
constexpr CastTrait Trait(RoundMode mode, RegLayout layout = RegLayout::ZERO, SatMode sat = SatMode::NO_SAT) {
    return {layout, sat, MaskMergeMode::ZEROING, mode};
}
constexpr CastTrait kEven = Trait(RoundMode::CAST_RINT), kOdd = Trait(RoundMode::CAST_RINT, RegLayout::ONE),
                    kFloor = Trait(RoundMode::CAST_FLOOR),
                    kSaturating = Trait(RoundMode::CAST_RINT, RegLayout::ZERO, SatMode::SAT);
constexpr DivSpecificMode kExactDiv{MaskMergeMode::ZEROING, true, DivAlgo::PRECISION_0ULP_FTZ_FALSE};
constexpr ExpConfig kExactExp{ExpAlgo::PRECISION_1ULP_FTZ_FALSE};
constexpr NdDmaConfig kEdges{true};

// It has no __simd_vf__, as in older code: asc_vf_call alone makes it a vector function.
template <class T> void Softsign(__ubuf__ T* y, __ubuf__ T* x, uint32_t count) {
    RegTensor<T> v, w;
    for (uint16_t i = 0; i < 4; ++i) {
        MaskReg tail = UpdateMask<T>(count);
        AddrReg offset = CreateAddrReg<T>(i, GetVecLen() / sizeof(T));
        LoadAlign(v, x, offset);
        Abs(w, v, tail), Adds(w, w, 1, tail), Div(w, v, w, tail);
        StoreAlign(y, w, offset, tail);
    }
}

// x and y hold floats, and i holds int32. Each case fills a part of z, which starts as zeros.
void Values(const char* chosen, float* x, float* y, int32_t* i, float* z) {
    RegTensor<float> a, b, c, d;
    RegTensor<int32_t> m, n, o;
    RegTensor<half> h;
    MaskReg all = CreateMask<uint8_t>(), few = CreateMask<float, MaskPattern::VL8>(), p, q;
    UnalignReg u;
    const auto start = [&] { LoadAlign(a, x), LoadAlign(b, y), LoadAlign(m, i), LoadAlign(n, i + 64); };
    const auto put = [&](auto&... results) { (StoreAlign<float, kUpdate>(z, AS(float, results), 64, all), ...); };

    CASE(tail) asc_vf_call<Softsign<float>>(z, x, 200);
    VF_CASE(old_names) {
        MicroAPI::DataCopy(a, x), MicroAPI::DataCopy<float, kUpdate>(b, y, 64);
        CompareScalar<float, CMPMODE::GT>(p, a, 0.0f, all), MaskNot(q, p, all), Select(c, a, b, q);
        MicroAPI::DataCopy(b, y), FusedAbsSub(d, a, b, all), put(c, d);
    }
    VF_CASE(functions) { start(), Exp(c, a, all), Sqrt(d, c, all), Log(a, d, all), Neg(b, b, all), put(c, d, a, b); }
    VF_CASE(merging) {
        start(), Move(c, b), Max<float, MaskMergeMode::MERGING>(c, a, b, few), Min(d, a, b, few);
        MulAddDst(b, a, a, all), Duplicate(a, a, few), put(c, d, b, a);
    }
    VF_CASE(subnormals) {
        Duplicate(a, 1e-39f), Duplicate(b, 0.5f), Div(c, a, b, all), Div<float, &kExactDiv>(d, a, b, all);
        Div(a, c, c, all), Compare<float, CMPMODE::NE>(p, a, a, all), Select(b, b, c, p), put(c, d, b);
    }
    VF_CASE(integers) {
        start(), Mul(o, m, n, all), put(o), Div(o, m, n, all), put(o), ShiftRights(o, m, int16_t(3), all), put(o);
        Mull(m, o, m, n, all), put(o);
    }
    VF_CASE(pairs) {
        RegTensor<int64_t, RegTraitNumTwo> wide;
        start(), Cast<int64_t, int32_t, kEven>(wide, m, all), Muls(wide, wide, 1 << 20, all);
        StoreAlign((int64_t*)z, wide, all), z += 128, put(wide.reg[1]);
    }
    VF_CASE(through_half) {
        start(), Cast<half, float, kEven>(h, a, all), StoreAlign<half, StoreDist::DIST_PACK_B32>((half*)z, h, all);
        LoadAlign<half, LoadDist::DIST_UNPACK_B16>(h, (half*)z), Cast<float, half, kEven>(c, h, all), put(c);
        Cast<half, float, kOdd>(h, b, all), Mul(h, h, h, all), Cast<float, half, kOdd>(c, h, all), put(c);
    }
    VF_CASE(rounding) {
        RegTensor<bfloat16_t> brain;
        start(), Cast<bfloat16_t, float, kEven>(brain, a, all), Cast<float, bfloat16_t, kEven>(c, brain, all);
        Cast<int32_t, float, kFloor>(o, a, all), Cast<float, int32_t, kEven>(d, o, all);
        Truncate<float, RoundMode::CAST_CEIL>(b, a, all), put(c, d, b);
    }
    VF_CASE(float8) {
        RegTensor<fp8_e4m3fn_t> small;
        RegTensor<fp8_e5m2_t> smaller;
        start(), Cast<fp8_e4m3fn_t, float, kEven>(small, a, all), Cast<float, fp8_e4m3fn_t, kEven>(c, small, all);
        Cast<fp8_e5m2_t, float, kEven>(smaller, a, all), Cast<float, fp8_e5m2_t, kEven>(d, smaller, all), put(c, d);
    }
    VF_CASE(loads) {
        LoadAlign<float, LoadDist::DIST_BRC_B32>(a, x + 5), LoadAlign<float, LoadDist::DIST_E2B_B32>(b, x);
        LoadAlign<float, LoadDist::DIST_DINTLV_B32>(c, d, x), put(a, b, c, d);
    }
    VF_CASE(byte_loads) {
        RegTensor<uint8_t> e, f, g, k;
        uint8_t* bytes = (uint8_t*)i;
        LoadAlign<uint8_t, LoadDist::DIST_US_B8>(e, bytes), LoadAlign<uint8_t, LoadDist::DIST_DS_B8>(f, bytes);
        LoadAlign<uint8_t, LoadDist::DIST_UNPACK4_B8>(g, bytes), LoadAlign<uint8_t, LoadDist::DIST_BLK>(k, bytes);
        put(e, f, g, k);
    }
    VF_CASE(stores) {
        start(), StoreAlign<float, StoreDist::DIST_INTLV_B32>(z, a, b, few);
        StoreAlign<float, StoreDist::DIST_FIRST_ELEMENT_B32>(z + 131, b, all);
        StoreAlign<float, DataCopyMode::DATA_BLOCK_COPY>(z + 136, a, 2, CreateMask<float, MaskPattern::VL16>());
    }
    VF_CASE(unaligned) {
        UnalignReg out;
        x += 3, z += 1, LoadUnAlignPre(u, x);
        for (uint16_t k = 0; k < 2; ++k) LoadUnAlign(a, u, x, 64), StoreUnAlign(z, a, out, 50);
        StoreUnAlignPost(z, out, 0);
    }
    VF_CASE(indexed) {
        start(), Arange<int32_t, IndexOrder::DECREASE_ORDER>(o, 2), Gather(c, x, AS(uint32_t, o), all);
        Gather(d, a, AS(uint32_t, o)), put(c, d), Scatter(z, a, AS(uint32_t, o), all);
    }
    VF_CASE(reductions) {
        start(), Reduce<ReduceType::SUM>(c, a, few), ReduceDataBlock<ReduceType::MIN>(d, a, all), put(c, d);
        PairReduceElem(c, a, all), ReduceMax(d, a, all), Cast<float, int32_t, kEven>(b, AS(int32_t, d), all);
        Select(d, d, b, CreateMask<float, MaskPattern::VL1>()), put(c, d);
    }
    VF_CASE(shuffles) { start(), Interleave(c, d, a, b), put(c, d), DeInterleave(c, d, a, b), put(c, d); }
    VF_CASE(packing) {
        RegTensor<uint16_t> narrow;
        start(), Pack<uint16_t, int32_t, HighLowPart::HIGHEST>(narrow, m);
        UnPack<int32_t, int16_t, HighLowPart::HIGHEST>(o, AS(int16_t, narrow)), put(o);
        Compares<int32_t, CMPMODE::LT>(p, m, 0, all), Unsqueeze(o, p), put(o);
        StoreAlign((int32_t*)z, p), LoadAlign(p, (int32_t*)z), Select(o, m, n, p);
        LocalMemBar<MemType::VEC_ALL, MemType::VEC_ALL>(), put(o);
    }
    VF_CASE(mask_of_bits) { start(), MaskGenWithRegTensor<int32_t, 1>(p, m), StoreAlign((int32_t*)z, p); }
    VF_CASE(squeezing) {
        ClearSpr<SpecialPurposeReg::AR>();
        for (uint16_t k = 0; k < 3; ++k) {
            LoadAlign(a, x + 64 * k), Compares<float, CMPMODE::GT>(p, a, 0, all);
            Squeeze<float, GatherMaskMode::STORE_REG>(c, a, p), StoreUnAlign(z, c, u);
        }
        StoreUnAlignPost(z, u);
    }
}

// The same for the calls that work on tensors.
void Calls(const char* chosen, GlobalTensor<float> gm, LocalTensor<float> x, LocalTensor<float> y,
           LocalTensor<int32_t> i, LocalTensor<float> z) {
    const LocalTensor<int32_t> n = z.ReinterpretCast<int32_t>();
    CASE(new_calls) Neg(z, x, 64), Subs(z[64], 1.0f, x, 64), Divs(z[128], x, 3.0f, 64), Divs(z[192], 3.0f, x, 64);
    CASE(more_calls) Subs(z, x, 1.0f, 64), Prelu(z[64], x, y, 64), AbsSub(z[128], x, y, 64), ExpSub(z[192], x, y, 64);
    CASE(integer_calls) Ands(n, i, 12, 64), Ors(n[64], i, 12, 64), Div(n[128], i, i[64], 64), And(n[192], i, i[64], 64);
    CASE(shifts) Duplicate(n[192], 3, 64), ShiftLeft(n, i, n[192], 64), ShiftRight(n[64], i, n[192], 64);
    CASE(products) Mull(n, n[64], i, i[64], 64);
    CASE(zipping_calls) Interleave(z, z[64], x, y, 64), DeInterleave(z[128], z[192], x, 128);
    CASE(ragged_compare) {
        const auto bits = i.ReinterpretCast<uint8_t>();
        Compare(bits, x, y, CMPMODE::GT, 42), Select(z, bits, x, y, SELMODE::VSEL_TENSOR_TENSOR_MODE, 42);
    }
    CASE(fused_call) Fma(z, x, y, x[64], 64);
    CASE(sorting) {
        static constexpr SortConfig kDown{SortType::RADIX_SORT, true};
        Ands(i, i, 14, 64), Sort<int32_t>(n, n[64].ReinterpretCast<uint32_t>(), i, 64);
        Sort<int32_t, int32_t, false, kDown>(n[128], n[192], i, i[64], 64);
    }
    CASE(scattering) {
        CreateVecIndex(n[192], 0, 64), Muls(n[192], n[192], 8, 64);
        Scatter(z, x, n[192].ReinterpretCast<uint32_t>(), 4, 64), Duplicate(z[128], x[3], 128);
    }
    CASE(flushing_calls) Duplicate(y, -90.0f, 64), Exp(z, y, 64), Exp<float, kExactExp>(z[64], y, 64);
    CASE(float8_calls) {
        const auto small = y.ReinterpretCast<fp8_e4m3fn_t>();
        Cast(small, x, RoundMode::CAST_RINT, 64), Cast(z, small, RoundMode::CAST_NONE, 64);
    }
    CASE(broadcast) DataCopy(z, gm, NdDmaParams<float, 3>{{{1, 0, 5}, {1, 5, 15}, {5, 3, 2}}, 0});
    CASE(transpose_and_pad) DataCopy(z, gm, MultiCopyParams<float, 2>{{{4, 1}, {1, 6}, {3, 4}, {1, 0}, {2, 1}}, 7});
    CASE(edges) DataCopy<float, 1, kEdges>(z, gm, {{{1}, {1}, {5}, {2}, {3}}, 0});
    CASE(compact) DataCopyPad<float, PaddingMode::Compact>(z, gm, {3, 20, 4, 0, 0}, {true, 0, 0, 9});
    CASE(repeated_chunk) DataCopyPad(z, gm, {2, 32, -32, 0, 0}, {});
    CASE(loop_mode) {
        SetLoopModePara({2, 2, 64, 32, 256, 64}, DataCopyMVType::OUT_TO_UB), DataCopy(z, gm, 8);
        ResetLoopModePara(DataCopyMVType::OUT_TO_UB);
    }
}

// Each is clean, unless it is `broken`. The line that its finding names ends in a comment.
void Twins(const char* chosen, bool broken, GlobalTensor<float> gm, LocalTensor<float> out,
           float* x, float* fresh, float* z) {
    RegTensor<float> a, b, c;
    MaskReg all = CreateMask<float>(), tail;
    UnalignReg u;
    uint32_t count = 100;

    VF_CASE(store_overruns) {
        LoadAlign(a, x), StoreAlign(fresh + 96 + 8 * broken, a, CreateMask<float, MaskPattern::VL16>());  // here
    }
    VF_CASE(loop_overruns) for (uint16_t k = 0; k < 4 + broken; ++k) {
        Duplicate(a, 1), StoreAlign(x + 64 * k, a, all);  // here
    }
    VF_CASE(load_overruns) {
        LoadAlign(a, x + 248);  // here
        StoreAlign(z, a, broken ? all : CreateMask<float, MaskPattern::VL8>());
    }
    VF_CASE(misaligned_load) LoadAlign(a, x + 8 - broken), StoreAlign(z, a, all);  // here
    VF_CASE(misaligned_store) {
        LoadAlign(a, x), StoreAlign<float, StoreDist::DIST_PACK_B32>(z + (broken ? 5 : 32), a, all);  // here
    }
    VF_CASE(unset_register) {
        if (!broken) Duplicate(b, 0);
        LoadAlign(a, x), Add(b, b, a, all);  // here
        StoreAlign(z, b, all);
    }
    VF_CASE(unmasked_tail) {
        LoadAlign(a, x), tail = UpdateMask<float>(count = 10), StoreAlign(fresh, a, tail), LoadAlign(a, fresh);
        Reduce<ReduceType::SUM>(b, a, broken ? all : tail);  // here
        StoreAlign(z, b, all);
    }
    VF_CASE(spent_counter) {
        for (uint16_t row = 0; row < 2; ++row) {
            if (!broken || row == 0) count = 40;
            tail = UpdateMask<float>(count);  // here
            LoadAlign(a, x), StoreAlign(fresh + 40 * row, a, tail);
        }
    }
    VF_CASE(wide_mask) {
        count = 128, tail = broken ? UpdateMask<float>(count) : UpdateMask<half>(count);  // here
        LoadAlign(a, x), StoreAlign((half*)fresh, AS(half, a), tail);
    }
    if (!std::strcmp(chosen, "spent_counter") || !std::strcmp(chosen, "wide_mask")) Copy(out, tilewright::LocalAt(fresh), 64);
    VF_CASE(load_overtakes_store) {
        LoadAlign(a, x), StoreAlign(fresh, a, all);
        if (!broken) LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>();
        LoadAlign(b, fresh);  // here
        StoreAlign(z, b, all);
    }
    VF_CASE(two_stores) {
        Duplicate(a, 1), LoadAlign(b, x), StoreAlign(z, a, all);
        if (!broken) LocalMemBar<MemType::VEC_STORE, MemType::VEC_STORE>();
        StoreAlign(z, b, all);  // here
    }
    VF_CASE(store_overtakes_load) {
        Duplicate(b, 1), LoadAlign(a, x), StoreAlign(z, a, all);
        if (!broken) LocalMemBar<MemType::VEC_LOAD, MemType::VEC_STORE>();
        StoreAlign(x, b, all);  // here
    }
    VF_CASE(no_post) {
        LoadAlign(a, x), StoreUnAlign(z, a, u, 13);  // here
        if (!broken) StoreUnAlignPost(z, u, 0);
    }
    VF_CASE(no_pre) {
        if (!broken) LoadUnAlignPre(u, x + 1);
        LoadUnAlign(a, u, x + 1), StoreAlign(z, a, all);  // here
    }
    VF_CASE(wiped_totals) {
        Duplicate(b, 0);
        for (uint16_t k = 0; k < 2; ++k) {
            tail = UpdateMask<float>(count), LoadAlign(a, x + 64 * k);
            if (broken) Add(b, b, a, tail);  // here
            else Add<float, MaskMergeMode::MERGING>(b, b, a, tail);
        }
        Reduce<ReduceType::SUM>(c, b, all), StoreAlign(z, c, all);
    }
    VF_CASE(odd_lanes_masked) {
        LoadAlign(a, x), tail = broken ? UpdateMask<float>(count) : UpdateMask<half>(count);
        Cast<float, half, kOdd>(b, AS(half, a), tail), StoreAlign(z, b, all);  // here
    }
    CASE(float8_overflows) if (!broken) SetCtrlSpr<60, 60>(0);
    VF_CASE(float8_overflows) {
        Duplicate(a, 500), Cast<fp8_e4m3fn_t, float, kSaturating>(AS(fp8_e4m3fn_t, b), a, all);  // here
    }
    CASE(unordered_copy) {
        DataCopy(out, gm, 64);
        if (!broken) Mutex::Lock<PIPE_MTE2>(1), Mutex::Unlock<PIPE_MTE2>(1), Mutex::Lock<PIPE_V>(1);
        __VEC_SCOPE__ LoadAlign(a, z), z[70] = z[3];  // here
    }
    CASE(count_not_read) {
        __VEC_SCOPE__ {
            ClearSpr<SpecialPurposeReg::AR>(), LoadAlign(a, x);
            Squeeze<float, GatherMaskMode::STORE_REG>(c, a, all);
            StoreUnAlign(z, c, u), StoreUnAlignPost(z, u);
        }
        count = broken ? 64 : GetSpr<SpecialPurposeReg::AR>() / sizeof(float);
        out.SetValue(count - 1, 0);  // here
    }
    CASE(tail_beside_a_load) {
        const LocalTensor<float> ping(TPosition::VECCALC, 8192, 40 + 24 * broken), pong(TPosition::VECCALC, 8352, 40);
        Duplicate(ping, 1.0f, 40), DataCopy(pong, gm, 40);
        float* first = (float*)ping.GetPhyAddr();
        __VEC_SCOPE__ LoadAlign(a, first);  // here
    }
    CASE(loops_left_on) {
        SetLoopModePara({1, 1, 0, 0, 0, 0}, DataCopyMVType::OUT_TO_UB);  // here
        if (!broken) ResetLoopModePara(DataCopyMVType::OUT_TO_UB);
    }
    CASE(empty_call) Abs(out, out, broken ? 0 : 8);  // here
    CASE(no_scope) if (broken) Duplicate(a, 0);  // here
}

extern "C" __global__ __aicore__ void cases(GM_ADDR name, int broken, GM_ADDR inputs, GM_ADDR result) {
    char chosen[32] = {};
    for (int k = 0; name[k]; ++k) chosen[k] = name[k];
    TPipe pipe;
    TBuf<> x, y, i, fresh, z;
    pipe.InitBuffer(x, kBytes);
    pipe.InitBuffer(y, kBytes);
    pipe.InitBuffer(i, kBytes);
    pipe.InitBuffer(fresh, 448);
    pipe.InitBuffer(z, kBytes);
    GlobalTensor<float> in, out;
    in.SetGlobalBuffer((float*)inputs), out.SetGlobalBuffer((float*)result);
    DataCopy(x.Get<float>(), in, 256), DataCopy(y.Get<float>(), in[256], 256), DataCopy(i.Get<float>(), in[512], 256);
    Duplicate(z.Get<float>(), 0.0f, 256), PipeBarrier<PIPE_ALL>();
    const auto at = [](TBuf<>& buffer) { return (__ubuf__ float*)buffer.Get<float>().GetPhyAddr(); };
    Values(chosen, at(x), at(y), (int32_t*)at(i), at(z));
    Calls(chosen, in, x.Get<float>(), y.Get<float>(), i.Get<int32_t>(), z.Get<float>());
    Twins(chosen, broken, in, z.Get<float>(), at(x), at(fresh), at(z));
    PipeBarrier<PIPE_ALL>(), DataCopy(out, z.Get<float>(), 256);
}
