// y = 2 * x in five ways. A comment marks each line that advice or an explanation should name.
#include "kernel_operator.h"
using namespace AscendC;

enum Way { TENSORS, SCALARS, REGISTERS, THREADS, SINGLE_BUFFERS };
constexpr uint32_t TILE = 2048, LANES = 64;

__simd_vf__ inline void InRegisters(__ubuf__ float* y, __ubuf__ float* x) {
    Reg::RegTensor<float> value;
    Reg::MaskReg all = Reg::CreateMask<float, Reg::MaskPattern::ALL>();
    for (uint16_t i = 0; i < TILE / LANES; ++i) {
        Reg::LoadAlign(value, x + i * LANES);  // register load
        Reg::Muls(value, value, 2.0f, all);
        Reg::StoreAlign(y + i * LANES, value, all);  // register store
    }
}

__simt_vf__ inline void InThreads(__gm__ float* y, __gm__ float* x, uint32_t count) {
    for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
        y[i] = 2 * x[i];  // thread
    }
}

extern "C" __global__ __aicore__ void doubling(GM_ADDR x, GM_ADDR y, uint32_t count, int way) {
    const uint32_t share = count / GetBlockNum(), start = GetBlockIdx() * share;
    if (way == THREADS) {
        asc_vf_call<InThreads>(dim3(256), (__gm__ float*)y + start, (__gm__ float*)x + start, share);
        return;
    }
    GlobalTensor<float> xGm, yGm;
    xGm.SetGlobalBuffer((__gm__ float*)x + start);
    yGm.SetGlobalBuffer((__gm__ float*)y + start);
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inQueue;
    TQue<TPosition::VECOUT, 1> outQueue;
    const int buffers = way == SINGLE_BUFFERS ? 1 : 2;
    pipe.InitBuffer(inQueue, buffers, TILE * sizeof(float));  // no-overlap
    pipe.InitBuffer(outQueue, buffers, TILE * sizeof(float));
    for (uint32_t done = 0; done < share; done += TILE) {
        LocalTensor<float> in = inQueue.AllocTensor<float>();
        DataCopy(in, xGm[done], TILE);  // load
        inQueue.EnQue(in);
        in = inQueue.DeQue<float>();
        LocalTensor<float> out = outQueue.AllocTensor<float>();
        if (way == SCALARS) {
            for (uint32_t i = 0; i < TILE; ++i) {
                out.SetValue(i, 2 * in.GetValue(i));  // scalar-loop
            }
        } else if (way == REGISTERS) {
            asc_vf_call<InRegisters>((__ubuf__ float*)out.GetPhyAddr(), (__ubuf__ float*)in.GetPhyAddr());
        } else {
            Muls(out, in, 2.0f, TILE);  // tensors
        }
        outQueue.EnQue(out);
        inQueue.FreeTensor(in);
        out = outQueue.DeQue<float>();
        DataCopy(yGm[done], out, TILE);  // store
        outQueue.FreeTensor(out);
    }
}
