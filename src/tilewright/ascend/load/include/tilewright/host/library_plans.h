// The tiling functions of the high-level APIs. Each notes the shape that its routine will need.
#pragma once

#include "../library_tiling.h"
#include "platform.h"
#include "types.h"

namespace tilewright {

// The size of an axis that is counted from the end: the last is 1. A missing axis has the size 1.
inline uint32_t FromEnd(const ge::Shape& shape, size_t axis) {
    return axis <= shape.GetDimNum() ? shape.GetDim(shape.GetDimNum() - axis) : 1;
}

template <class Tiling>
bool PlanNorm(const ge::Shape& shape, const ge::Shape& original, Tiling& tiling) {
    tiling = {FromEnd(shape, 3), FromEnd(shape, 2), FromEnd(shape, 1), FromEnd(original, 1)};
    return true;
}

}  // namespace tilewright

namespace AscendC {

inline void SoftMaxTilingFunc(const ge::Shape& shape, uint32_t, uint32_t, SoftMaxTiling& tiling) {
    tiling.srcK = shape.GetDim(shape.GetDimNum() - 1);
    tiling.srcM = shape.GetShapeSize() / tiling.srcK;
}

inline void SoftMaxFlashV2TilingFunc(const ge::Shape& shape, uint32_t, uint32_t, uint32_t,
                                     SoftMaxTiling& tiling, bool, bool = false, bool = false) {
    SoftMaxTilingFunc(shape, 0, 0, tiling);
}
inline void SoftMaxFlashV3TilingFunc(const ge::Shape& shape, uint32_t, uint32_t, uint32_t,
                                     SoftMaxTiling& tiling, bool, bool = false) {
    SoftMaxTilingFunc(shape, 0, 0, tiling);
}
inline void LogSoftMaxTilingFunc(const ge::Shape& shape, uint32_t, uint32_t, SoftMaxTiling& tiling) {
    SoftMaxTilingFunc(shape, 0, 0, tiling);
}
inline void SoftMaxGradTilingFunc(const ge::Shape& shape, uint32_t, uint32_t, SoftMaxTiling& tiling,
                                  bool = false) {
    SoftMaxTilingFunc(shape, 0, 0, tiling);
}

// A fourth size is the length of a row before it was padded.
inline void GetLayerNormNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool,
                                     LayerNormTiling& tiling) {
    const auto size = [&](size_t axis) { return uint32_t(shape.GetDim(axis)); };
    if (shape.GetDimNum() == 4) tiling = {size(0), size(1), size(2), size(3)};
    else tilewright::PlanNorm(shape, shape, tiling);
}
inline void GetLayerNormGradNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool,
                                         LayerNormTiling& tiling) {
    GetLayerNormNDTilingInfo(shape, 0, 0, false, tiling);
}
inline void GetLayerNormGradBetaNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool,
                                             LayerNormTiling& tiling) {
    GetLayerNormNDTilingInfo(shape, 0, 0, false, tiling);
}
inline void GetLayerNormNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool, bool,
                                     LayerNormSeparateTiling& tiling) {
    tiling = {tilewright::FromEnd(shape, 2), tilewright::FromEnd(shape, 1)};
}
inline bool GetRmsNormTilingInfo(const ge::Shape& shape, const ge::Shape& original, uint32_t,
                                 uint32_t, RmsNormTiling& tiling, bool = false) {
    return tilewright::PlanNorm(shape, original, tiling);
}
inline bool GetDeepNormTilingInfo(const ge::Shape& shape, const ge::Shape& original, uint32_t,
                                  uint32_t, bool, bool, DeepNormTiling& tiling) {
    return tilewright::PlanNorm(shape, original, tiling);
}

inline void PadTilingFunc(const ge::Shape& shape, const ge::Shape& original, uint32_t, uint32_t,
                          PadTiling& tiling) {
    using tilewright::FromEnd;
    tiling = {FromEnd(shape, 2), FromEnd(shape, 1), FromEnd(original, 1)};
}
inline void UnPadTilingFunc(const ge::Shape& shape, uint32_t, uint32_t, UnPadTiling& tiling) {
    PadTilingFunc(shape, shape, 0, 0, tiling);
}

inline void GetTransposeTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, uint32_t,
                                   ConfusionTransposeTiling& tiling) {
    using tilewright::FromEnd;
    tiling = {FromEnd(shape, 4), FromEnd(shape, 3), FromEnd(shape, 2), FromEnd(shape, 1)};
}
inline void GetConfusionTransposeTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, uint32_t,
                                            ConfusionTransposeTiling& tiling) {
    GetTransposeTilingInfo(shape, 0, 0, 0, tiling);
}

inline bool TopKTilingFunc(const platform_ascendc::PlatformAscendC&, int32_t inner, int32_t,
                           int32_t k, uint32_t, bool, TopKMode, bool, TopkTiling& tiling) {
    tiling = {};
    return inner % 32 == 0 && 0 < k && k <= inner;
}

}  // namespace AscendC
