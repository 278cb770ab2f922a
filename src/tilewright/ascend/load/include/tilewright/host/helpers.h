// The helpers that operator repositories share, and the sizes of the high-level APIs' scratch.
#pragma once

#include "../library_tiling.h"
#include "context.h"

namespace Ops::Base {

template <class T> constexpr T FloorDiv(T a, tilewright::Fallback<tilewright::Given<T>> b) {
    return b.value == 0 ? a : a / b.value;
}
template <class T> constexpr T CeilDiv(T a, tilewright::Fallback<tilewright::Given<T>> b) {
    return b.value == 0 ? a : a / b.value + (a % b.value != 0 && (a > 0) == (b.value > 0));
}
template <class T> constexpr T FloorAlign(T a, tilewright::Fallback<tilewright::Given<T>> b) {
    return b.value == 0 ? 0 : a / b.value * b.value;
}
template <class T> constexpr T CeilAlign(T a, tilewright::Fallback<tilewright::Given<T>> b) {
    return Base::CeilDiv<T>(a, b) * b.value;
}

using AnyContext = tilewright::Fallback<const gert::ExtendedKernelContext*>;
constexpr uint32_t GetUbBlockSize(AnyContext) { return 32; }
constexpr uint32_t GetVRegSize(AnyContext) { return 256; }
constexpr uint32_t GetCacheLineSize(AnyContext) { return 512; }
inline uint32_t GetAivCoreNum(AnyContext) { return tilewright::TheChip().vectorCores; }
inline uint32_t GetUbSize(AnyContext) { return tilewright::TheChip().ubBytes; }
inline uint32_t GetWorkspaceSize(AnyContext) { return tilewright::TheChip().systemWorkspaceBytes; }

// The rest are templates, so that a project's own copy wins and is no second definition.
template <class = void> std::string ToString(ge::DataType type) {
    return ge::TypeUtils::DataTypeToSerialString(type);
}
template <class = void> std::string ToString(ge::Format format) {
    return ge::TypeUtils::FormatToSerialString(format);
}
template <class = void> std::string ToString(const gert::Shape& shape) {
    std::string text = "[";
    for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) {
        text += (axis ? ", " : "") + std::to_string(shape[axis]);
    }
    return text + "]";
}

template <class = void>
bool IsUnknownRank(const gert::Shape& shape) {
    return shape == gert::Shape{ge::UNKNOWN_DIM_NUM};
}
template <class = void>
bool IsUnknownShape(const gert::Shape& shape) { return shape.GetShapeSize() < 0; }
template <class = void>
void SetUnknownRank(gert::Shape& shape) { shape = {ge::UNKNOWN_DIM_NUM}; }
template <class = void>
void SetUnknownShape(int64_t rank, gert::Shape& shape) {
    for (shape.SetScalar(); rank > 0; --rank) shape.AppendDim(ge::UNKNOWN_DIM);
}

template <class = void>
bool BroadcastShape(const gert::Shape* a, const gert::Shape* b, gert::Shape* result) {
    if (a->GetDimNum() < b->GetDimNum()) std::swap(a, b);
    gert::Shape wide = *a;
    for (size_t axis = 0; axis < b->GetDimNum(); ++axis) {
        int64_t& size = wide[a->GetDimNum() - b->GetDimNum() + axis];
        if (size == 1) size = (*b)[axis];
        else if ((*b)[axis] != 1 && (*b)[axis] != size) return false;
    }
    *result = wide;
    return true;
}

// Gives every output the broadcast shape of the first `inputs` inputs.
template <class = void>
ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context, size_t inputs) {
    gert::Shape shape;
    for (size_t input = 0; input < inputs; ++input) {
        if (!BroadcastShape(&shape, context->GetInputShape(input), &shape)) return ge::GRAPH_FAILED;
    }
    for (size_t output = 0; output < context->GetComputeNodeOutputNum(); ++output) {
        *context->GetOutputShape(output) = shape;
    }
    return ge::GRAPH_SUCCESS;
}
template <class = void>
ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context) {
    return InferShape4Broadcast(context, context->GetComputeNodeInputNum());
}
template <class = void>
ge::graphStatus InferShape4Elewise(gert::InferShapeContext* context) {
    return InferShape4Broadcast(context, 1);
}

}  // namespace Ops::Base

namespace tilewright::tiling_helpers {

// A template, so that it loses against a project's own copy.
template <class... None> const gert::Shape& EnsureNotScalar(const gert::Shape& shape, None...) {
    static const gert::Shape one{1};
    return shape.IsScalar() ? one : shape;
}

// Register-level chips are not simulated.
constexpr bool IsRegbaseSocVersion(Ops::Base::AnyContext) { return false; }

}  // namespace tilewright::tiling_helpers

namespace Ops {
namespace Base {
using namespace tilewright::tiling_helpers;
}
namespace NN::OpTiling {
using namespace tilewright::tiling_helpers;
}
namespace Math::OpTiling {
using namespace tilewright::tiling_helpers;
}
namespace Cv::OpTiling {
using namespace tilewright::tiling_helpers;
}
namespace Transformer::OpTiling {
using namespace tilewright::tiling_helpers;
}
}  // namespace Ops

namespace ops {
using Ops::Base::CeilAlign, Ops::Base::CeilDiv, Ops::Base::FloorAlign, Ops::Base::FloorDiv;
}

// Projects open these namespaces, whether or not they use a name in them.
namespace optiling {}
namespace matmul_tiling {}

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

}  // namespace AscendC
