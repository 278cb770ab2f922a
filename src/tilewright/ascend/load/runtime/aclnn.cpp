// aclnn: the objects that callers create, and the executor. A step is sent to Python as a line for
// each tensor, then a request; programs/aclnn.py loads the operator and launches it.
#include "tilewright/aclnn.h"

#include <execinfo.h>

#include "acl.h"

namespace tilewright {
namespace {

// Calls `use` with a null pointer to the C++ type of a dtype.
template <class Use> void WithType(op::DataType type, const Use& use) {
    const auto tryEach = [&](auto*... tags) {
        return ((type == aclOpExecutor::TypeOf<std::remove_pointer_t<decltype(tags)>>() &&
                 (use(tags), true)) ||
                ...);
    };
    if (!tryEach((float*)0, (op::fp16_t*)0, (op::bfloat16*)0, (double*)0, (bool*)0, (int8_t*)0,
                 (uint8_t*)0, (int16_t*)0, (uint16_t*)0, (int32_t*)0, (uint32_t*)0, (int64_t*)0,
                 (uint64_t*)0))
        Missing("scalars of a dtype that is no plain number");
}

void Convert(const void* source, op::DataType from, void* target, op::DataType to, size_t count) {
    WithType(from, [&](auto* sourceTag) {
        const auto* values = static_cast<const std::remove_pointer_t<decltype(sourceTag)>*>(source);
        WithType(to, [&](auto* tag) {
            std::copy(values, values + count, static_cast<decltype(tag)>(target));
        });
    });
}

aclTensor NewTensor(const op::Shape& shape, op::DataType type, op::Format format = ge::FORMAT_ND) {
    aclTensor tensor{std::make_shared<Storage>(), type, {}, shape, shape, format, format, format};
    tensor.SetViewShape(shape);
    return tensor;
}

aclTensor ConstantOf(const void* values, op::DataType type, int64_t count) {
    aclTensor tensor = NewTensor({count}, type);
    const char* bytes = static_cast<const char*>(values);
    tensor.storage->constant.assign(bytes, bytes + count * op::TypeSize(type));
    return tensor;
}

template <class T> Group GroupOfArray(const void* given) {
    const T& array = *static_cast<const T*>(given);
    using Element = std::decay_t<decltype(array[0])>;
    return {ConstantOf(array.GetData(), aclOpExecutor::TypeOf<Element>(), array.Size())};
}

Group GroupOfScalars(const aclScalarList& list) {
    if (list.Size() == 0) return {};
    const op::DataType type =
        op::IsFloatingType(list[0]->GetDataType()) ? ge::DT_DOUBLE : ge::DT_INT64;
    std::vector<int64_t> words(list.Size());
    for (size_t i = 0; i < words.size(); ++i)
        Convert(list[i]->GetData(), list[i]->GetDataType(), &words[i], type, 1);
    return {ConstantOf(words.data(), type, words.size())};
}

Group GroupOf(const Argument& argument) {
    const void* given = argument.pointer;
    if (argument.kind == Argument::kInt) return {ConstantOf(&argument.integer, ge::DT_INT64, 1)};
    if (argument.kind == Argument::kFloat) return {ConstantOf(&argument.real, ge::DT_DOUBLE, 1)};
    switch (given ? argument.kind : Argument::kNone) {
        case Argument::kTensor: return {*static_cast<const aclTensor*>(given)};
        case Argument::kTensors: {
            const auto& list = *static_cast<const aclTensorList*>(given);
            Group members;
            for (size_t i = 0; i < list.Size(); ++i) {
                if (list[i]) members.push_back(*list[i]);
            }
            return members;
        }
        case Argument::kScalar: {
            const auto& scalar = *static_cast<const aclScalar*>(given);
            return {ConstantOf(scalar.GetData(), scalar.GetDataType(), 1)};
        }
        case Argument::kScalars: return GroupOfScalars(*static_cast<const aclScalarList*>(given));
        case Argument::kInts: return GroupOfArray<aclIntArray>(given);
        case Argument::kFloats: return GroupOfArray<aclFloatArray>(given);
        case Argument::kBools: return GroupOfArray<aclBoolArray>(given);
        case Argument::kText:
            return {ConstantOf(given, ge::DT_UINT8, strlen(static_cast<const char*>(given)))};
        default: return {};
    }
}

void SendTensor(const aclTensor& tensor) {
    const Storage& storage = *tensor.storage;
    const Wire wire;
    wire.Begin("Tensor", Site());
    wire.Bytes(storage.constant.data(), storage.constant.size());
    Put(wire, intptr_t(storage.address)), Put(wire, storage.temporary);
    Put(wire, int(tensor.type)), Put(wire, int(tensor.storageFormat)), Put(wire, tensor.offset);
    for (int64_t size : op::ToShapeVector(tensor.viewShape)) Put(wire, size);
    for (int64_t stride : tensor.strides) Put(wire, stride);
    wire.End();
}

// Python answers with an aclnnStatus, and then with whatever else the request asks for.
aclnnStatus Request(const char* name, const Step& step) {
    for (const auto* groups : {&step.inputs, &step.attributes, &step.outputs}) {
        Send("Section", step.site);
        for (const Group& group : *groups) {
            Send("Group", step.site);
            for (const aclTensor& tensor : group) SendTensor(tensor);
        }
    }
    Send(name, step.site, step.type.c_str(), step.isGenerated);
    const aclnnStatus status = ReceiveWord();
    return status ? Refuse(status, (step.type + " refuses its arguments; see stderr").c_str())
                  : status;
}

std::set<aclOpExecutor*>& LiveExecutors() {
    static auto& executors = *new std::set<aclOpExecutor*>;
    return executors;
}

// Programs often destroy a list and then its members as well, which the toolkit survives.
std::set<const void*>& LiveObjects() {
    static auto& objects = *new std::set<const void*>;
    return objects;
}

template <class T> T* Create(const T& object) {
    const auto lock = LockRuntime();
    T* created = new T(object);
    LiveObjects().insert(created);
    return created;
}

template <class T> aclnnStatus Destroy(const T* object) {
    const auto lock = LockRuntime();
    if (!LiveObjects().erase(object)) return OK;
    if constexpr (std::is_same_v<T, aclTensorList> || std::is_same_v<T, aclScalarList>) {
        for (size_t i = 0; i < object->Size(); ++i) Destroy((*object)[i]);
    }
    delete object;
    return OK;
}

}  // namespace

Step MakeStep(const char* type, std::initializer_list<Section> sections, Site site) {
    Step step{type, {}, {}, {}, false, site};
    std::vector<Group>* byRole[] = {&step.inputs, &step.attributes, &step.outputs, nullptr};
    for (const Section& section : sections) {
        for (const Argument& argument : section.arguments)
            byRole[section.role]->push_back(GroupOf(argument));
    }
    return step;
}

aclnnStatus InferShapes(const char* type, std::initializer_list<Section> sections, Site site) {
    const auto lock = LockRuntime();
    if (const aclnnStatus status = Request("InferShapes", MakeStep(type, sections, site)))
        return status;
    const auto receive = [](const aclTensor* tensor) {
        op::Shape shape;
        for (int64_t rank = ReceiveWord(); rank > 0; --rank) shape.AppendDim(ReceiveWord());
        tensor->SetViewShape(tensor->storageShape = tensor->originalShape = shape);
    };
    for (const Section& section : sections) {
        for (const Argument& output : section.arguments) {
            if (section.role != Section::kOutputs || !output.pointer) continue;
            if (output.kind == Argument::kTensor)
                receive(static_cast<const aclTensor*>(output.pointer));
            if (output.kind != Argument::kTensors) continue;
            const auto& list = *static_cast<const aclTensorList*>(output.pointer);
            for (size_t i = 0; i < list.Size(); ++i) receive(list[i]);
        }
    }
    return OK;
}

aclnnStatus PlanOperator(const char* type, Arguments inputs, Arguments attributes,
                         Arguments outputs, uint64_t* workspaceSize, aclOpExecutor** executor) {
    OP_CHECK_COMM_INPUT(workspaceSize, executor);
    Step step = MakeStep(type, {{Section::kInputs, inputs},
                                {Section::kAttributes, attributes},
                                {Section::kOutputs, outputs}});
    step.isGenerated = true;
    UniqueExecutor fresh;
    if (const aclnnStatus status = fresh->Add(step)) return status;
    *workspaceSize = fresh->GetWorkspaceSize();
    fresh.ReleaseTo(executor);
    return OK;
}

}  // namespace tilewright

using namespace tilewright;

// The executor

aclOpExecutor::aclOpExecutor() { LockRuntime(), LiveExecutors().insert(this); }
aclOpExecutor::~aclOpExecutor() { LockRuntime(), LiveExecutors().erase(this); }

aclTensor* aclOpExecutor::AllocTensor(const op::Shape& storageShape, const op::Shape& originalShape,
                                      op::DataType type, op::Format storageFormat,
                                      op::Format originalFormat) {
    aclTensor* tensor = Keep(NewTensor(originalShape, type, originalFormat));
    tensor->storageShape = storageShape, tensor->storageFormat = storageFormat;
    tensor->storage->temporary = objects.size();
    return tensor;
}

aclTensor* aclOpExecutor::AllocHostTensor(const op::Shape& shape, op::DataType type,
                                          op::Format format) {
    aclTensor* tensor = Keep(NewTensor(shape, type, format));
    tensor->storage->constant.resize(tensor->Size() * op::TypeSize(type));
    return tensor;
}

aclTensor* aclOpExecutor::CreateView(const aclTensor* tensor, const op::Shape& shape,
                                     int64_t offset) {
    aclTensor* view = Keep(*tensor);
    view->SetViewShape(view->storageShape = view->originalShape = shape);
    view->offset = offset;
    return view;
}

aclTensor* aclOpExecutor::CreateView(const aclTensor* tensor, const op::Shape& shape,
                                     const op::Shape& storageShape, const op::Strides& strides,
                                     int64_t offset) {
    aclTensor* view = CreateView(tensor, shape, offset);
    view->storageShape = storageShape, view->strides = strides;
    return view;
}

const aclTensor* aclOpExecutor::Constant(const void* values, op::DataType from, uint64_t count,
                                         op::DataType to) {
    std::vector<char> converted(count * op::TypeSize(to));
    Convert(values, from, converted.data(), to, count);
    return Keep(ConstantOf(converted.data(), to, count));
}

void aclOpExecutor::Assign(const aclTensor* target, const aclTensor* source, Site site) {
    steps.push_back({"", {{*source}}, {}, {{*target}}, false, site});
}

aclnnStatus aclOpExecutor::Add(const Step& step) {
    const auto lock = LockRuntime();
    if (const aclnnStatus status = Request("PlanOperator", step)) return status;
    workspaceBytes = std::max<uint64_t>(workspaceBytes, ReceiveWord());  // the steps run in turn
    steps.push_back(step);
    return OK;
}

aclnnStatus CommonOpExecutorRun(void* workspace, uint64_t size, aclOpExecutor* executor,
                                aclrtStream stream) {
    const auto lock = LockRuntime();
    TILEWRIGHT_REQUIRE(LiveExecutors().count(executor), return ACLNN_ERR_PARAM_NULLPTR,
                       "the executor is null or used up; call GetWorkspaceSize before each run")
    void* frames[3] = {};  // this function, the aclnn function, and its caller
    backtrace(frames, std::size(frames));
    Enqueue(stream, NewTask([steps = executor->steps, caller = frames[2], workspace, size] {
                Send("BeginSteps", Site(), intptr_t(caller), intptr_t(workspace), size);
                for (const Step& step : steps)
                    Request(step.type.empty() ? "Assign" : "RunOperator", step);
            }));
    if (!executor->isRepeatable) delete executor;
    return OK;
}

aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* executor) {
    return executor->isRepeatable = true, OK;
}

aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor) {
    const auto lock = LockRuntime();
    if (LiveExecutors().count(executor)) delete executor;
    return OK;
}

// The caller's objects

aclnnStatus aclnnInit(const char*) { return OK; }
aclnnStatus aclnnFinalize() { return OK; }

aclTensor* aclCreateTensor(const int64_t* viewDims, uint64_t viewRank, aclDataType type,
                           const int64_t* strides, int64_t offset, aclFormat format,
                           const int64_t* storageDims, uint64_t storageRank, void* data) {
    if ((viewRank && !viewDims) || (storageRank && !storageDims) || viewRank > op::MAX_DIM_NUM)
        return nullptr;
    op::Shape shape;
    op::ToShape(viewDims, viewRank, shape);
    aclTensor tensor = NewTensor(shape, op::ToOpDataType(type), op::Format(format));
    if (storageDims) op::ToShape(storageDims, storageRank, tensor.storageShape);
    if (strides) tensor.strides.assign(strides, strides + viewRank);
    tensor.offset = offset, tensor.storage->address = data;
    return Create(tensor);
}

aclScalar* aclCreateScalar(void* value, aclDataType type) {
    return value ? Create(aclScalar(value, op::ToOpDataType(type))) : nullptr;
}
aclIntArray* aclCreateIntArray(const int64_t* values, uint64_t n) {
    return Create(aclIntArray(values, n));
}
aclFloatArray* aclCreateFloatArray(const float* values, uint64_t n) {
    return Create(aclFloatArray(values, n));
}
aclBoolArray* aclCreateBoolArray(const bool* values, uint64_t n) {
    return Create(aclBoolArray(values, n));
}
aclTensorList* aclCreateTensorList(const aclTensor* const* members, uint64_t n) {
    return Create(aclTensorList(members, n));
}
aclScalarList* aclCreateScalarList(const aclScalar* const* members, uint64_t n) {
    return Create(aclScalarList(members, n));
}

aclnnStatus aclDestroyTensor(const aclTensor* tensor) { return Destroy(tensor); }
aclnnStatus aclDestroyScalar(const aclScalar* scalar) { return Destroy(scalar); }
aclnnStatus aclDestroyIntArray(const aclIntArray* array) { return Destroy(array); }
aclnnStatus aclDestroyFloatArray(const aclFloatArray* array) { return Destroy(array); }
aclnnStatus aclDestroyBoolArray(const aclBoolArray* array) { return Destroy(array); }
aclnnStatus aclDestroyTensorList(const aclTensorList* list) { return Destroy(list); }
aclnnStatus aclDestroyScalarList(const aclScalarList* list) { return Destroy(list); }

aclnnStatus aclGetViewShape(const aclTensor* tensor, int64_t** dims, uint64_t* rank) {
    if (!tensor || !dims || !rank) return ACLNN_ERR_PARAM_NULLPTR;
    const op::ShapeVector sizes = op::ToShapeVector(tensor->viewShape);
    *dims = new int64_t[*rank = sizes.size()];
    std::copy(sizes.begin(), sizes.end(), *dims);
    return OK;
}

aclnnStatus aclGetDataType(const aclTensor* tensor, aclDataType* type) {
    if (!tensor || !type) return ACLNN_ERR_PARAM_NULLPTR;
    return *type = op::ToAclDataType(tensor->type), OK;
}

double aclScalar::ToDouble() const {
    double value;
    return Convert(bytes_, type_, &value, ge::DT_DOUBLE, 1), value;
}

int64_t aclScalar::ToInt64() const {
    int64_t value;
    return Convert(bytes_, type_, &value, ge::DT_INT64, 1), value;
}
