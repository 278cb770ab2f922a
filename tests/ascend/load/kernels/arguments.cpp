// Arguments that C++ converts in silence, and pointers to APIs. The tests find a case by its name.
#include "kernel_operator.h"
#include "register/tilingdata_base.h"

BEGIN_TILING_DATA_DEF(Sizes)
TILING_DATA_FIELD_DEF(uint32_t, count);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Probe, Sizes)

using namespace AscendC;
using Local = LocalTensor<float>;

#define CASE(name) else if (!strcmp(which, #name))

using Unary = void(const Local&, const Local&, const int32_t&);
using WithScalar = void(const Local&, const Local&, const float&, const int32_t&);
template <Unary* kFunction> void Apply(const Local& dst, const Local& src, int count) {
    kFunction(dst, src, count);  // (overrun_through_a_pointer)
}
template <WithScalar* kFunction> void Apply(const Local& dst, const Local& src) {
    kFunction(dst, src, 3.0f, 1024);
}

int64_t Ceil(int64_t a, int64_t b) { return 100 * a + b; }

// n is 256.
extern "C" __global__ __aicore__ void arguments(const char* which, GM_ADDR x, GM_ADDR y, int n) {
    TPipe pipe;
    TBuf<> first, second;
    TQue<TPosition::VECIN, 1> queue;
    pipe.InitBuffer(first, 4096), pipe.InitBuffer(second, 4096);
    const Local a = first.Get<float>(), b = second.Get<float>();
    const auto ints = b.ReinterpretCast<int32_t>();
    const auto halves = b.ReinterpretCast<half>();
    GlobalTensor<float> in, out;
    in.SetGlobalBuffer((__gm__ float*)x), out.SetGlobalBuffer((__gm__ float*)y);
    DataCopy(a, in, 1024), Duplicate(b, 0.0f, 1024), PipeBarrier<PIPE_ALL>();
    UnaryRepeatParams unary;
    DataCopyParams blocks(2, 1, 0, 0);
    if (false) {}
    CASE(repeat) Adds(b, a, 1.0f, 64, n, {1, 1, 0, 0});
    CASE(stride) Abs(b, a, 64, 2, UnaryRepeatParams(1, 1, 8, n + 8));
    CASE(negative_stride) Abs(b, a, 64, 2, UnaryRepeatParams(1, 1, 8, 8 - n));
    CASE(block_stride) Add(b, a, a, 64, 1, BinaryRepeatParams(1, 1, n + 1, 8, 8, 8));
    CASE(assigned) { unary.dstRepStride = n + 8;
        Abs(b, a, 64, 2, unary); }
    CASE(added) { blocks.srcGap += n * n;
        DataCopy(b, in, blocks); }
    CASE(duplicate) Duplicate(b, 1.0f, 64, 2, 1, n + 8);
    CASE(copy) Copy(b, a, 64, n + 1, {1, 1, 8, 8});
    CASE(brcb) Brcb(b, a, n + 1, {1, 8});
    CASE(pad_length) DataCopyPad(b, in, DataCopyParams(1, n * n + 32, 0, 0), DataCopyPadParams());
    CASE(pad_count) DataCopyPad(out, a, DataCopyExtParams(n * n + 1, 32, 0, 0, 0));
    CASE(padding) DataCopyPad(b, in, {1, 28, 0, 0, 0}, DataCopyPadExtParams<float>(true, 0, n + 1, 0));
    CASE(gather_mask) { uint64_t kept; GatherMask(b, a, 1, false, 0, GatherMaskParams(1, n * n + 1, 8, 8), kept); }
    CASE(buffers) pipe.InitBuffer(queue, n + 1, 32);
    CASE(unused_stride) Abs(b, a, 64, 1, UnaryRepeatParams(1, 1, 8, n));
    CASE(mended) { unary.srcRepStride = n; unary.srcRepStride = 8; Abs(b, a, 64, 16, unary); }
    CASE(printed) printf("%d %d\n", blocks.blockCount, 7);
    CASE(int_scalar) Muls(b, a, 2, 1024);
    CASE(double_scalar) Maxs(b, a, 0.5, 1024);
    CASE(float_for_half) Adds(halves, halves, 1.0f, 128, 1, unary);
    CASE(unsigned_shift) ShiftLeft(ints, ints, 1u, 8);
    CASE(int_fill) Duplicate(b, 0, 8);
    CASE(int_bound) CompareScalar(b.ReinterpretCast<uint8_t>(), a, 3, CMPMODE::LT, 64);
    CASE(int_exponent) Power(b, a, 2, 1024);
    CASE(int_factor) Axpy(b, a, 2, 1024);
    CASE(named_type) Muls<float>(b, a, 2, 1024);
    CASE(element) Muls(b, a, a(2), 1024);
    CASE(half_product) Muls(halves, halves, half(2) * half(3), 2048);
    CASE(template_argument) Apply<Abs<float>>(b, a, 1024);
    CASE(deduced_argument) Apply<Muls>(b, a);
    CASE(with_flag) Apply<Adds<float, true>>(b, a);
    CASE(pointer) { Unary* root = Sqrt<float>; root(b, a, 1024); }
    CASE(library_pointer) { void (*f)(const Local&, const Local&, uint32_t) = &Tanh<float>; f(b, a, 1024); }
    CASE(pointer_overrun) Apply<Abs>(a, b, 1032);
    CASE(raw_copy) DataCopyPadGm2UBImpl((__ubuf__ float*)b.GetPhyAddr(), in.GetPhyAddr(), {1, 4096, 0, 0, 0}, {});
    CASE(shared_helper) Duplicate<float>(b, Ops::Base::CeilAlign(33, Ops::Base::GetUbBlockSize()), 1024);
    CASE(own_helper) Duplicate<float>(b, Ceil(7, 2), 1024);
    PipeBarrier<PIPE_ALL>();
    DataCopy(out, b, 1024);
}
