// The high-level APIs for quantisation.
#pragma once

#include "library.h"

namespace AscendC {

struct AscendQuantConfig {
    uint32_t calcCount = 0, offsetCount = 0, scaleCount = 0, workLocalSize = 0;
};
constexpr AscendQuantConfig ASCEND_QUANT_DEFAULT_CFG;

#define TILEWRIGHT_QUANT(after, count, channels)                                                  \
    TILEWRIGHT_MAYBE_TMP(                                                                         \
        AscendQuant, (class T, bool = false, const AscendQuantConfig& = ASCEND_QUANT_DEFAULT_CFG), \
        (const LocalTensor<int8_t>& dst, const LocalTensor<T>& src),                              \
        (TILEWRIGHT_LIST after, TILEWRIGHT_SITE), "AscendQuant", site, dst, src, scale, offset,   \
        count, channels)
TILEWRIGHT_QUANT((float scale, float offset, uint32_t count), count, 0)
TILEWRIGHT_QUANT((float scale, float offset), src.GetSize(), 0)
TILEWRIGHT_QUANT((const LocalTensor<T>& scale, tilewright::NonDeduced<T> offset, uint32_t channels,
                  uint32_t count),
                 count, channels)
TILEWRIGHT_QUANT((const LocalTensor<T>& scale, const LocalTensor<T>& offset, uint32_t channels,
                  uint32_t, uint32_t count),
                 count, channels)
TILEWRIGHT_QUANT((const LocalTensor<T>& scale, tilewright::NonDeduced<T> offset), src.GetSize(),
                 scale.GetSize())
TILEWRIGHT_QUANT((const LocalTensor<T>& scale, const LocalTensor<T>& offset), src.GetSize(),
                 scale.GetSize())

struct DequantParams {
    uint32_t m, n, calCount;
};
enum class DeQuantMode { DEQUANT_WITH_SINGLE_ROW, DEQUANT_WITH_MULTI_ROW };

struct AntiQuantShapeInfo {
    uint32_t offsetHeight = 0, offsetWidth = 0, scaleHeight = 0, scaleWidth = 0;
};

}  // namespace AscendC

namespace tilewright {

// One long row may stand for many short ones.
template <class T, AscendC::DeQuantMode kMode> Matrix DequantShape(AscendC::DequantParams p) {
    const bool isCut = kMode == AscendC::DeQuantMode::DEQUANT_WITH_SINGLE_ROW && p.m == 1 &&
                       p.calCount && p.calCount * sizeof(T) % 32 == 0 && p.n % p.calCount == 0;
    return isCut ? Matrix{p.n / p.calCount, p.calCount, p.calCount} : Matrix{p.m, p.n, p.calCount};
}

// The source is K by N, or N by K if it is transposed. Scales of no stated shape cover all of N.
template <bool kTransposed, class T, class U, class Offset, class Scale>
void AntiQuant(Scratch scratch, const AscendC::LocalTensor<T>& dst,
               const AscendC::LocalTensor<U>& src, const Offset& offset, const Scale& scale,
               uint32_t k, const AscendC::AntiQuantShapeInfo& given, Site site) {
    const uint32_t n = k ? src.GetSize() / k : 0;
    uint32_t height = 1, width = 1;
    if constexpr (!kIsNumber<Scale>) {
        const uint32_t groups = n ? scale.GetSize() / n : 0;
        const AscendC::ShapeInfo own = scale.GetShapeInfo();
        if (given.scaleHeight && given.scaleWidth) {
            height = given.scaleHeight;
            width = given.scaleWidth;
        } else if (own.shapeDim == 2) {
            height = own.shape[0];
            width = own.shape[1];
        } else {
            height = kTransposed ? n : groups;
            width = kTransposed ? groups : n;
        }
    }
    scratch.Run("AscendAntiQuant", site, dst, src, offset, scale, kTransposed ? n : k,
                kTransposed ? k : n, height, width, kIsInt4<U>);
}

}  // namespace tilewright

namespace AscendC {

#define TILEWRIGHT_DEQUANT(Scale, after, ...)                                                    \
    TILEWRIGHT_MAYBE_TMP(                                                                        \
        AscendDequant,                                                                           \
        (class T, class U, DeQuantMode kMode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW),            \
        (const LocalTensor<T>& dst, const LocalTensor<int32_t>& src, const Scale& scale), after, \
        "AscendDequant", site, dst, src, scale, tilewright::DequantShape<T, kMode>(__VA_ARGS__))
TILEWRIGHT_DEQUANT(LocalTensor<U>, (DequantParams params, TILEWRIGHT_SITE), params)
TILEWRIGHT_DEQUANT(U, (DequantParams params, TILEWRIGHT_SITE), params)
TILEWRIGHT_DEQUANT(LocalTensor<U>, (uint32_t count, TILEWRIGHT_SITE), {1, src.GetSize(), count})
TILEWRIGHT_DEQUANT(LocalTensor<U>, (TILEWRIGHT_SITE), {1, src.GetSize(), scale.GetSize()})

#define TILEWRIGHT_ANTIQUANT(factors, offset)                                                    \
    TILEWRIGHT_WITH_SCRATCH(                                                                     \
        AscendAntiQuant, (class U, class T, bool kTransposed),                                   \
        (const LocalTensor<T>& dst, const LocalTensor<U>& src, TILEWRIGHT_LIST factors),         \
        (uint32_t k, const AntiQuantShapeInfo& shape = {}, TILEWRIGHT_SITE),                     \
        { tilewright::AntiQuant<kTransposed>(scratch, dst, src, offset, scale, k, shape, site); })
TILEWRIGHT_ANTIQUANT((const LocalTensor<T>& offset, const LocalTensor<T>& scale), offset)
TILEWRIGHT_ANTIQUANT((tilewright::NonDeduced<T> offset, tilewright::NonDeduced<T> scale), offset)
TILEWRIGHT_ANTIQUANT((const LocalTensor<T>& scale), 0)
TILEWRIGHT_ANTIQUANT((tilewright::NonDeduced<T> scale), 0)

}  // namespace AscendC
