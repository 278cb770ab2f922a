// Scalar accesses and raw pointers. The tests find a case's line by its name.
#include <algorithm>

#include "kernel_operator.h"

using namespace AscendC;

#define CASE(name) else if (!strcmp(which, #name))
#define AWAIT(event) (SetFlag<HardEvent::event>(0), WaitFlag<HardEvent::event>(0))
#define RAW(tensor) reinterpret_cast<__ubuf__ float*>(tensor.GetPhyAddr())

__aicore__ void Double(__ubuf__ float* p) { for (int i = 0; i < 64; ++i) p[i] *= 2; }

// `a` holds x, which is 0 to 63. `b` holds zeros, and is stored to y. `j` is unwritten.
extern "C" __global__ __aicore__ void scalars(const char* which, __gm__ float* x, __gm__ float* y,
                                              __gm__ float* spare) {
    TPipe pipe;
    TBuf<> aBuf, bBuf, jBuf;
    TQue<TPosition::VECIN, 1> queue;
    pipe.InitBuffer(aBuf, 256);
    pipe.InitBuffer(bBuf, 256);
    pipe.InitBuffer(jBuf, 256);
    pipe.InitBuffer(queue, 1, 256);
    const auto a = aBuf.Get<float>(), b = bBuf.Get<float>(), j = jBuf.Get<float>();
    GlobalTensor<float> xGm, yGm, g;
    xGm.SetGlobalBuffer(x), yGm.SetGlobalBuffer(y), g.SetGlobalBuffer(spare);
    DataCopy(a, xGm, 64), Duplicate(b, 0.0f, 64);
    PipeBarrier<PIPE_ALL>();
    if (false) {}
    CASE(reversed) for (int i = 0; i < 64; ++i) RAW(b)[i] = RAW(a)[63 - i];
    CASE(shuffled) for (int i = 0; i < 64; ++i) b.SetValue(i * 5 % 64, xGm.GetValue(i));
    CASE(between_vector_calls) for (int i = 0; i < 3; ++i) Adds(b, b, 1.0f, 64), *RAW(b) += *RAW(b);
    CASE(neighbours_in_one_loop) { for (auto tile : {a, b}) Double(RAW(tile)); Add(b, b, a, 64); }
    CASE(library_calls) memcpy(RAW(b), x, 256), memset(RAW(b), 0, 8), std::reverse(RAW(b), RAW(b) + 64);
    CASE(through_gm) { DataCopy(g, a, 64), AWAIT(MTE3_S); for (int i = 0; i < 64; ++i) b(i) = spare[i] + 1; }
    CASE(by_address) Abs(b, LocalTensor<float>(TPosition::VECCALC, uint32_t(a.GetPhyAddr()), 64), 64);
    CASE(long_loop) for (int i = 0; i < 1 << 20; ++i) b.SetValue(i * 7 % 64, b.GetValue(i * 7 % 64) + 1);

    CASE(one_too_many) { float *p = RAW(a), *q = RAW(b); for (int i = 0; i <= 64; ++i) p[i] = q[i % 64]; }
    CASE(into_a_neighbour) RAW(a)[70] = 1;
    CASE(before_ub) RAW(a)[-1] = 1;
    CASE(copied_too_far) memcpy(RAW(b), spare, 260);
    CASE(past_a_tensor) spare[1000] = 1;
    CASE(in_the_padding) b(0) = x[64] > 0;
    CASE(unwritten_ub) b(0) = RAW(j)[3] > 0;
    CASE(freed) { auto tile = queue.AllocTensor<float>(); float* p = RAW(tile); queue.FreeTensor(tile), *p = 1; }
    CASE(misaligned) *reinterpret_cast<float*>(b.GetPhyAddr() + 2) = 0;
    CASE(load_not_awaited) DataCopy(j, xGm, 64), b(0) = *RAW(j);
    CASE(write_during_a_store) { float* p = RAW(a); DataCopy(g, a, 64), *p += 1; }
    CASE(write_left_in_the_cache) spare[0] = 1, PipeBarrier<PIPE_ALL>(), DataCopy(b, g, 8);
    CASE(junk_through_a_scalar) b.SetValue(5, j.GetValue(0) + 1);
    else Trap();
    PipeBarrier<PIPE_ALL>();
    DataCopy(yGm, b, 64);
}
