// Types of the high-level APIs that both sides name. A simulated routine runs in one step, so its
// tiling holds only its shape. Fields that a kernel may fill itself are there, and are not read.
#pragma once

#include <cstdint>

struct SoftMaxTiling {
    uint32_t srcM, srcK, srcSize, outMaxM, outMaxK, outMaxSize;
    uint32_t splitM, splitK, splitSize, reduceM, reduceK, reduceSize;
    uint32_t rangeM, tailM, tailSplitSize, tailReduceSize;
};
using LogSoftMaxTiling = SoftMaxTiling;

struct LayerNormTiling {
    uint32_t bLength, sLength, hLength, originalHLength;
};
using DeepNormTiling = LayerNormTiling;
using LayerNormGradTiling = LayerNormTiling;
using LayerNormGradBetaTiling = LayerNormTiling;
struct LayerNormSeparateTiling {
    uint32_t aLength, rLength;
};
struct RmsNormTiling {
    uint32_t bLength, sLength, hLength, originalHLength;
    float reciprocalOfHLength;
    uint32_t mainBshLength, mainBsLength, mainBsLengthAlign, loopRound, inputTailPos;
    uint32_t tailBshLength, tailBsLength;
};

struct PadTiling {
    uint32_t srcHeight, srcWidth, srcOriWidth;
};
using UnPadTiling = PadTiling;
struct ConfusionTransposeTiling {
    uint32_t batches, heads, rows, columns;
};
struct TopkTiling {
    int32_t tmpLocalSize;
};

namespace AscendC {

namespace tiling {
using ::ConfusionTransposeTiling, ::PadTiling, ::TopkTiling, ::UnPadTiling;
using ::DeepNormTiling, ::LayerNormGradBetaTiling, ::LayerNormGradTiling, ::RmsNormTiling;
using ::LayerNormSeparateTiling, ::LayerNormTiling, ::LogSoftMaxTiling, ::SoftMaxTiling;
}  // namespace tiling

enum class ReducePattern { AR, RA };
enum TopKMode { TOPK_NORMAL, TOPK_NSMALL };
enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC, NCDHW, NDC1HWC0, FRACTAL_Z_3D };
struct TransDataConfig {
    DataFormat srcFormat, dstFormat;
};
enum class SortType { RADIX_SORT, MERGE_SORT };
struct SortConfig {
    SortType type = SortType::RADIX_SORT;
    bool isDescend = false, hasSrcIndex = false, hasDstIndex = false;
};

}  // namespace AscendC
