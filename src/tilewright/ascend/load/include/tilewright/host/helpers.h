// The helpers that operator repositories share: chip queries, shape inference and constant inputs.
// A checkout may bring its own copies, so ours are written to give way to those.
#pragma once

#include "../rounding.h"
#include "context.h"

namespace Ops::Base {

// A half, made from its bits or from a float.
struct fp16_t {
    uint16_t val = 0;

    fp16_t(uint16_t bits = 0) : val(bits) {}
    fp16_t(float value) : val(tilewright::ShortFloat<10>(value).bits) {}
    operator float() const { return tilewright::FromBits<tilewright::ShortFloat<10>>(val); }
};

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

template <class T> bool IsFloatEqual(T a, tilewright::Fallback<tilewright::NonDeduced<T>> b) {
    return (a < b.value ? b.value - a : a - b.value) <= std::numeric_limits<T>::epsilon();
}

// The subject of a log line. Ours name no subject, so any text will do.
template <class Subject> std::string GetOpInfo(const Subject&) { return tilewright::call.type; }
template <class = void> const char* GetSafeStr(const std::string& text) { return text.c_str(); }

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

// Reduces the listed axes, which may count from the end. An empty list stands for all.
template <class T>
ge::graphStatus ReduceDims(const gert::Shape& shape, const T* axes, int32_t count, bool keeps,
                           gert::Shape& result) {
    const int64_t rank = shape.GetDimNum();
    std::set<int64_t> reduced;
    for (const T* axis = axes; axis < axes + count; ++axis) {
        const int64_t limit = std::max<int64_t>(rank, 1);
        if (*axis < -limit || *axis >= limit) return ge::GRAPH_FAILED;
        reduced.insert(*axis < 0 ? *axis + rank : *axis);
    }
    gert::Shape rest;
    for (int64_t axis = 0; axis < rank; ++axis) {
        if (count > 0 && !reduced.count(axis)) rest.AppendDim(shape[axis]);
        else if (keeps) rest.AppendDim(1);
    }
    result = rest;
    return ge::GRAPH_SUCCESS;
}
template <class T>
ge::graphStatus ReduceDimsWithKeepDims(const gert::Shape* shape, const T* axes, int32_t count,
                                       gert::Shape* result) {
    return ReduceDims(*shape, axes, count, true, *result);
}
template <class T>
ge::graphStatus ReduceDimsWithoutKeepDims(const gert::Shape* shape, const T* axes, int32_t count,
                                          gert::Shape* result) {
    return ReduceDims(*shape, axes, count, false, *result);
}

// The values of an integer input, by its position in the definition.
template <class Context> bool GetConstIntToShape(Context* context, size_t input, gert::Shape& values) {
    const gert::Tensor* tensor = context->GetRequiredInputTensor(input);
    if (!tensor || !tensor->GetAddr() || tensor->GetShapeSize() > gert::Shape::kMaxDimNum) return false;
    const int type = tensor->GetDataType();
    const bool isWide = type == C_DT_INT64 || type == C_DT_UINT64;
    if (!isWide && type != C_DT_INT32 && type != C_DT_UINT32) return false;
    values.SetScalar();
    for (int64_t n = 0; n < tensor->GetShapeSize(); ++n) {
        if (isWide) values.AppendDim(tensor->GetData<int64_t>()[n]);
        else if (type == C_DT_INT32) values.AppendDim(tensor->GetData<int32_t>()[n]);
        else values.AppendDim(tensor->GetData<uint32_t>()[n]);
    }
    return true;
}
template <class Context, class T> bool GetConstInt(Context* context, size_t input, T& value) {
    gert::Shape values;
    if (!Base::GetConstIntToShape(context, input, values) || values.IsScalar()) return false;
    value = values[0];
    return true;
}

// Tiling code that also serves the 950 fills these in before it checks which chip it is on.
struct BroadcastCompileInfo {
    bool isAscendC = false;
    uint64_t coreNum = 0, ubSize = 0;
};
struct ElewiseCompileInfo : BroadcastCompileInfo {};

// The 950's atvoss templates are not simulated, but headers that serve all chips name these.
class ElewiseBaseTiling;
struct EleBaseTilingData {};
struct EleBaseTilingDataV2 {};
struct ReduceOpCompileInfo {
    uint64_t vectorCoreNum = 0, ubSize = 0, cacheLineSize = 0, ubBlockSize = 0, vRegSize = 0;
};
template <class = void> uint32_t GetSimtMaxThreadNum(AnyContext) { return 0; }

}  // namespace Ops::Base

namespace tilewright::tiling_helpers {

// A template, so that it loses against a project's own copy.
template <class... None> const gert::Shape& EnsureNotScalar(const gert::Shape& shape, None...) {
    static const gert::Shape one{1};
    return shape.IsScalar() ? one : shape;
}

inline bool IsRegbaseSocVersion(Ops::Base::AnyContext) {
    return platform_ascendc::PlatformAscendC(nullptr).GetCurNpuArch() == NpuArch::DAV_3510;
}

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
