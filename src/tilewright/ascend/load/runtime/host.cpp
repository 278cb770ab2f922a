// The program around a project's host code. It describes the definitions, and then answers one
// request: infer a call's dtypes, infer its shapes, or tile it.
#include <cstdlib>

#include "tilewright/host/definition.h"
#include "tilewright/host/tiling_data.h"

namespace tilewright {

namespace {

enum Request { kNothing, kInferDataType, kInferShape, kTile };

// A length, then the bytes. They get a closing zero, and room to be read as any number.
void* ReceiveBytes() {
    const size_t size = ReceiveWord();
    void* bytes = calloc(size + sizeof(int64_t), 1);
    Receive(bytes, size);
    return bytes;
}

void ReceiveTensors(Tensors& tensors) {
    tensors.declaredCount = ReceiveWord();
    tensors.declared = new gert::AnchorInstanceInfo[tensors.declaredCount];
    for (size_t index = 0; index < tensors.declaredCount; ++index) {
        tensors.declared[index] = {tensors.count, size_t(ReceiveWord())};
        tensors.count += tensors.declared[index].count;
    }
    tensors.all = new gert::Tensor[tensors.count];
    for (gert::Tensor* tensor = tensors.all; tensor < tensors.all + tensors.count; ++tensor) {
        tensor->SetDataType(ge::DataType(ReceiveWord()));
        tensor->format = ge::Format(ReceiveWord());
        for (int64_t rank = ReceiveWord(); rank > 0; --rank) {
            tensor->shape.MutableStorageShape().AppendDim(ReceiveWord());
        }
        tensor->shape.MutableOriginShape() = tensor->GetStorageShape();
        if (ReceiveWord()) tensor->data = ReceiveBytes();
    }
}

void ReceiveAttributes(gert::RuntimeAttrs& attributes, const std::vector<void*>& privates) {
    const size_t declared = ReceiveWord();
    attributes.count = declared + privates.size();
    attributes.values = new void*[attributes.count];
    std::copy(privates.begin(), privates.end(), attributes.values + declared);
    for (size_t index = 0; index < declared; ++index) {
        const int64_t length = ReceiveWord();  // of a list; otherwise -1
        void* value = ReceiveBytes();
        attributes.values[index] =
            length < 0 ? value : new gert::ContinuousVector{value, size_t(length)};
    }
}

// A function that the project leaves out changes nothing.
template <class Context> bool Succeeds(ge::graphStatus (*function)(Context*)) {
    Context context;
    return !function || function(&context) == ge::GRAPH_SUCCESS;
}

void SendOutputs() {
    for (size_t index = 0; index < call.outputs.count; ++index) {
        const gert::Tensor& tensor = call.outputs.all[index];
        const gert::Shape& shape = tensor.GetOriginShape();
        const Wire wire;
        wire.Begin("Output", Site());
        Put(wire, tensor.GetDataType());
        for (size_t axis = 0; axis < shape.GetDimNum() && axis < shape.kMaxDimNum; ++axis)
            Put(wire, shape[axis]);
        wire.End();
    }
}

bool Tile(const HostFunctions& functions) {
    if (!functions.tiling) Missing("an operator without a registered tiling function");
    if (functions.newCompileInfo) call.compileInfo = functions.newCompileInfo();
    if (!Succeeds(functions.parse) || !Succeeds(functions.tiling)) return false;
    for (const auto& [object, to] : redirected) std::memcpy(to.buffer, object, to.size);
    gert::TilingData& data = call.tilingData;
    const Wire wire;
    wire.Begin("Tiled", Site());
    Put(wire, call.cores), Put(wire, call.key), Put(wire, call.workspaces[0]),
        Put(wire, call.clearsOutputs), Put(wire, call.scheduleMode),
        Put(wire, call.localMemoryBytes);
    wire.Bytes(data.GetData(), std::min(data.GetDataSize(), data.GetCapacity()));
    wire.End();
    return true;
}

void Answer(int64_t request) {
    call.type = static_cast<const char*>(ReceiveBytes());
    ReceiveTensors(call.inputs);
    ReceiveTensors(call.outputs);
    const HostFunctions& functions = FunctionsOf(call.type);
    ReceiveAttributes(call.attributes, functions.privateAttributes);
    const bool succeeded = request == kInferDataType ? Succeeds(functions.inferDataType)
                           : request == kInferShape  ? Succeeds(functions.inferShape)
                                                     : Tile(functions);
    if (succeeded) SendOutputs();
    else Send("Refused", Site());
}

}  // namespace

}  // namespace tilewright

int main() {
    using namespace tilewright;
    for (Deferred* entry = deferred; entry; entry = entry->next) entry->define();
    for (Registered* entry = registered; entry; entry = entry->next) {
        if (entry->functions.inferShape) Send("InfersShapes", Site(), entry->type);
    }
    if (const int64_t request = ReceiveWord(); request != kNothing) Answer(request);
    Send("Done", Site());
}
