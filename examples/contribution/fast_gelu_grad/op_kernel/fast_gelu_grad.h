// The kernel of FastGeluGrad, exported by Tilewright 0.1.0.
//
// def fast_gelu_grad(dy: Expr, x: Expr) -> Expr:
//     """The gradient of fast_gelu: dy * s * (1 + 1.702 * x * (1 - s)), s = sigmoid(1.702 * x)."""
//     require_float()
//     e = lang.exp(-K * abs(x))
//     # x * e comes before K, and dy comes last: in any other order a finite result can overflow.
//     numerator = K * (x * e) + e + lang.where(x < 0, e * e, 1.0)
//     return dy * (numerator / (1 + e) ** 2)
#ifndef FAST_GELU_GRAD_KERNEL_H
#define FAST_GELU_GRAD_KERNEL_H

#include <type_traits>

#include "kernel_operator.h"
#include "fast_gelu_grad_tiling_data.h"

namespace NsFastGeluGrad {

__aicore__ inline int64_t Min(int64_t a, int64_t b) { return a < b ? a : b; }
__aicore__ inline int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
__aicore__ inline int64_t AlignUp(int64_t a, int64_t b) { return (a + b - 1) / b * b; }

template <typename T>
class KernelFastGeluGrad {
public:
    __aicore__ inline KernelFastGeluGrad() {}

    __aicore__ inline void Init(GM_ADDR dy, GM_ADDR x, GM_ADDR z, [[maybe_unused]] GM_ADDR workspace,
            const FastGeluGradTilingData *tiling)
    {
        tiling_ = tiling;
        dyGm_.SetGlobalBuffer(reinterpret_cast<__gm__ T *>(dy));
        xGm_.SetGlobalBuffer(reinterpret_cast<__gm__ T *>(x));
        zGm_.SetGlobalBuffer(reinterpret_cast<__gm__ T *>(z));
        pipe_.InitBuffer(dyQueue_, 2, tiling_->tileLength * ELEMENT_BYTES);
        pipe_.InitBuffer(xQueue_, 2, tiling_->tileLength * ELEMENT_BYTES);
        pipe_.InitBuffer(zQueue_, 2, tiling_->tileLength * ELEMENT_BYTES);
        pipe_.InitBuffer(scratch0Buf_, tiling_->tileLength * 4);
        if constexpr (IS_FLOAT) {
            // An instruction reads faster if its two sources lie either side of this gap.
            pipe_.InitBuffer(bankGapBuf_, 256);
            pipe_.InitBuffer(scratch1Buf_, tiling_->tileLength * 4);
        } else {
            pipe_.InitBuffer(scratch1Buf_, tiling_->tileLength * 4);
            pipe_.InitBuffer(scratch2Buf_, tiling_->tileLength * 4);

            // An instruction reads faster if its two sources lie either side of this gap.
            pipe_.InitBuffer(bankGapBuf_, 256);
            pipe_.InitBuffer(scratch3Buf_, tiling_->tileLength * 4);
        }

        pipe_.InitBuffer(mask0Buf_, tiling_->tileLength / 8);
    }

    __aicore__ inline void Process()
    {
        const int64_t core = AscendC::GetBlockIdx();
        const int64_t coreStart = core * tiling_->smallCoreDataNum +
                Min(core, tiling_->tailBlockNum) * (tiling_->bigCoreDataNum - tiling_->smallCoreDataNum);
        const int64_t coreEnd = Min((core + 1) * tiling_->smallCoreDataNum +
                Min(core + 1, tiling_->tailBlockNum) * (tiling_->bigCoreDataNum - tiling_->smallCoreDataNum),
                tiling_->totalDataNum);
        const int64_t tileEnd = CeilDiv(coreEnd - coreStart, tiling_->tileLength);
        for (int64_t tile = 0; tile < tileEnd; ++tile) {
            const int64_t offset = coreStart + tile * tiling_->tileLength;
            const int64_t count = Min(tiling_->tileLength, coreEnd - offset);
            CopyIn(offset, count);
            Compute(AlignUp(count, 64));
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
        AscendC::LocalTensor<float> scratch0Local = scratch0Buf_.Get<float>();
        AscendC::LocalTensor<float> scratch1Local = scratch1Buf_.Get<float>();
        if constexpr (IS_FLOAT) {
            AscendC::LocalTensor<uint8_t> mask0Local = mask0Buf_.Get<uint8_t>();
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Abs(scratch0Local, xLocal, length);
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Muls(scratch0Local, scratch0Local, -1.702f, length);
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Exp(scratch0Local, scratch0Local, length);
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Mul(scratch1Local, xLocal, scratch0Local, length);
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Muls(scratch1Local, scratch1Local, 1.702f, length);
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Add(scratch1Local, scratch1Local, scratch0Local, length);
            AscendC::CompareScalar(mask0Local, xLocal, 0.0f, AscendC::CMPMODE::LT, length);
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Mul(xLocal, scratch0Local, scratch0Local, length);
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Select(xLocal, mask0Local, xLocal, 1.0f, AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE, length);
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Add(scratch1Local, scratch1Local, xLocal, length);
            AscendC::Adds(scratch0Local, scratch0Local, 1.0f, length);
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Mul(scratch0Local, scratch0Local, scratch0Local, length);
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Div(scratch1Local, scratch1Local, scratch0Local, length);
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Mul(zLocal, dyLocal, scratch1Local, length);
        } else {
            AscendC::LocalTensor<float> scratch2Local = scratch2Buf_.Get<float>();
            AscendC::LocalTensor<float> scratch3Local = scratch3Buf_.Get<float>();
            AscendC::LocalTensor<uint8_t> mask0Local = mask0Buf_.Get<uint8_t>();
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Cast(scratch0Local, dyLocal, AscendC::RoundMode::CAST_NONE, length);
            AscendC::Cast(scratch1Local, xLocal, AscendC::RoundMode::CAST_NONE, length);
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Abs(scratch2Local, scratch1Local, length);
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Muls(scratch2Local, scratch2Local, -1.702f, length);
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Exp(scratch2Local, scratch2Local, length);
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Mul(scratch3Local, scratch1Local, scratch2Local, length);
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Muls(scratch3Local, scratch3Local, 1.702f, length);
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Add(scratch3Local, scratch3Local, scratch2Local, length);
            AscendC::CompareScalar(mask0Local, scratch1Local, 0.0f, AscendC::CMPMODE::LT, length);
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Mul(scratch1Local, scratch2Local, scratch2Local, length);
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Select(scratch1Local, mask0Local, scratch1Local, 1.0f, AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE,
                    length);
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Add(scratch3Local, scratch3Local, scratch1Local, length);
            AscendC::Adds(scratch2Local, scratch2Local, 1.0f, length);
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Mul(scratch2Local, scratch2Local, scratch2Local, length);
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Div(scratch3Local, scratch3Local, scratch2Local, length);
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Mul(scratch0Local, scratch0Local, scratch3Local, length);
            AscendC::PipeBarrier<PIPE_V>();
            AscendC::Cast(zLocal, scratch0Local, AscendC::RoundMode::CAST_RINT, length);
        }

        zQueue_.EnQue(zLocal);
        dyQueue_.FreeTensor(dyLocal);
        xQueue_.FreeTensor(xLocal);
    }

    __aicore__ inline void CopyOut(int64_t offset, int64_t count)
    {
        AscendC::LocalTensor<T> zLocal = zQueue_.DeQue<T>();
        const AscendC::DataCopyExtParams copyParams{1, static_cast<uint32_t>(count * ELEMENT_BYTES), 0, 0, 0};
        AscendC::DataCopyPad(zGm_[offset], zLocal, copyParams);
        zQueue_.FreeTensor(zLocal);
    }

    const FastGeluGradTilingData *tiling_;
    AscendC::TPipe pipe_;
    AscendC::TQue<AscendC::TPosition::VECIN, 2> dyQueue_;
    AscendC::TQue<AscendC::TPosition::VECIN, 2> xQueue_;
    AscendC::TQue<AscendC::TPosition::VECOUT, 2> zQueue_;
    AscendC::TBuf<AscendC::TPosition::VECCALC> scratch0Buf_;
    AscendC::TBuf<AscendC::TPosition::VECCALC> scratch1Buf_;
    AscendC::TBuf<AscendC::TPosition::VECCALC> scratch2Buf_;
    AscendC::TBuf<AscendC::TPosition::VECCALC> bankGapBuf_;
    AscendC::TBuf<AscendC::TPosition::VECCALC> scratch3Buf_;
    AscendC::TBuf<AscendC::TPosition::VECCALC> mask0Buf_;
    AscendC::GlobalTensor<T> dyGm_;
    AscendC::GlobalTensor<T> xGm_;
    AscendC::GlobalTensor<T> zGm_;
};

} // namespace NsFastGeluGrad

#endif
