// The kernel of FastGeluGrad, exported by Tilewright 0.1.0 from this formula:
// K = 1.702
// def fast_gelu_grad(dy: Expr, x: Expr) -> Expr:
//     """The gradient of fast_gelu: dy * s * (1 + 1.702 * x * (1 - s)), s = sigmoid(1.702 * x)."""
//     require_float()
//     e = lang.exp(-K * abs(x))
//     # x * e comes before K, and dy comes last: in any other order a finite result can overflow.
//     numerator = K * (x * e) + e + lang.where(x < 0, e * e, 1.0)
//     return dy * (numerator / (1 + e) ** 2)
#ifndef FAST_GELU_GRAD_KERNEL_H
#define FAST_GELU_GRAD_KERNEL_H

#include "kernel_operator.h"
#include "fast_gelu_grad_tiling_data.h"
#include "tw_kernel_math.h"

namespace NsFastGeluGrad {

using TwKernel::AlignUp, TwKernel::Min, TwKernel::BITS_PER_BYTE, TwKernel::LANES, TwKernel::WORD_BYTES;
constexpr int64_t BANK_GAP = 256; // bytes; two sources that lie either side of it load faster
constexpr int64_t BUFFER_NUM = 2; // one tile is copied while the other is computed

template <typename T>
class KernelFastGeluGrad {
public:
    __aicore__ inline void Init(GM_ADDR dy, GM_ADDR x, GM_ADDR z, const FastGeluGradTilingData* tiling,
                                AscendC::TPipe* tPipe)
    {
        tiling_ = tiling;
        dyGm_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(dy));
        xGm_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(x));
        zGm_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(z));
        tPipe->InitBuffer(dyQueue_, BUFFER_NUM, tiling_->tileLength * ELEMENT_BYTES);
        tPipe->InitBuffer(xQueue_, BUFFER_NUM, tiling_->tileLength * ELEMENT_BYTES);
        tPipe->InitBuffer(zQueue_, BUFFER_NUM, tiling_->tileLength * ELEMENT_BYTES);
        if constexpr (!IS_FLOAT) {
            tPipe->InitBuffer(dyFloatBuf_, tiling_->tileLength * WORD_BYTES);
            tPipe->InitBuffer(xFloatBuf_, tiling_->tileLength * WORD_BYTES);
        }

        tPipe->InitBuffer(scratch0Buf_, tiling_->tileLength * WORD_BYTES);
        tPipe->InitBuffer(bankGapBuf_, BANK_GAP);
        tPipe->InitBuffer(scratch1Buf_, tiling_->tileLength * WORD_BYTES);
        tPipe->InitBuffer(mask0Buf_, tiling_->tileLength / BITS_PER_BYTE);
    }

    __aicore__ inline void Process()
    {
        const int64_t core = AscendC::GetBlockIdx();
        const int64_t bigBefore = Min(core, tiling_->tailBlockNum);
        const int64_t coreStart = bigBefore * tiling_->bigCoreDataNum + (core - bigBefore) * tiling_->smallCoreDataNum;
        const int64_t share = core < tiling_->tailBlockNum ? tiling_->bigCoreDataNum : tiling_->smallCoreDataNum;
        const int64_t coreEnd = Min(coreStart + share, tiling_->totalDataNum);
        for (int64_t offset = coreStart; offset < coreEnd; offset += tiling_->tileLength) {
            const int64_t count = Min(tiling_->tileLength, coreEnd - offset);
            CopyIn(offset, count);
            Compute(AlignUp(count, LANES));
            CopyOut(offset, count);
        }
    }

private:
    static constexpr bool IS_FLOAT = std::is_same<T, float>::value;
    static constexpr int64_t ELEMENT_BYTES = sizeof(T);

    __aicore__ inline void CopyIn(int64_t offset, int64_t count)
    {
        AscendC::LocalTensor<T> dyLocal = dyQueue_.AllocTensor<T>();
        const AscendC::DataCopyExtParams copyParams{1, static_cast<uint32_t>(count * ELEMENT_BYTES), 0, 0, 0};
        const AscendC::DataCopyPadExtParams<T> padParams{false, 0, 0, 0};
        AscendC::DataCopyPad(dyLocal, dyGm_[offset], copyParams, padParams);
        dyQueue_.EnQue(dyLocal);
        AscendC::LocalTensor<T> xLocal = xQueue_.AllocTensor<T>();
        AscendC::DataCopyPad(xLocal, xGm_[offset], copyParams, padParams);
        xQueue_.EnQue(xLocal);
    }

    __aicore__ inline void Compute(int64_t length)
    {
        AscendC::LocalTensor<T> dyLocal = dyQueue_.DeQue<T>();
        AscendC::LocalTensor<T> xLocal = xQueue_.DeQue<T>();
        AscendC::LocalTensor<T> zLocal = zQueue_.AllocTensor<T>();
        if constexpr (IS_FLOAT) {
            Evaluate(dyLocal, xLocal, zLocal, length);
        } else {
            AscendC::LocalTensor<float> dyFloatLocal = dyFloatBuf_.Get<float>();
            AscendC::LocalTensor<float> xFloatLocal = xFloatBuf_.Get<float>();
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Cast(dyFloatLocal, dyLocal, AscendC::RoundMode::CAST_NONE, length);
            AscendC::Cast(xFloatLocal, xLocal, AscendC::RoundMode::CAST_NONE, length);
            Evaluate(dyFloatLocal, xFloatLocal, dyFloatLocal, length);
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Cast(zLocal, dyFloatLocal, AscendC::RoundMode::CAST_RINT, length);
        }

        zQueue_.EnQue(zLocal);
        dyQueue_.FreeTensor(dyLocal);
        xQueue_.FreeTensor(xLocal);
    }

    // The formula. It may overwrite its inputs, and a result may share a tile with one.
    __aicore__ inline void Evaluate(const AscendC::LocalTensor<float>& dyTile, const AscendC::LocalTensor<float>& xTile,
                                    const AscendC::LocalTensor<float>& zTile, int64_t length)
    {
        AscendC::LocalTensor<float> scratch0Local = scratch0Buf_.Get<float>();
        AscendC::LocalTensor<float> scratch1Local = scratch1Buf_.Get<float>();
        AscendC::LocalTensor<uint8_t> mask0Local = mask0Buf_.Get<uint8_t>();
        AscendC::PipeBarrier<PIPE_V>();
        AscendC::Abs(scratch0Local, xTile, length);
        AscendC::PipeBarrier<PIPE_V>();
        AscendC::Muls(scratch0Local, scratch0Local, -1.702f, length);
        AscendC::PipeBarrier<PIPE_V>();
        AscendC::Exp(scratch0Local, scratch0Local, length);
        AscendC::PipeBarrier<PIPE_V>();
        AscendC::Mul(scratch1Local, xTile, scratch0Local, length);
        AscendC::PipeBarrier<PIPE_V>();
        AscendC::Muls(scratch1Local, scratch1Local, 1.702f, length);
        AscendC::PipeBarrier<PIPE_V>();
        AscendC::Add(scratch1Local, scratch1Local, scratch0Local, length);
        AscendC::PipeBarrier<PIPE_V>();
        AscendC::CompareScalar(mask0Local, xTile, 0.0f, AscendC::CMPMODE::LT, length);
        AscendC::PipeBarrier<PIPE_V>();
        AscendC::Mul(xTile, scratch0Local, scratch0Local, length);
        AscendC::PipeBarrier<PIPE_V>();
        AscendC::Select(xTile, mask0Local, xTile, 1.0f, AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE, length);
        AscendC::PipeBarrier<PIPE_V>();
        AscendC::Add(scratch1Local, scratch1Local, xTile, length);
        AscendC::PipeBarrier<PIPE_V>();
        AscendC::Adds(scratch0Local, scratch0Local, 1.0f, length);
        AscendC::PipeBarrier<PIPE_V>();
        AscendC::Mul(scratch0Local, scratch0Local, scratch0Local, length);
        AscendC::PipeBarrier<PIPE_V>();
        AscendC::Div(scratch1Local, scratch1Local, scratch0Local, length);
        AscendC::PipeBarrier<PIPE_V>();
        AscendC::Mul(zTile, dyTile, scratch1Local, length);
    }

    __aicore__ inline void CopyOut(int64_t offset, int64_t count)
    {
        AscendC::LocalTensor<T> zLocal = zQueue_.DeQue<T>();
        const AscendC::DataCopyExtParams copyParams{1, static_cast<uint32_t>(count * ELEMENT_BYTES), 0, 0, 0};
        AscendC::DataCopyPad(zGm_[offset], zLocal, copyParams);
        zQueue_.FreeTensor(zLocal);
    }

    const FastGeluGradTilingData* tiling_ = nullptr;
    AscendC::TQue<AscendC::TPosition::VECIN, BUFFER_NUM> dyQueue_;
    AscendC::TQue<AscendC::TPosition::VECIN, BUFFER_NUM> xQueue_;
    AscendC::TQue<AscendC::TPosition::VECOUT, BUFFER_NUM> zQueue_;
    AscendC::TBuf<AscendC::TPosition::VECCALC> dyFloatBuf_;
    AscendC::TBuf<AscendC::TPosition::VECCALC> xFloatBuf_;
    AscendC::TBuf<AscendC::TPosition::VECCALC> scratch0Buf_;
    AscendC::TBuf<AscendC::TPosition::VECCALC> bankGapBuf_;
    AscendC::TBuf<AscendC::TPosition::VECCALC> scratch1Buf_;
    AscendC::TBuf<AscendC::TPosition::VECCALC> mask0Buf_;
    AscendC::GlobalTensor<T> dyGm_;
    AscendC::GlobalTensor<T> xGm_;
    AscendC::GlobalTensor<T> zGm_;
};

} // namespace NsFastGeluGrad

#endif // FAST_GELU_GRAD_KERNEL_H
