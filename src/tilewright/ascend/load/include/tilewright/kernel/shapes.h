// The shape that a kernel may attach to a tensor, for the high-level APIs to read.
#pragma once

#include "language.h"

#ifndef K_MAX_SHAPE_DIM
#define K_MAX_SHAPE_DIM 8
#endif

namespace AscendC {

constexpr int32_t K_MAX_DIM = 8;

struct ShapeInfo {
    uint32_t shape[K_MAX_DIM] = {}, originalShape[K_MAX_DIM] = {};
    uint8_t shapeDim = 0, originalShapeDim = 0;
    DataFormat dataFormat = DataFormat::ND;

    ShapeInfo() {}
    ShapeInfo(uint8_t rank, const uint32_t* dims, DataFormat format = DataFormat::ND)
        : ShapeInfo(rank, dims, rank, dims, format) {}
    ShapeInfo(uint8_t rank, const uint32_t* dims, uint8_t originalRank,
              const uint32_t* originalDims, DataFormat format)
        : shapeDim(rank), originalShapeDim(originalRank), dataFormat(format) {
        for (int n = 0; n < min(+rank, K_MAX_DIM); ++n) shape[n] = dims[n];
        for (int n = 0; n < min(+originalRank, K_MAX_DIM); ++n) originalShape[n] = originalDims[n];
    }
};

inline int GetShapeSize(const ShapeInfo& info) {
    int size = 1;
    for (int n = 0; n < info.shapeDim; ++n) size *= info.shape[n];
    return size;
}

}  // namespace AscendC

namespace tilewright {

// Tensors are copied all the time, and few have a shape. So each distinct shape is kept once.
class HasShape {
public:
    AscendC::ShapeInfo GetShapeInfo() const { return kept_ ? kept_->info : AscendC::ShapeInfo(); }
    void SetShapeInfo(const AscendC::ShapeInfo& info) {
        static const Kept* newest = nullptr;
        constexpr size_t kBytes = offsetof(AscendC::ShapeInfo, dataFormat) + 1;
        for (kept_ = newest; kept_; kept_ = kept_->older) {
            if (std::memcmp(&kept_->info, &info, kBytes) == 0) return;
        }
        kept_ = newest = new Kept{info, newest};
    }

private:
    struct Kept {
        AscendC::ShapeInfo info;
        const Kept* older;
    };
    const Kept* kept_ = nullptr;
};

}  // namespace tilewright
