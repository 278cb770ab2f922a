// Cores that each double two tiles in registers. Core 3 differs from the others in its second.
#include "kernel_operator.h"

using namespace AscendC;
using namespace AscendC::Reg;

enum Case { kAlike, kOtherFactor, kLeavesGap, kOneMoreCall, kUnsetRegister, kFreesTwice };

extern "C" __global__ __aicore__ void doubles(int which, __gm__ float* in, __gm__ float* out) {
    constexpr int kTile = 2048, kLanes = 64;
    TPipe pipe;
    TQue<TPosition::VECIN, 2> loaded;
    TQue<TPosition::VECOUT, 2> made;
    pipe.InitBuffer(loaded, 2, kTile * sizeof(float));
    pipe.InitBuffer(made, 2, kTile * sizeof(float));
    GlobalTensor<float> x, y;
    x.SetGlobalBuffer(in), y.SetGlobalBuffer(out);
    for (int tile = 2 * GetBlockIdx(); tile < 2 * GetBlockIdx() + 2; ++tile) {
        const auto is = [&](Case each) { return which == each && tile == 7; };
        LocalTensor<float> source = loaded.AllocTensor<float>();
        DataCopy(source, x[tile * kTile], kTile);
        loaded.EnQue(source);
        source = loaded.DeQue<float>();
        LocalTensor<float> result = made.AllocTensor<float>();
        auto *from = (__ubuf__ float*)source.GetPhyAddr(), *to = (__ubuf__ float*)result.GetPhyAddr();
        const float factor = is(kOtherFactor) ? 3 : 2, left = is(kLeavesGap) ? 7 * kTile + 6 : 0;
        __VEC_SCOPE__ {
            RegTensor<float> value, unset;
            MaskReg all = CreateMask<float>(), stored;
            for (uint16_t at = 0; at < kTile; at += kLanes) {
                LoadAlign(value, from + at);
                CompareScalar<float, CMPMODE::NE>(stored, value, left, all);
                Muls(value, is(kUnsetRegister) ? unset : value, factor, all);
                StoreAlign(to + at, value, stored);
            }
        }
        if (is(kOneMoreCall)) PipeBarrier<PIPE_V>(), Add(result, result, source, kTile);
        made.EnQue(result);
        loaded.FreeTensor(source);
        if (is(kFreesTwice)) loaded.FreeTensor(source);
        result = made.DeQue<float>();
        DataCopy(y[tile * kTile], result, kTile);
        made.FreeTensor(result);
    }
}
