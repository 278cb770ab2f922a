// Loops of small calls, for which `tilewright bench-sim` times the simulator itself.
#include "kernel_operator.h"

using namespace AscendC;

enum Loop { kScalarPair, kShuffledPair, kSameAdds, kNewAdds };  // as in native.py

extern "C" __global__ __aicore__ void loops(int loop, int64_t rounds, __gm__ float* out) {
    constexpr int kLength = 4096;
    TPipe pipe;
    TBuf<> buffer;
    pipe.InitBuffer(buffer, kLength * sizeof(float));
    const LocalTensor<float> tile = buffer.Get<float>();
    Duplicate(tile, 0.0f, kLength);
    for (int64_t i = 0; i < rounds; ++i) {
        const int at = (loop == kShuffledPair ? i * 1237 : i) % kLength;
        if (loop == kSameAdds) Adds(tile, tile, 1.0f, 64);
        else if (loop == kNewAdds) Adds(tile[at % 64 * 64], tile[at % 64 * 64], float(i), 64);
        else tile.SetValue(at, tile.GetValue(at) + 1);
    }
    GlobalTensor<float> y;
    y.SetGlobalBuffer(out);
    PipeBarrier<PIPE_ALL>();
    DataCopy(y, tile, kLength);
}
