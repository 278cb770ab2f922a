// Cores that each double a tile. In most cases core 3 differs from the others.
#include "kernel_operator.h"

using namespace AscendC;

enum Case { kAlike, kOtherLayout, kOtherScalar, kSetsValue, kGetsValue, kRaces, kCrashes, kDumps, kLateBuffer, kHangs };

extern "C" __global__ __aicore__ void doubles(int which, __gm__ float* in, __gm__ float* out) {
    constexpr int kTile = 2048;
    const auto is = [&](Case each) { return which == each && GetBlockIdx() == 3; };
    TPipe pipe;
    TQue<TPosition::VECIN, 1> loaded;
    TQue<TPosition::VECOUT, 1> made;
    TBuf<> late;
    pipe.InitBuffer(loaded, 1, kTile * sizeof(float));
    pipe.InitBuffer(made, is(kOtherLayout) ? 2 : 1, kTile * sizeof(float));
    GlobalTensor<float> x, y;
    x.SetGlobalBuffer(in + GetBlockIdx() * kTile);
    y.SetGlobalBuffer(out + (is(kRaces) ? 0 : GetBlockIdx() * kTile));

    LocalTensor<float> source = loaded.AllocTensor<float>();
    DataCopy(source, x, kTile);
    loaded.EnQue(source);
    source = loaded.DeQue<float>();
    if (which == kLateBuffer) pipe.InitBuffer(late, 32);
    if (which == kDumps) DumpTensor(source, 7, 1);
    float factor = is(kOtherScalar) ? 3 : 2;
    if (is(kGetsValue) || is(kLateBuffer)) PipeBarrier<PIPE_ALL>(), factor = source.GetValue(0);
    LocalTensor<float> result = made.AllocTensor<float>();
    Muls(result, source, factor, kTile);
    if (is(kSetsValue)) PipeBarrier<PIPE_ALL>(), result.SetValue(0, -1), PipeBarrier<PIPE_ALL>();
    made.EnQue(result);
    loaded.FreeTensor(source);
    result = made.DeQue<float>();
    DataCopy(y, result, kTile);
    made.FreeTensor(result);
    if (is(kCrashes)) *(volatile int*)nullptr = 0;
    for (volatile bool hangs = is(kHangs); hangs;) {}
}
