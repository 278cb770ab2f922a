// What the tiling and inference functions are given. All contexts view one call.
#pragma once

#include "platform.h"
#include "types.h"

namespace gert {

struct ContinuousVector {
    void* data;
    size_t size;

    size_t GetSize() const { return size; }
    size_t GetCapacity() const { return size; }
    const void* GetData() const { return data; }
};

template <class T> struct TypedContinuousVector : ContinuousVector {
    const T* GetData() const { return static_cast<const T*>(data); }
};

// Attributes by their position in the definition. A number is stored as int64_t, float or bool.
struct RuntimeAttrs {
    void** values = nullptr;
    size_t count = 0;

    size_t GetAttrNum() const { return count; }
    template <class T> const T* GetAttrPointer(size_t index) const {
        return index < count ? static_cast<const T*>(values[index]) : nullptr;
    }
    auto GetInt(size_t index) const { return GetAttrPointer<int64_t>(index); }
    auto GetFloat(size_t index) const { return GetAttrPointer<float>(index); }
    auto GetBool(size_t index) const { return GetAttrPointer<bool>(index); }
    auto GetStr(size_t index) const { return GetAttrPointer<char>(index); }
    auto GetListInt(size_t index) const {
        return GetAttrPointer<TypedContinuousVector<int64_t>>(index);
    }
    auto GetListFloat(size_t index) const {
        return GetAttrPointer<TypedContinuousVector<float>>(index);
    }
};

// The tensors of one declared input or output: none if it is left out, several for a list.
struct AnchorInstanceInfo {
    size_t start, count;

    size_t GetInstanceStart() const { return start; }
    size_t GetInstanceNum() const { return count; }
};

class TilingData {
public:
    size_t GetCapacity() const { return sizeof data_; }
    size_t GetDataSize() const { return size_; }
    void SetDataSize(size_t size) { size_ = size; }
    void* GetData() { return data_; }
    template <class T> ge::graphStatus Append(const T* values, size_t count) {
        if (size_ + count * sizeof(T) > sizeof data_) return ge::GRAPH_FAILED;
        std::memcpy(data_ + size_, values, count * sizeof(T));
        size_ += count * sizeof(T);
        return ge::GRAPH_SUCCESS;
    }
    template <class T> ge::graphStatus Append(const T& value) { return Append(&value, 1); }

private:
    alignas(64) char data_[64 << 10] = {};
    size_t size_ = 0;
};

}  // namespace gert

namespace tilewright {

// The inputs or the outputs. A flat index counts the tensors that are present.
struct Tensors {
    gert::Tensor* all = nullptr;
    gert::AnchorInstanceInfo* declared = nullptr;
    size_t count = 0, declaredCount = 0;

    gert::Tensor* Flat(size_t index) const { return index < count ? all + index : nullptr; }
    const gert::AnchorInstanceInfo* Info(size_t index) const {
        return index < declaredCount ? declared + index : nullptr;
    }
    gert::Tensor* Member(size_t index, size_t member) const {
        const auto* info = Info(index);
        return info && member < info->count ? all + info->start + member : nullptr;
    }
};

struct HostCall {
    const char* type = "";
    Tensors inputs, outputs;
    gert::RuntimeAttrs attributes;
    fe::PlatFormInfos platform;
    void* compileInfo = nullptr;
    gert::TilingData tilingData;
    uint64_t key = 0;
    uint32_t cores = 0;
    size_t workspaces[16] = {}, workspaceCount = 0;
    bool clearsOutputs = false;
    uint32_t scheduleMode = 0;
    int64_t localMemoryBytes = -1;  // not stated
};
inline HostCall call;

}  // namespace tilewright

// Defines the four getters of an input's `What`, with `expression` of a gert::Tensor* `tensor`.
#define TILEWRIGHT_INPUT_GETTERS(What, expression)                                              \
    static auto Input##What(const Tensor* tensor) { return expression; }                        \
    auto GetInput##What(size_t index) const { return Input##What(Call().inputs.Flat(index)); }  \
    auto GetDynamicInput##What(size_t index, size_t member) const {                             \
        return Input##What(Call().inputs.Member(index, member));                                \
    }                                                                                           \
    auto GetRequiredInput##What(size_t index) const { return GetDynamicInput##What(index, 0); } \
    auto GetOptionalInput##What(size_t index) const { return GetDynamicInput##What(index, 0); }

namespace gert {

class ExtendedKernelContext {
protected:
    static tilewright::HostCall& Call() { return tilewright::call; }

public:
    const char* GetNodeName() const { return Call().type; }
    const char* GetNodeType() const { return Call().type; }
    const RuntimeAttrs* GetAttrs() const { return &Call().attributes; }
    size_t GetComputeNodeInputNum() const { return Call().inputs.count; }
    size_t GetComputeNodeOutputNum() const { return Call().outputs.count; }
    const AnchorInstanceInfo* GetIrInputInstanceInfo(size_t index) const {
        return Call().inputs.Info(index);
    }
    const AnchorInstanceInfo* GetIrOutputInstanceInfo(size_t index) const {
        return Call().outputs.Info(index);
    }
    const CompileTimeTensorDesc* GetOutputDesc(size_t index) const {
        return Call().outputs.Flat(index);
    }
    TILEWRIGHT_INPUT_GETTERS(Desc, static_cast<const CompileTimeTensorDesc*>(tensor))
    TILEWRIGHT_INPUT_GETTERS(Tensor, tensor)

    // The node's own description answers the same questions, under other names.
    const ExtendedKernelContext* GetComputeNodeInfo() const { return this; }
    size_t GetInputsNum() const { return Call().inputs.count; }
    size_t GetOutputsNum() const { return Call().outputs.count; }
    size_t GetIrInputsNum() const { return Call().inputs.declaredCount; }
    auto GetInputInstanceInfo(size_t index) const { return GetIrInputInstanceInfo(index); }
    auto GetOutputInstanceInfo(size_t index) const { return GetIrOutputInstanceInfo(index); }
};
using ComputeNodeInfo = ExtendedKernelContext;

class InferShapeContext : public ExtendedKernelContext {
public:
    TILEWRIGHT_INPUT_GETTERS(Shape, tensor ? &tensor->GetOriginShape() : nullptr)
    Shape* GetOutputShape(size_t index) const {
        Tensor* tensor = Call().outputs.Flat(index);
        return tensor ? &tensor->shape.MutableOriginShape() : nullptr;
    }
};

// Every shape is known here, so a function that takes this is compiled and never called.
class InferShapeRangeContext : public ExtendedKernelContext {
public:
    TILEWRIGHT_INPUT_GETTERS(ShapeRange, static_cast<const Range<Shape>*>(nullptr))
    Range<Shape>* GetOutputShapeRange(size_t) const { return nullptr; }
};

class InferDataTypeContext : public ExtendedKernelContext {
public:
    TILEWRIGHT_INPUT_GETTERS(DataType, tensor ? tensor->GetDataType() : ge::DT_UNDEFINED)
    ge::DataType GetOutputDataType(size_t index) const {
        return InputDataType(Call().outputs.Flat(index));
    }
    ge::graphStatus SetOutputDataType(size_t index, ge::DataType type) {
        Tensor* tensor = Call().outputs.Flat(index);
        if (tensor) tensor->SetDataType(type);
        return tensor ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
    }
};

class TilingParseContext : public ExtendedKernelContext {
public:
    fe::PlatFormInfos* GetPlatformInfo() const { return &Call().platform; }
    template <class T> T* GetCompiledInfo() const { return static_cast<T*>(Call().compileInfo); }
    const char* GetCompiledJson() const { return "{}"; }
};

class TilingContext : public ExtendedKernelContext {
public:
    TILEWRIGHT_INPUT_GETTERS(Shape, tensor ? &tensor->GetShape() : nullptr)
    const StorageShape* GetOutputShape(size_t index) const {
        return InputShape(Call().outputs.Flat(index));
    }

    fe::PlatFormInfos* GetPlatformInfo() const { return &Call().platform; }
    template <class T = void> const T* GetCompileInfo() const {
        return static_cast<T*>(Call().compileInfo);
    }
    int32_t GetDeterministic() const { return 0; }
    int32_t GetDeterministicLevel() const { return 0; }

    TilingData* GetRawTilingData() const { return &Call().tilingData; }
    template <class T> T* GetTilingData() const {
        if (sizeof(T) > GetRawTilingData()->GetCapacity()) return nullptr;
        GetRawTilingData()->SetDataSize(sizeof(T));
        return static_cast<T*>(GetRawTilingData()->GetData());
    }
    size_t* GetWorkspaceSizes(size_t count) const {
        if (count > std::size(Call().workspaces)) return nullptr;
        Call().workspaceCount = count;
        return Call().workspaces;
    }

    size_t GetWorkspaceNum() const { return 1; }

    // Every input is contiguous.
    bool InputIsView(size_t) const { return false; }
    const Stride* GetInputStride(size_t) const { return nullptr; }
    const Stride* GetDynamicInputStride(size_t, size_t) const { return nullptr; }
    int64_t GetInputOffset(size_t) const { return 0; }

    uint64_t GetTilingKey() const { return Call().key; }
    uint32_t GetBlockDim() const { return Call().cores; }
    ge::graphStatus SetTilingKey(uint64_t key) {
        Call().key = key;
        return ge::GRAPH_SUCCESS;
    }
    ge::graphStatus SetBlockDim(uint32_t cores) {
        Call().cores = cores;
        return ge::GRAPH_SUCCESS;
    }
    ge::graphStatus SetSimdNumBlocks(uint32_t cores) { return SetBlockDim(cores); }
    ge::graphStatus SetNeedAtomic(bool clears) {
        Call().clearsOutputs = clears;
        return ge::GRAPH_SUCCESS;
    }
    // Simulated cores always start together, and have all of UB.
    ge::graphStatus SetScheduleMode(uint32_t mode) {
        Call().scheduleMode = mode;
        return ge::GRAPH_SUCCESS;
    }
    uint32_t GetScheduleMode() const { return Call().scheduleMode; }
    ge::graphStatus SetLocalMemorySize(uint32_t bytes) {
        Call().localMemoryBytes = bytes;
        return ge::GRAPH_SUCCESS;
    }
    ge::graphStatus SetDynUBufSize(uint32_t bytes) { return SetLocalMemorySize(bytes); }
};

}  // namespace gert
