// Keeps the positive ones of 64 int4, and says that there are `claimed` more, unless that is negative.
#include "kernel_operator.h"
using namespace AscendC;

extern "C" __global__ __aicore__ void positives(GM_ADDR x, GM_ADDR claimed, GM_ADDR y,
                                                GM_ADDR negated, GM_ADDR shape, GM_ADDR, GM_ADDR) {
    GlobalTensor<DTYPE_X> in, out;
    in.SetGlobalBuffer((DTYPE_X*)x), out.SetGlobalBuffer((DTYPE_NEGATED*)negated);
    const LocalTensor<int4b_t> nibbles(TPosition::VECCALC, 0, 64);
    const LocalTensor<half> halves(TPosition::VECCALC, 32, 64);
    DataCopy(nibbles, in, 64), PipeBarrier<PIPE_ALL>();
    Cast(halves, nibbles, RoundMode::CAST_NONE, 64), Muls(halves, halves, half(-1), 64);
    Cast(nibbles, halves, RoundMode::CAST_RINT, 64), PipeBarrier<PIPE_ALL>();
    DataCopy(out, nibbles, 64);

    uint64_t count = 0;
    for (int n = 0; n < 64; ++n) {
        if (in.GetValue(n) > 0) ((float*)y)[count++] = int(in.GetValue(n));
    }
    const int32_t more = *(int32_t*)claimed;
    if (more < 0) return;
    uint64_t* words = (uint64_t*)shape;
    words[0] = 0x80000000 | 2, words[1] = count + more, words[2] = 1;
}
