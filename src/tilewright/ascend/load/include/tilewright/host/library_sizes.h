// What host code asks about the high-level APIs: the size of their scratch memory, and their tiling.
#pragma once

#include "../library_tiling.h"
#include "platform.h"
#include "types.h"

namespace AscendC {

// A routine wants so many bytes for each byte of input. One repeat's worth is the least it takes.
#define TILEWRIGHT_SCRATCH(Name, forFloat, forHalf)                                       \
    inline void Get##Name##MaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool, \
                                         uint32_t& most, uint32_t& least) {               \
        const uint32_t factor = typeSize == 4 ? forFloat : forHalf;                       \
        least = factor * 256;                                                             \
        most = std::max<uint32_t>(least, factor * typeSize * shape.GetShapeSize());       \
    }                                                                                     \
    inline void Get##Name##TmpBufferFactorSize(uint32_t typeSize, uint32_t& factor,       \
                                               uint32_t& extra) {                         \
        factor = typeSize == 4 ? forFloat : forHalf, extra = 0;                           \
    }
TILEWRIGHT_SCRATCH(Erf, 3, 8)
TILEWRIGHT_SCRATCH(Gelu, 3, 6)
TILEWRIGHT_SCRATCH(Log, 0, 0)
TILEWRIGHT_SCRATCH(Log10, 0, 0)
TILEWRIGHT_SCRATCH(Log2, 0, 2)
TILEWRIGHT_SCRATCH(Sigmoid, 1, 1)
TILEWRIGHT_SCRATCH(Sign, 3, 3)
TILEWRIGHT_SCRATCH(Tanh, 1, 4)
// Assumed: we found no figure for these.
TILEWRIGHT_SCRATCH(Acos, 3, 8)
TILEWRIGHT_SCRATCH(Acosh, 3, 8)
TILEWRIGHT_SCRATCH(Asin, 3, 8)
TILEWRIGHT_SCRATCH(Asinh, 3, 8)
TILEWRIGHT_SCRATCH(Atan, 3, 8)
TILEWRIGHT_SCRATCH(Atanh, 3, 8)
TILEWRIGHT_SCRATCH(Ceil, 1, 2)
TILEWRIGHT_SCRATCH(Clamp, 1, 2)
TILEWRIGHT_SCRATCH(Cos, 3, 8)
TILEWRIGHT_SCRATCH(Cosh, 3, 8)
TILEWRIGHT_SCRATCH(Erfc, 3, 8)
TILEWRIGHT_SCRATCH(Exp, 2, 8)
TILEWRIGHT_SCRATCH(Floor, 1, 2)
TILEWRIGHT_SCRATCH(Fmod, 3, 8)
TILEWRIGHT_SCRATCH(Frac, 1, 4)
TILEWRIGHT_SCRATCH(Round, 1, 2)
TILEWRIGHT_SCRATCH(Sin, 3, 8)
TILEWRIGHT_SCRATCH(Sinh, 3, 8)
TILEWRIGHT_SCRATCH(Tan, 3, 8)
TILEWRIGHT_SCRATCH(Trunc, 1, 2)
TILEWRIGHT_SCRATCH(Xor, 1, 2)

inline void GetPowerMaxMinTmpSize(const ge::Shape& base, const ge::Shape& exponent, bool,
                                  uint32_t typeSize, bool, uint32_t& most, uint32_t& least) {
    const uint32_t factor = typeSize == 4 ? 5 : 14;
    const int64_t count = std::max(base.GetShapeSize(), exponent.GetShapeSize());
    least = factor * 256;
    most = std::max<uint32_t>(least, factor * typeSize * count);
}

inline uint32_t GetGeluMinTmpSize(const ge::Shape&, uint32_t typeSize) {
    return 12 / typeSize * 256;
}
inline uint32_t GetGeluMaxTmpSize(const ge::Shape& shape, uint32_t typeSize) {
    return std::max<uint32_t>(GetGeluMinTmpSize(shape, typeSize), 12 * shape.GetShapeSize());
}

// Assumed: the one repeat that the simulated routines use.
enum class ReducePattern { AR, RA };
#define TILEWRIGHT_ONE_REPEAT(Name, ...)                                                 \
    inline void Get##Name##MaxMinTmpSize(__VA_ARGS__, uint32_t& most, uint32_t& least) { \
        most = least = 256;                                                              \
    }
TILEWRIGHT_ONE_REPEAT(BroadCast, const platform_ascendc::PlatformAscendC&, const ge::Shape&,
                      const ge::Shape&, uint32_t, bool)
TILEWRIGHT_ONE_REPEAT(Sum, uint32_t, uint32_t, bool)
TILEWRIGHT_ONE_REPEAT(Mean, uint32_t, uint32_t, uint32_t, bool)
TILEWRIGHT_ONE_REPEAT(ReduceSum, const ge::Shape&, ge::DataType, ReducePattern, bool, bool)
TILEWRIGHT_ONE_REPEAT(ReduceMean, const ge::Shape&, ge::DataType, ReducePattern, bool, bool)
TILEWRIGHT_ONE_REPEAT(ReduceMax, const ge::Shape&, ge::DataType, ReducePattern, bool, bool)
TILEWRIGHT_ONE_REPEAT(ReduceMin, const ge::Shape&, ge::DataType, ReducePattern, bool, bool)
TILEWRIGHT_ONE_REPEAT(LayerNorm, const ge::Shape&, uint32_t, bool)
TILEWRIGHT_ONE_REPEAT(LayerNorm, const ge::Shape&, uint32_t, bool, bool, bool)
TILEWRIGHT_ONE_REPEAT(Normalize, const ge::Shape&, uint32_t, uint32_t, bool, bool, bool)
TILEWRIGHT_ONE_REPEAT(WelfordUpdate, const ge::Shape&, uint32_t, uint32_t, bool, bool)
TILEWRIGHT_ONE_REPEAT(WelfordFinalize, const ge::Shape&, uint32_t, bool)

inline void GetLayerNormNDTilingInfo(const ge::Shape&, uint32_t, uint32_t, bool, LayerNormTiling&) {}
inline void GetLayerNormNDTilingInfo(const ge::Shape&, uint32_t, uint32_t, bool, bool,
                                     LayerNormSeparateTiling&) {}

inline uint32_t GetSoftMaxMinTmpSize(const ge::Shape& shape, uint32_t, bool) {
    return std::max<uint32_t>(256, sizeof(float) * shape.GetDim(shape.GetDimNum() - 1));
}
inline uint32_t GetSoftMaxMaxTmpSize(const ge::Shape& shape, uint32_t, bool) {
    return std::max<uint32_t>(256, sizeof(float) * shape.GetShapeSize());
}
inline void SoftMaxTilingFunc(const ge::Shape& shape, uint32_t, uint32_t, SoftMaxTiling& tiling) {
    tiling.srcK = shape.GetDim(shape.GetDimNum() - 1);
    tiling.srcM = shape.GetShapeSize() / tiling.srcK;
}

// SoftMax's relatives take its sizes and its tiling, whatever their options are.
#define TILEWRIGHT_LIKE_SOFTMAX(Name)                                                           \
    template <class... Options> uint32_t Get##Name##MinTmpSize(const ge::Shape& s, Options...) { \
        return GetSoftMaxMinTmpSize(s, 0, false);                                               \
    }                                                                                           \
    template <class... Options> uint32_t Get##Name##MaxTmpSize(const ge::Shape& s, Options...) { \
        return GetSoftMaxMaxTmpSize(s, 0, false);                                               \
    }
TILEWRIGHT_LIKE_SOFTMAX(SoftMaxFlashV2)
TILEWRIGHT_LIKE_SOFTMAX(SoftMaxGrad)

inline void SoftMaxFlashV2TilingFunc(const ge::Shape& shape, uint32_t, uint32_t, uint32_t,
                                     SoftMaxTiling& tiling, bool, bool = false, bool = false) {
    SoftMaxTilingFunc(shape, 0, 0, tiling);
}
inline void SoftMaxGradTilingFunc(const ge::Shape& shape, uint32_t, uint32_t, SoftMaxTiling& tiling,
                                  bool = false) {
    SoftMaxTilingFunc(shape, 0, 0, tiling);
}

}  // namespace AscendC
