// The kernel of FastGeluGrad, exported by Tilewright VERSION from this formula:
// z = dy * (e + K*x*e + exp(K*(x - |x|))) / (1 + e)^2, with e = exp(-K*|x|) and K = 1.702.
//
// The 15 instructions run in the tensors' own dtype. So float16 is too coarse near the zero
// at x = -0.75, and a dy above half the dtype's range overflows.
#ifndef FAST_GELU_GRAD_KERNEL_H
#define FAST_GELU_GRAD_KERNEL_H

#include "kernel_operator.h"
#include "fast_gelu_grad_tiling_data.h"
#include "tw_kernel_math.h"

namespace NsFastGeluGrad {

using TwKernel::Min;

template <typename T>
class KernelFastGeluGrad {
public:
    __aicore__ inline void Init(GM_ADDR dy, GM_ADDR x, GM_ADDR z, const FastGeluGradTilingData* tiling,
                                AscendC::TPipe* tPipe)
    {
        tiling_ = tiling;
        const int64_t core = AscendC::GetBlockIdx();
        const bool isBig = core < tiling_->tailBlockNum;
        const int64_t globalOffset = core * tiling_->smallCoreDataNum + Min(
            core, tiling_->tailBlockNum) * (tiling_->bigCoreDataNum - tiling_->smallCoreDataNum);
        tileLength_ = tiling_->tileDataNum;
        tileNum_ = isBig ? tiling_->finalBigTileNum : tiling_->finalSmallTileNum;
        tailDataNum_ = Min(isBig ? tiling_->bigTailDataNum : tiling_->smallTailDataNum,
                           tiling_->totalDataNum - globalOffset - (tileNum_ - 1) * tileLength_);
        dyGm_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(dy) + globalOffset);
        xGm_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(x) + globalOffset);
        zGm_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(z) + globalOffset);
        tPipe->InitBuffer(inQueueIN_, 2, 2 * (tileLength_ * ELEMENT_BYTES));
        tPipe->InitBuffer(outQueueOUT_, 2, tileLength_ * ELEMENT_BYTES);
        tPipe->InitBuffer(calcBuf_, tileLength_ * ELEMENT_BYTES);
        tPipe->InitBuffer(calcBuf1_, tileLength_ * ELEMENT_BYTES);
    }

    __aicore__ inline void Process()
    {
        for (int64_t progress = 0; progress < tileNum_; ++progress) {
            const int64_t count = progress == tileNum_ - 1 ? tailDataNum_ : tileLength_;
            CopyIn(progress, count);
            Compute();
            CopyOut(progress, count);
        }
    }

private:
    static constexpr int64_t ELEMENT_BYTES = sizeof(T);

    // One buffer carries both operands: dy first, and x a tile's length later.
    __aicore__ inline void CopyIn(int64_t progress, int64_t count)
    {
        AscendC::LocalTensor<T> inQueueINLocal = inQueueIN_.AllocTensor<T>();
        if (count * ELEMENT_BYTES % 32 == 0) {
            AscendC::DataCopy(inQueueINLocal, dyGm_[progress * tileLength_], count);
        } else {
            const AscendC::DataCopyExtParams copyParams{1, static_cast<uint32_t>(count * ELEMENT_BYTES), 0, 0, 0};
            const AscendC::DataCopyPadExtParams<T> padParams{false, 0, 0, 0};
            AscendC::DataCopyPad(inQueueINLocal, dyGm_[progress * tileLength_], copyParams, padParams);
        }

        if (count * ELEMENT_BYTES % 32 == 0) {
            AscendC::DataCopy(inQueueINLocal[tileLength_], xGm_[progress * tileLength_], count);
        } else {
            const AscendC::DataCopyExtParams copyParams{1, static_cast<uint32_t>(count * ELEMENT_BYTES), 0, 0, 0};
            const AscendC::DataCopyPadExtParams<T> padParams{false, 0, 0, 0};
            AscendC::DataCopyPad(inQueueINLocal[tileLength_], xGm_[progress * tileLength_], copyParams, padParams);
        }

        inQueueIN_.EnQue(inQueueINLocal);
    }

    __aicore__ inline void Compute()
    {
        AscendC::LocalTensor<T> inQueueINLocal = inQueueIN_.DeQue<T>();
        AscendC::LocalTensor<T> outQueueOUTLocal = outQueueOUT_.AllocTensor<T>();
        AscendC::LocalTensor<T> calcLocal = calcBuf_.Get<T>();
        AscendC::LocalTensor<T> calcBuf1Local = calcBuf1_.Get<T>();
        AscendC::Abs(calcLocal, inQueueINLocal[tileLength_], tileLength_);
        AscendC::Muls(calcLocal, calcLocal, static_cast<T>(-1.702f), tileLength_);
        AscendC::Exp(calcLocal, calcLocal, tileLength_);
        AscendC::Adds(outQueueOUTLocal, calcLocal, static_cast<T>(1.0f), tileLength_);
        AscendC::Mul(outQueueOUTLocal, outQueueOUTLocal, outQueueOUTLocal, tileLength_);
        AscendC::Abs(calcBuf1Local, inQueueINLocal[tileLength_], tileLength_);
        AscendC::Sub(calcBuf1Local, inQueueINLocal[tileLength_], calcBuf1Local, tileLength_);
        AscendC::Muls(calcBuf1Local, calcBuf1Local, static_cast<T>(1.702f), tileLength_);
        AscendC::Exp(calcBuf1Local, calcBuf1Local, tileLength_);
        AscendC::Add(calcBuf1Local, calcBuf1Local, calcLocal, tileLength_);
        AscendC::Mul(calcLocal, calcLocal, inQueueINLocal[tileLength_], tileLength_);
        AscendC::Muls(calcLocal, calcLocal, static_cast<T>(1.702f), tileLength_);
        AscendC::Add(calcBuf1Local, calcBuf1Local, calcLocal, tileLength_);
        AscendC::Mul(calcBuf1Local, inQueueINLocal, calcBuf1Local, tileLength_);
        AscendC::Div(outQueueOUTLocal, calcBuf1Local, outQueueOUTLocal, tileLength_);
        outQueueOUT_.EnQue(outQueueOUTLocal);
        inQueueIN_.FreeTensor(inQueueINLocal);
    }

    __aicore__ inline void CopyOut(int64_t progress, int64_t count)
    {
        AscendC::LocalTensor<T> outQueueOUTLocal = outQueueOUT_.DeQue<T>();
        if (count * ELEMENT_BYTES % 32 == 0) {
            AscendC::DataCopy(zGm_[progress * tileLength_], outQueueOUTLocal, count);
        } else {
            const AscendC::DataCopyExtParams copyParams{1, static_cast<uint32_t>(count * ELEMENT_BYTES), 0, 0, 0};
            AscendC::DataCopyPad(zGm_[progress * tileLength_], outQueueOUTLocal, copyParams);
        }

        outQueueOUT_.FreeTensor(outQueueOUTLocal);
    }

    const FastGeluGradTilingData* tiling_ = nullptr;
    AscendC::TQue<AscendC::TPosition::VECIN, 2> inQueueIN_;
    AscendC::TQue<AscendC::TPosition::VECOUT, 2> outQueueOUT_;
    AscendC::TBuf<AscendC::TPosition::VECCALC> calcBuf_;
    AscendC::TBuf<AscendC::TPosition::VECCALC> calcBuf1_;
    int64_t tileLength_ = 0;
    int64_t tileNum_ = 0;
    int64_t tailDataNum_ = 0;
    AscendC::GlobalTensor<T> dyGm_;
    AscendC::GlobalTensor<T> xGm_;
    AscendC::GlobalTensor<T> zGm_;
};

} // namespace NsFastGeluGrad

#endif // FAST_GELU_GRAD_KERNEL_H
