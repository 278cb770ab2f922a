// Cores that each replace a row by its negated maxima. Core 3 then asks a register for the largest.
#include "kernel_operator.h"

using namespace AscendC;

extern "C" __global__ __aicore__ void maxima(__gm__ float* in, __gm__ float* out) {
    constexpr int kRow = 2048, kLanes = 64;
    TPipe pipe;
    TBuf<> early, late, last;
    pipe.InitBuffer(early, 2 * kRow * sizeof(float));
    GlobalTensor<float> x, row;
    x.SetGlobalBuffer(in + GetBlockIdx() * kRow);
    row.SetGlobalBuffer(out + GetBlockIdx() * kRow);
    LocalTensor<float> loaded = early.Get<float>(), made = loaded[kRow];
    DataCopy(loaded, x, kRow);
    PipeBarrier<PIPE_ALL>();
    DataCopy(row, loaded, kRow);
    PipeBarrier<PIPE_ALL>();
    pipe.InitBuffer(late, 32);  // a script is played up to each call that has an answer
    DataCopy(loaded, row, kRow);
    Duplicate(made, 0.0f, kRow);
    PipeBarrier<PIPE_ALL>();
    WholeReduceMax(made, loaded, kLanes, kRow / kLanes, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);
    PipeBarrier<PIPE_ALL>();
    Muls(made, made, -1.0f, kRow);
    PipeBarrier<PIPE_ALL>();
    DataCopy(row, made, kRow);
    PipeBarrier<PIPE_ALL>();
    pipe.InitBuffer(last, 32);
    if (GetBlockIdx() != 3) return;
    float value, index;
    GetReduceMaxMinCount(value, index);
    row.SetValue(kRow - 1, value);
}
