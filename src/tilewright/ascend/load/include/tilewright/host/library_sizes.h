// What host code asks about the high-level APIs: the size of their scratch memory.
#pragma once

#include "../library_tiling.h"
#include "platform.h"
#include "types.h"

namespace AscendC {

// `forFloat` and `forHalf` are the bytes of scratch that a routine wants for each byte of input. The
// least that it accepts is enough for one repeat of 256 bytes.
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
TILEWRIGHT_SCRATCH(Axpy, 1, 4)
TILEWRIGHT_SCRATCH(Ceil, 1, 2)
TILEWRIGHT_SCRATCH(Clamp, 1, 2)
TILEWRIGHT_SCRATCH(Cos, 3, 8)
TILEWRIGHT_SCRATCH(Cosh, 3, 8)
TILEWRIGHT_SCRATCH(Digamma, 7, 16)
TILEWRIGHT_SCRATCH(Erfc, 3, 8)
TILEWRIGHT_SCRATCH(Exp, 2, 8)
TILEWRIGHT_SCRATCH(Floor, 1, 2)
TILEWRIGHT_SCRATCH(Fmod, 3, 8)
TILEWRIGHT_SCRATCH(Frac, 1, 4)
TILEWRIGHT_SCRATCH(GeGLU, 1, 4)
TILEWRIGHT_SCRATCH(Lgamma, 7, 16)
TILEWRIGHT_SCRATCH(ReGlu, 1, 6)
TILEWRIGHT_SCRATCH(Round, 1, 2)
TILEWRIGHT_SCRATCH(Sin, 3, 8)
TILEWRIGHT_SCRATCH(Sinh, 3, 8)
TILEWRIGHT_SCRATCH(Tan, 3, 8)
TILEWRIGHT_SCRATCH(Trunc, 1, 2)
TILEWRIGHT_SCRATCH(Xor, 1, 2)

inline void GetPowerTmpBufferFactorSize(bool, bool, bool, uint32_t typeSize, uint32_t& factor,
                                        uint32_t& extra) {
    factor = typeSize == 4 ? 5 : 14;
    extra = 0;
}

inline void GetPowerMaxMinTmpSize(const ge::Shape& base, const ge::Shape& exponent, bool,
                                  uint32_t typeSize, bool, uint32_t& most, uint32_t& least) {
    uint32_t factor, extra;
    GetPowerTmpBufferFactorSize(true, true, false, typeSize, factor, extra);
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
#define TILEWRIGHT_ONE_REPEAT(Name, ...)                                                 \
    inline bool Get##Name##MaxMinTmpSize(__VA_ARGS__, uint32_t& most, uint32_t& least) { \
        return (most = least = 256);                                                     \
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
TILEWRIGHT_ONE_REPEAT(ReduceProd, const ge::Shape&, ge::DataType, ReducePattern, bool, bool)
TILEWRIGHT_ONE_REPEAT(ReduceAny, const ge::Shape&, ge::DataType, ReducePattern, bool, bool)
TILEWRIGHT_ONE_REPEAT(ReduceAll, const ge::Shape&, ge::DataType, ReducePattern, bool, bool)
TILEWRIGHT_ONE_REPEAT(LayerNormGrad, const ge::Shape&, uint32_t, bool)
TILEWRIGHT_ONE_REPEAT(LayerNormGradBeta, const ge::Shape&, uint32_t, bool)
TILEWRIGHT_ONE_REPEAT(DeepNorm, const ge::Shape&, uint32_t, bool, bool)
TILEWRIGHT_ONE_REPEAT(AscendQuant, const ge::Shape&, uint32_t)
TILEWRIGHT_ONE_REPEAT(AscendDequant, const ge::Shape&, uint32_t)
TILEWRIGHT_ONE_REPEAT(AscendAntiQuant, const ge::Shape&, const ge::Shape&, bool, ge::DataType,
                      ge::DataType)
TILEWRIGHT_ONE_REPEAT(CumSum, const ge::Shape&, uint32_t, bool, bool)
TILEWRIGHT_ONE_REPEAT(DropOut, const ge::Shape&, uint32_t, bool)
TILEWRIGHT_ONE_REPEAT(Select, const ge::Shape&, const ge::Shape&, uint32_t, const ge::Shape&,
                      uint32_t, bool)
TILEWRIGHT_ONE_REPEAT(SelectWithBytesMask, const ge::Shape&, const ge::Shape&, uint32_t,
                      const ge::Shape&, uint32_t, bool)
TILEWRIGHT_ONE_REPEAT(Sort, const ge::Shape&, ge::DataType, ge::DataType, bool, const SortConfig&)
TILEWRIGHT_ONE_REPEAT(TopK, const platform_ascendc::PlatformAscendC&, int32_t, int32_t, bool, bool,
                      TopKMode, bool, uint32_t)
TILEWRIGHT_ONE_REPEAT(Pad, const ge::Shape&, uint32_t)
TILEWRIGHT_ONE_REPEAT(UnPad, const platform_ascendc::PlatformAscendC&, const ge::Shape&, uint32_t)
TILEWRIGHT_ONE_REPEAT(Transpose, const ge::Shape&, uint32_t, uint32_t)
TILEWRIGHT_ONE_REPEAT(ConfusionTranspose, const ge::Shape&, uint32_t, uint32_t)
TILEWRIGHT_ONE_REPEAT(TransData, const platform_ascendc::PlatformAscendC&, const ge::Shape&,
                      const ge::Shape&, ge::DataType, const TransDataConfig&)

// The same, where the two results are not the last parameters, or come one at a time.
inline bool GetRmsNormMaxMinTmpSize(const ge::Shape&, uint32_t, uint32_t& most, uint32_t& least,
                                    bool = false) {
    return (most = least = 256);
}
inline void GetSwiGLUMaxMinTmpSize(const ge::Shape&, uint32_t, uint32_t& most, uint32_t& least, bool) {
    most = least = 256;
}
inline void GetSoftMaxFlashV3MaxMinTmpSize(const ge::Shape&, uint32_t, uint32_t, uint32_t& most,
                                           uint32_t& least, bool, bool = false) {
    most = least = 256;
}
#define TILEWRIGHT_ONE_REPEAT_EACH(Name)                                              \
    template <class... Args> uint32_t Get##Name##MinTmpSize(const Args&...) { return 256; } \
    template <class... Args> uint32_t Get##Name##MaxTmpSize(const Args&...) { return 256; }
TILEWRIGHT_ONE_REPEAT_EACH(AscendAntiQuant)
TILEWRIGHT_ONE_REPEAT_EACH(DropOut)
TILEWRIGHT_ONE_REPEAT_EACH(Select)
TILEWRIGHT_ONE_REPEAT_EACH(SelectWithBytesMask)

// These need none.
inline void GetArangeMaxMinTmpSize(uint32_t& most, uint32_t& least) { most = least = 0; }
inline void GetArithProgressionMaxMinTmpSize(uint32_t& most, uint32_t& least) { most = least = 0; }
inline void GetSiluTmpSize(const ge::Shape&, uint32_t, bool, uint32_t& most, uint32_t& least) {
    most = least = 0;
}
inline void GetSwishTmpSize(const ge::Shape&, uint32_t, bool, uint32_t& most, uint32_t& least) {
    most = least = 0;
}
inline uint32_t GetConcatTmpSize(const platform_ascendc::PlatformAscendC&, uint32_t, uint32_t) {
    return 0;
}
inline uint32_t GetSortTmpSize(const platform_ascendc::PlatformAscendC&, uint32_t count, uint32_t) {
    return 8 * count;  // a record for each element
}

inline uint32_t GetSoftMaxMinTmpSize(const ge::Shape& shape, uint32_t, bool) {
    return std::max<uint32_t>(256, sizeof(float) * shape.GetDim(shape.GetDimNum() - 1));
}
inline uint32_t GetSoftMaxMaxTmpSize(const ge::Shape& shape, uint32_t, bool) {
    return std::max<uint32_t>(256, sizeof(float) * shape.GetShapeSize());
}

// SoftMax's relatives take its sizes, whatever their options are.
#define TILEWRIGHT_LIKE_SOFTMAX(Name)                                                           \
    template <class... Options> uint32_t Get##Name##MinTmpSize(const ge::Shape& s, Options...) { \
        return GetSoftMaxMinTmpSize(s, 0, false);                                               \
    }                                                                                           \
    template <class... Options> uint32_t Get##Name##MaxTmpSize(const ge::Shape& s, Options...) { \
        return GetSoftMaxMaxTmpSize(s, 0, false);                                               \
    }
TILEWRIGHT_LIKE_SOFTMAX(SoftMaxFlashV2)
TILEWRIGHT_LIKE_SOFTMAX(SoftMaxGrad)
TILEWRIGHT_LIKE_SOFTMAX(LogSoftMax)

}  // namespace AscendC
