// One case for each use of the API. It finds x in `a` and y in `b`, and leaves its result in `d`.
#include "kernel_operator.h"
#include "lib/math/sin.h"  // one of the toolkit's many names that we do not ship
#include "toolchain/slog.h"

using namespace AscendC;
using namespace matmul;
constexpr uint32_t N = 256;

#define CASE(name) else if (!strcmp(which, #name))
#define WITH_SCALAR(Name) CASE(Name) Name(d, a, 0.5f, N);

__aicore__ void Run(const char* which, LocalTensor<float> d, LocalTensor<float> a,
                    LocalTensor<float> b, LocalTensor<uint8_t> tmp, GlobalTensor<float> x) {
    const auto work = tmp.ReinterpretCast<float>();
    const auto halves = tmp.ReinterpretCast<half>();
    const auto integers = tmp.ReinterpretCast<int32_t>();
    const LocalTensor<float> big(TPosition::VECCALC, 16384, 8192);
    uint64_t evenLanes[2] = {0x5555555555555555, 0}, kept = 0;
    if (false) {}
    WITH_SCALAR(Axpy) WITH_SCALAR(ClampMax)
    CASE(whole_tensor_with_tmp) Sigmoid(d, a, tmp);
    CASE(powers) Power(d, b, a, 64), Power(d[64], b, 3.0f, tmp, 64), Power(d[128], 2.0f, a, 64);
    CASE(swish) Swish(d, a, 128, 2.0f), SwiGLU(d[128], a, b, 1.0f, 128);
    CASE(repeat_lanes) Add(d, a, b, 10, 4, {1, 1, 1, 8, 8, 8});
    CASE(repeat_bits) Muls(d, a, 2.0f, evenLanes, 4, {1, 1, 8, 8});
    CASE(repeat_broadcast) Sub(d, a, b, 64, 4, {1, 1, 0, 8, 8, 0});
    CASE(mask_register) SetVectorMask<float>(3), Abs<float, false>(d, a, MASK_PLACEHOLDER, 2, {});
    CASE(mask_helper) AscendCUtils::SetMask<float>(3), Abs<float, false>(d, a, MASK_PLACEHOLDER, 1, {});
    CASE(other_spellings) {
        AscendC::assert(Std::is_one_of_v<__fp16> == false, "with its namespace");
        Adds<float, float>(d, a, TOTAL_UB_SIZE >> 10, N);
    }
    CASE(widened_from_upper_half) {
        const auto upper = d.ReinterpretCast<half>()[N];
        Cast(upper, a, RoundMode::CAST_NONE, N), Cast(d, upper, RoundMode::CAST_NONE, N);
    }
    CASE(counter_mode) {
        SetMaskCount();
        SetVectorMask<float, MaskMode::COUNTER>(100);
        Abs<float, false>(d, a, MASK_PLACEHOLDER, 1, {});
        Abs<float, false>(d[128], a, MASK_PLACEHOLDER, 1, {1, 1, 8, 16});
    }
    CASE(counted_reduction) {
        SetMaskCount();
        SetVectorMask<float, MaskMode::COUNTER>(100);
        WholeReduceSum<float, false>(d, a, MASK_PLACEHOLDER, 1, 1, 1, 8);
    }
    CASE(counted_copy) {
        SetMaskCount();
        SetVectorMask<float, MaskMode::COUNTER>(16);
        Copy<float, false>(d, a, MASK_PLACEHOLDER, 3, {1, 1, 2, 8});
        SetVectorMask<float, MaskMode::COUNTER>(70);
        Copy<float, false>(d[64], a, MASK_PLACEHOLDER, 2, {1, 1, 9, 16});
    }
    CASE(MulAddDst) MulAddDst(d, a, b, N);
    CASE(minima) {
        const uint32_t shape[] = {4, 60};
        BlockReduceMin(d, a, 4, 64, 1, 1, 8), ReduceMin<float, Pattern::Reduce::AR>(d[32], a, shape, true);
    }
    CASE(running_sums) Adds(d, b, 0.0f, 8), Add(d, a, d, 8, 3, {1, 1, 1, 1, 1, 0});
    CASE(filled_gm) InitGlobalMemory(x[8], 9, 4.0f), PipeBarrier<PIPE_ALL>(), DataCopy(d, x, 32);
    CASE(pools) {
        TBufPool<TPosition::VECCALC> pool;
        TBuf<> first, second;
        GetTPipePtr()->InitBufPool(pool, 1024);
        pool.InitBuffer(first, 1024), pool.Reset(), pool.InitBuffer(second, 1024);
        Abs(second.GetWithOffset<float>(8, 64), a, 8), Adds(d, second.Get<float>()[16], 1.0f, 8);
    }
    CASE(copy) Copy(d, a, 64, 2, {1, 1, 8, 16}), Duplicate(d[128], 7.0f, 8, 2, 1, 8);
    CASE(select) {
        Compare(tmp, a, b, CMPMODE::LT, N);
        Select(d, tmp, a, b, SELMODE::VSEL_TENSOR_TENSOR_MODE, 128);
        Compares(tmp, a, 0.0f, CMPMODE::GT, 64, 2, {});
        Select(d[128], tmp, a, -1.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64, 2, {});
    }
    CASE(casts) {
        Cast(halves, a, RoundMode::CAST_NONE, 128);
        Cast(d, halves, RoundMode::CAST_NONE, 64, 2, {1, 1, 8, 4});
        Cast(integers, a, RoundMode::CAST_FLOOR, 64);
        SetDeqScale(half(0.25));
        Cast(halves[128], integers, RoundMode::CAST_NONE, 64);
        Cast(d[128], halves[128], RoundMode::CAST_NONE, 64);
    }
    CASE(cleared_by_and) {
        const auto bits = tmp.ReinterpretCast<uint16_t>();
        Not(bits[2 * N], bits, 2 * N), And(bits, bits, bits[2 * N], 2 * N);
        Add(d, a, work, N);
    }
    CASE(reductions) {
        ReduceSum(d, a, work, 200), ReduceMin(d[1], a, work, 200);
        ReduceSum(d[2], a, work, 10, 4, 8), ReduceMax(d[4], a, work, 200, true);
        d(5) = d.ReinterpretCast<uint32_t>()(5);
    }
    CASE(whole_reductions) {
        WholeReduceSum(d, a, 64, 4, 1, 1, 8);
        WholeReduceMax(d[8], a, 64, 4, 1, 1, 8);
        for (int at = 9; at < 16; at += 2) d(at) = d.ReinterpretCast<uint32_t>()(at);
        ReduceRepeat<ReduceType::MIN>(d[16], a, evenLanes, 4, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);
    }
    CASE(block_reductions) {
        BlockReduceSum(d, a, 4, 64, 1, 1, 8), BlockReduceMax(d[32], a, 1, 12, 1, 1, 8);
        PairReduceSum(d[128], a, 4, 64, 1, 1, 8);
    }
    CASE(gathers) {
        ArithProgression<int32_t>(integers, 63 * 4, -4, 64);
        Gather(d, a, integers.ReinterpretCast<uint32_t>(), 0, 64);
        Brcb(d[64], a, 1, {1, 8});
        GatherMask(d[128], a, 2, false, 0, {1, 2, 8, 0}, kept);
        d(192) = kept;
    }
    CASE(gather_by_bits) {
        CompareScalar(tmp, a, 0.0f, CMPMODE::GT, N);
        GatherMask(d, a, integers.ReinterpretCast<uint32_t>(), true, 200, {1, 1, 8, 8}, kept);
    }
    CASE(transpose) {
        Cast(halves, a, RoundMode::CAST_NONE, N), Transpose(halves[N], halves);
        Cast(d, halves[N], RoundMode::CAST_NONE, N);
    }
    CASE(broadcast) {
        const uint32_t to[] = {8, 16}, column[] = {8, 1}, row[] = {1, 16};
        Broadcast<float, 2, 1>(d, a, to, column), Broadcast<float, 2, 0>(d[128], a, to, row, tmp);
    }
    CASE(row_statistics) Sum(d, a, {4, 64, 50}), Mean(d[8], a, tmp, {4, 64, 50});
    CASE(patterns) {
        const uint32_t shape[] = {4, 60};
        ReduceMax<float, Pattern::Reduce::AR>(d, a, shape, true);
        ReduceSum<float, Pattern::Reduce::RA, true>(d[64], a, tmp, shape, true);
    }
    CASE(cumsum_rounds_each_sum) Duplicate(a, 1.0f, 64), Duplicate(a, 0x1p24f, 1), CumSum(d, d[192], a, {1, 64}), Adds(d, d, -0x1p24f, 64);
    CASE(new_scalars) for (int i = 0; i < 8; ++i) Adds(d[i % 2 * 128], d[i % 2 * 128], i / 2 - 0.75f, 128);
    CASE(cumsum) CumSum(d, d[192], a, {3, 64});
    CASE(softmax) SoftMax(d, a, SoftMaxTiling(), {4, 64, 4, 50});
    CASE(padded_load) DataCopyPad(d, x, {2, 12, 4, 0, 0}, {true, 1, 2, 9.0f});
    CASE(column_fills_blocks) DataCopyPad(d, x, DataCopyExtParams(4, 4, 60, 0, 0), {});
    CASE(strided_load) DataCopy(d, x, {2, 1, 1, 2});
    CASE(scalars) {
        d.SetValue(0, a.GetValue(3) + x(4));
        d(1) = a(5);
        d(1) += 1;
        d(2) = ScalarCast<float, int32_t, RoundMode::CAST_ROUND>(-2.5f);
        d(3) = AlignUp(33, 32) + DivCeil(7, 2) + min(3, 2.5f);
    }
    CASE(auto_copies_an_element) {
        auto first = a(0);
        a(0) = a(1), a(1) = first;
        first += 1;
        d(0) = a(0), d(1) = a(1), d(2) = first;
        integers(0) = 6, integers(0) |= 1, integers(0)++;
        d(3) = ++integers(0) + abs(-0.5f) + sqrt(4.0f) + block_num + block_idx;
    }
    CASE(operators) {
        d = a * b, d = d - a;
        tmp = a < b;
        Select(d, tmp, d, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, N);
    }
    CASE(repeated_gather) {
        CreateVecIndex(integers, 1, 64, 2, 1, 8), Muls(integers, integers, 4, 128);
        Gather(d, a, integers.ReinterpretCast<uint32_t>(), 0, 10, 2, 16);
    }
    CASE(accurate_exp) Exp<float, 15, false>(d, a, 128), Exp<float, 8>(d[128], a[128], tmp, 128);
    CASE(idle_buffers) {
        TQue<TPosition::VECIN, 1> queue;
        GetTPipePtr()->InitBuffer(queue, 1, 32);
        const auto held = queue.AllocTensor<float>();
        d(0) = queue.HasIdleBuffer(), queue.FreeTensor(held), d(1) = queue.HasIdleBuffer();
    }
    CASE(clock) {
        const int64_t before = GetSystemCycle();
        Abs(work, a, N);
        d(0) = GetSystemCycle() > before + 1;
        while (GetSystemCycle() < before + 20) {}
    }
    CASE(sort) {
        const auto indices = b.ReinterpretCast<uint32_t>();
        LocalTensor<float> scores;
        CreateVecIndex(b.ReinterpretCast<int32_t>(), 0, 128), Concat(scores, a, d, 8);
        Sort<float, true>(work, scores, indices, work[256], 4), Extract(d, indices, work, 4);
        Cast(d[128], b.ReinterpretCast<int32_t>(), RoundMode::CAST_NONE, 128);
    }
    CASE(merge_halves) {
        const auto indices = b.ReinterpretCast<uint32_t>();
        const auto runs = d.ReinterpretCast<half>();
        const uint16_t lengths[] = {32, 32, 0, 0};
        CreateVecIndex(b.ReinterpretCast<int32_t>(), 0, 128);
        Cast(halves, a, RoundMode::CAST_NONE, 128), Sort32(runs, halves, indices, 4);
        MrgSort<half>(halves, {runs, runs[GetSortOffset<half>(32)], {}, {}}, {lengths, false, 3, 2});
        Extract(halves[512], indices, halves, 4), Cast(d, halves[512], RoundMode::CAST_NONE, 128);
        Cast(d[128], b.ReinterpretCast<int32_t>(), RoundMode::CAST_NONE, 128);
    }
    CASE(merge_until_a_list_ends) {
        const uint16_t lengths[] = {32, 32, 32, 0};
        uint32_t taken[4];
        Sort32(work, a, b.ReinterpretCast<uint32_t>(), 3);
        MrgSort<float, true>(work[256], {work, work[64], work[128], {}}, lengths, taken, 7, 1);
        for (int n = 0; n < 4; ++n) d(n) = taken[n];
    }
    CASE(transposed_blocks) {
        uint64_t to[16], from[16];
        for (int n = 0; n < 16; ++n) to[n] = d[8 * n].GetPhyAddr(), from[n] = a[16 * n].GetPhyAddr();
        TransDataTo5HD<float>(to, from, {false, false, 2, 16, 1});
    }
    CASE(transposed_halves) {
        LocalTensor<half> to[16], from[16];
        for (int n = 0; n < 16; ++n) to[n] = halves[N + 16 * n], from[n] = halves[16 * n];
        Cast(halves, a, RoundMode::CAST_NONE, N), TransDataTo5HD(to, from, {});
        Cast(d, halves[N], RoundMode::CAST_NONE, N);
    }
#include "library_cases.inc"
    else Trap();
}

extern "C" __global__ __aicore__ void apis(const char* which, __gm__ float* x, __gm__ float* y,
                                           __gm__ float* z) {
    TPipe pipe;
    TBuf<> buffers[4];
    for (auto& buffer : buffers) pipe.InitBuffer(buffer, (&buffer == buffers + 3 ? 8 : 4) * N);
    GlobalTensor<float> xGm, yGm, zGm;
    xGm.SetGlobalBuffer(x), yGm.SetGlobalBuffer(y), zGm.SetGlobalBuffer(z);
    const auto d = buffers[0].Get<float>(), a = buffers[1].Get<float>(), b = buffers[2].Get<float>();
    Duplicate(d, 0.0f, N), DataCopy(a, xGm, N), DataCopy(b, yGm, N);
    PipeBarrier<PIPE_ALL>();
    Run(which, d, a, b, buffers[3].Get<uint8_t>(), xGm);
    SetMaskNorm();
    PipeBarrier<PIPE_ALL>();
    DataCopy(zGm, d, N);
}
