// The kernel of Leaky, exported by Tilewright 0.1.0.
//
// def leaky(x, *, slope=0.25):
//     return lang.where(x > 0, x, slope * x)
#ifndef LEAKY_KERNEL_H
#define LEAKY_KERNEL_H

#include <type_traits>

#include "kernel_operator.h"
#include "leaky_tiling_data.h"

namespace NsLeaky {

__aicore__ inline int64_t Min(int64_t a, int64_t b) { return a < b ? a : b; }
__aicore__ inline int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
__aicore__ inline int64_t AlignUp(int64_t a, int64_t b) { return (a + b - 1) / b * b; }

template <typename T>
class KernelLeaky {
public:
    __aicore__ inline KernelLeaky() {}

    __aicore__ inline void Init(GM_ADDR x, GM_ADDR y, [[maybe_unused]] GM_ADDR workspace, const LeakyTilingData *tiling)
    {
        tiling_ = tiling;
        const int64_t core = AscendC::GetBlockIdx();
        xGm_.SetGlobalBuffer(reinterpret_cast<__gm__ T *>(x));
        yGm_.SetGlobalBuffer(reinterpret_cast<__gm__ T *>(y));
        coreStart_ = core * tiling_->smallCoreDataNum +
                Min(core, tiling_->tailBlockNum) * (tiling_->bigCoreDataNum - tiling_->smallCoreDataNum);
        coreEnd_ = Min((core + 1) * tiling_->smallCoreDataNum +
                Min(core + 1, tiling_->tailBlockNum) * (tiling_->bigCoreDataNum - tiling_->smallCoreDataNum),
                tiling_->totalDataNum);
        if constexpr (IS_FLOAT) {
            pipe_.InitBuffer(yQueue_, 2, tiling_->tileLength * 4);
            pipe_.InitBuffer(scratch0Buf_, tiling_->tileLength * 4);

            // An instruction reads faster if its two sources lie either side of this gap.
            pipe_.InitBuffer(bankGapBuf_, 256);
            pipe_.InitBuffer(xQueue_, 2, tiling_->tileLength * 4);
        } else {
            pipe_.InitBuffer(xQueue_, 2, tiling_->tileLength * 2);
            pipe_.InitBuffer(yQueue_, 2, tiling_->tileLength * 2);
            pipe_.InitBuffer(scratch1Buf_, tiling_->tileLength * 4);

            // An instruction reads faster if its two sources lie either side of this gap.
            pipe_.InitBuffer(bankGapBuf_, 256);
            pipe_.InitBuffer(scratch0Buf_, tiling_->tileLength * 4);
        }

        pipe_.InitBuffer(mask0Buf_, tiling_->tileLength / 8);
    }

    __aicore__ inline void Process()
    {
        const int64_t tileEnd = CeilDiv(coreEnd_ - coreStart_, tiling_->tileLength);
        for (int64_t tile = 0; tile < tileEnd; ++tile) {
            const int64_t offset = coreStart_ + tile * tiling_->tileLength;
            const int64_t count = Min(tiling_->tileLength, coreEnd_ - offset);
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
        AscendC::LocalTensor<T> xLocal = xQueue_.AllocTensor<T>();
        const AscendC::DataCopyExtParams copyParams{1, static_cast<uint32_t>(count * ELEMENT_BYTES), 0, 0, 0};
        const AscendC::DataCopyPadExtParams<T> padParams{false, 0, 0, 0};
        AscendC::DataCopyPad(xLocal, xGm_[offset], copyParams, padParams);
        xQueue_.EnQue(xLocal);
    }

    __aicore__ inline void Compute(int64_t length)
    {
        AscendC::LocalTensor<T> xLocal = xQueue_.DeQue<T>();
        AscendC::LocalTensor<T> yLocal = yQueue_.AllocTensor<T>();
        if constexpr (IS_FLOAT) {
            AscendC::LocalTensor<uint8_t> mask0Local = mask0Buf_.Get<uint8_t>();
            AscendC::LocalTensor<float> scratch0Local = scratch0Buf_.Get<float>();
            AscendC::CompareScalar(mask0Local, xLocal, 0.0f, AscendC::CMPMODE::GT, length);
            AscendC::Muls(scratch0Local, xLocal, tiling_->slope, length);
            AscendC::Select(yLocal, mask0Local, xLocal, scratch0Local, AscendC::SELMODE::VSEL_TENSOR_TENSOR_MODE,
                    length);
        } else {
            AscendC::LocalTensor<float> scratch0Local = scratch0Buf_.Get<float>();
            AscendC::LocalTensor<uint8_t> mask0Local = mask0Buf_.Get<uint8_t>();
            AscendC::LocalTensor<float> scratch1Local = scratch1Buf_.Get<float>();
            AscendC::Cast(scratch0Local, xLocal, AscendC::RoundMode::CAST_NONE, length);
            AscendC::CompareScalar(mask0Local, scratch0Local, 0.0f, AscendC::CMPMODE::GT, length);
            AscendC::Muls(scratch1Local, scratch0Local, tiling_->slope, length);
            AscendC::Select(scratch0Local, mask0Local, scratch0Local, scratch1Local,
                    AscendC::SELMODE::VSEL_TENSOR_TENSOR_MODE, length);
            AscendC::Cast(yLocal, scratch0Local, AscendC::RoundMode::CAST_RINT, length);
        }

        yQueue_.EnQue(yLocal);
        xQueue_.FreeTensor(xLocal);
    }

    __aicore__ inline void CopyOut(int64_t offset, int64_t count)
    {
        AscendC::LocalTensor<T> yLocal = yQueue_.DeQue<T>();
        const AscendC::DataCopyExtParams copyParams{1, static_cast<uint32_t>(count * ELEMENT_BYTES), 0, 0, 0};
        AscendC::DataCopyPad(yGm_[offset], yLocal, copyParams);
        yQueue_.FreeTensor(yLocal);
    }

    const LeakyTilingData *tiling_;
    AscendC::TPipe pipe_;
    AscendC::TQue<AscendC::TPosition::VECIN, 2> xQueue_;
    AscendC::TQue<AscendC::TPosition::VECOUT, 2> yQueue_;
    AscendC::TBuf<AscendC::TPosition::VECCALC> scratch1Buf_;
    AscendC::TBuf<AscendC::TPosition::VECCALC> bankGapBuf_;
    AscendC::TBuf<AscendC::TPosition::VECCALC> scratch0Buf_;
    AscendC::TBuf<AscendC::TPosition::VECCALC> mask0Buf_;
    AscendC::GlobalTensor<T> xGm_;
    AscendC::GlobalTensor<T> yGm_;
    int64_t coreStart_;
    int64_t coreEnd_;
};

} // namespace NsLeaky

#endif
