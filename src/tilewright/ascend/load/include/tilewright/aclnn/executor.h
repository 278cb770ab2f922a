// The executor: an aclnn function's first phase records steps in it, and the second runs them.
// A step is a launch of an operator, or an assignment of one view to another.
#pragma once

#include "objects.h"

namespace tilewright {

// An argument's tensors, as they were when the step was recorded. Numbers become constant tensors.
using Group = std::vector<aclTensor>;

struct Step {
    std::string type;  // of the operator; empty for an assignment
    std::vector<Group> inputs, attributes, outputs;
    bool isGenerated;  // whether the API makes views contiguous by itself
    Site site;
};

}  // namespace tilewright

struct aclOpExecutor {
    aclOpExecutor();
    ~aclOpExecutor();

    aclTensor* AllocTensor(const op::Shape& storageShape, const op::Shape& originalShape,
                           op::DataType type, op::Format storageFormat, op::Format originalFormat);
    aclTensor* AllocTensor(const op::Shape& shape, op::DataType type,
                           op::Format format = ge::FORMAT_ND) {
        return AllocTensor(shape, shape, type, format, format);
    }
    // Its shape comes later, from INFER_SHAPE.
    aclTensor* AllocTensor(op::DataType type, op::Format storageFormat, op::Format originalFormat) {
        return AllocTensor({}, {}, type, storageFormat, originalFormat);
    }
    // Zeros, which the API fills through GetStorageAddr before it records a step with them.
    aclTensor* AllocHostTensor(const op::Shape& shape, op::DataType type,
                               op::Format = ge::FORMAT_ND);
    aclTensor* CreateView(const aclTensor* tensor, const op::Shape& shape, int64_t offset);
    aclTensor* CreateView(const aclTensor* tensor, const op::Shape& shape,
                          const op::Shape& storageShape, const op::Strides& strides,
                          int64_t offset);

    aclIntArray* AllocIntArray(const int64_t* values, uint64_t count) {
        return Keep(aclIntArray(values, count));
    }
    aclFloatArray* AllocFloatArray(const float* values, uint64_t count) {
        return Keep(aclFloatArray(values, count));
    }
    aclBoolArray* AllocBoolArray(const bool* values, uint64_t count) {
        return Keep(aclBoolArray(values, count));
    }
    aclTensorList* AllocTensorList(const aclTensor* const* members, uint64_t count) {
        return Keep(aclTensorList(members, count));
    }
    aclScalarList* AllocScalarList(const aclScalar* const* members, uint64_t count) {
        return Keep(aclScalarList(members, count));
    }
    aclScalar* AllocScalar(const void* value, op::DataType type) {
        return Keep(aclScalar(value, type));
    }
    template <class T> aclScalar* AllocScalar(T value) { return AllocScalar(&value, TypeOf<T>()); }

    template <class T>
    const aclTensor* ConvertToTensor(const T* values, uint64_t count, op::DataType type) {
        return Constant(values, TypeOf<T>(), count, type);
    }
    template <class T>
    const aclTensor* ConvertToTensor(const tilewright::Array<T>* array, op::DataType type) {
        return array ? ConvertToTensor(array->GetData(), array->Size(), type) : nullptr;
    }
    const aclTensor* ConvertToTensor(const aclScalar* scalar, op::DataType type) {
        return scalar ? Constant(scalar->GetData(), scalar->GetDataType(), 1, type) : nullptr;
    }

    uint64_t GetWorkspaceSize() const { return workspaceBytes; }
    void AbandonCache(bool = false) {}

    // What follows is Tilewright's own.

    template <class T> T* Keep(const T& object) {
        const auto kept = std::make_shared<T>(object);
        objects.push_back(kept);
        return kept.get();
    }
    template <class T> static op::DataType TypeOf() {
        return op::DataType(tilewright::DTypeCode<T>());
    }
    const aclTensor* Constant(const void* values, op::DataType from, uint64_t count,
                              op::DataType to);
    void Assign(const aclTensor* target, const aclTensor* source,
                tilewright::Site site = tilewright::Site());
    aclnnStatus Add(const tilewright::Step& step);

    std::vector<std::shared_ptr<void>> objects;
    std::vector<tilewright::Step> steps;
    uint64_t workspaceBytes = 0;
    bool isRepeatable = false;
};

class UniqueExecutor {
public:
    aclOpExecutor* get() const { return executor_.get(); }
    aclOpExecutor* operator->() const { return get(); }
    void ReleaseTo(aclOpExecutor** executor) { *executor = executor_.release(); }

private:
    std::unique_ptr<aclOpExecutor> executor_ = std::make_unique<aclOpExecutor>();
};

namespace op {
enum CoreType { AI_CORE, AI_CPU };
inline const aclTensor* CopyToNpu(const aclTensor* constant, aclOpExecutor*) { return constant; }
}  // namespace op

namespace tilewright {

// What OP_INPUT, OP_OUTPUT and OP_ATTR make. They may come in any order.
struct Section {
    enum Role { kInputs, kAttributes, kOutputs, kIgnored } role;
    Arguments arguments;
};

Step MakeStep(const char* type, std::initializer_list<Section> sections, Site site = Site());
aclnnStatus InferShapes(const char* type, std::initializer_list<Section> sections,
                        Site site = Site());

}  // namespace tilewright

#define CREATE_EXECUTOR() UniqueExecutor()
#define OP_INPUT(...)                                   \
    ::tilewright::Section {                             \
        ::tilewright::Section::kInputs, { __VA_ARGS__ } \
    }
#define OP_OUTPUT(...)                                   \
    ::tilewright::Section {                              \
        ::tilewright::Section::kOutputs, { __VA_ARGS__ } \
    }
#define OP_ATTR(...)                                        \
    ::tilewright::Section {                                 \
        ::tilewright::Section::kAttributes, { __VA_ARGS__ } \
    }
#define OP_OPTION(...)                      \
    ::tilewright::Section {                 \
        ::tilewright::Section::kIgnored, {} \
    }
#define OP_MODE OP_OPTION
#define OP_WORKSPACE OP_OPTION
#define OP_OUTSHAPE OP_OPTION
#define ADD_TO_LAUNCHER_LIST_AICORE(Type, ...) \
    executor->Add(::tilewright::MakeStep(#Type, {__VA_ARGS__}))
#define ADD_TO_LAUNCHER_LIST_AICPU(Type, ...) \
    (::tilewright::Missing("the AI CPU, on which this " #Type " runs"), 0)
#define INFER_SHAPE(Type, ...) ::tilewright::InferShapes(#Type, {__VA_ARGS__})

// For the AI CPU's branch of an API, which has to compile.
namespace ge {
enum UnknowShapeOpType {
    DEPEND_IN_SHAPE = 1,
    DEPEND_CONST_VALUE,
    DEPEND_SHAPE_RANGE,
    DEPEND_COMPUTE
};
}
namespace op::internal {
struct AicpuTaskSpace {
    template <class... Args> explicit AicpuTaskSpace(const Args&...) {}
    void SetRef(size_t, bool = true) {}
};
}  // namespace op::internal

// Registration, caching and profiling have nothing to do here.
#define OP_TYPE_REGISTER(Type) static_assert(true)
#define L0_DFX(...)
#define L2_DFX_PHASE_1(...)
#define L2_DFX_PHASE_2(...)
