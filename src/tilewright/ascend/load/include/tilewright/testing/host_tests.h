// Unit tests of tiling and shape inference in the ExecuteTestCase form. A test describes one call;
// it is installed as the call that all contexts view, and the operator's own function runs on it.
#pragma once

#include <gtest/gtest.h>

#include <map>
#include <memory>

#include "../host.h"

using namespace std;  // tests count on the repository's headers for this

namespace tilewright {

// An attribute's value, stored as gert::RuntimeAttrs hands it out.
class AnyValue {
public:
    template <class T> static AnyValue CreateFrom(const T& value) { return AnyValue(value); }
    void* Pointer() const { return pointer_; }

private:
    template <class T>
    using Stored =
        std::conditional_t<std::is_same_v<T, bool>, bool,
                           std::conditional_t<std::is_floating_point_v<T>, float, int64_t>>;

    template <class T, class = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>>>
    explicit AnyValue(T value)
        : pointer_(Keep(new Stored<T>[sizeof(int64_t)] { Stored<T>(value) })) {}

    explicit AnyValue(const std::string& text) : pointer_(Keep(new char[text.size() + 1])) {
        std::strcpy(static_cast<char*>(pointer_), text.c_str());
    }

    template <class T> explicit AnyValue(const std::vector<T>& values) {
        Stored<T>* items = Keep(new Stored<T>[values.size()]);
        std::copy(values.begin(), values.end(), items);
        pointer_ = Keep(new gert::ContinuousVector[1]{{items, values.size()}});
    }

    template <class T> T* Keep(T* array) {
        return kept_.emplace_back(std::shared_ptr<T[]>(array)), array;
    }

    std::vector<std::shared_ptr<void>> kept_;
    void* pointer_;
};

// What the two kinds of test have in common.
struct TestCall {
    struct TensorDescription {
        TensorDescription(const gert::StorageShape& shape, ge::DataType type, ge::Format format,
                          bool isConstant = false, void* values = nullptr,
                          ge::Format = ge::FORMAT_ND)
            : shape_(shape), dtype_(type), format_(format), values(isConstant ? values : nullptr) {}
        gert::StorageShape shape_;
        ge::DataType dtype_;
        ge::Format format_;
        void* values;
    };
    struct OpAttr {
        OpAttr(const std::string&, const AnyValue& value) : value(value) {}
        AnyValue value;
    };
    using Described = std::vector<TensorDescription>;
    using Attributes = std::vector<OpAttr>;
    using Counts = std::vector<uint32_t>;  // of tensors, for each declared input or output

    std::string opName_;
    Described inputTensorDesc_, outputTensorDesc_;
    Attributes attrs_;
    Counts inputInstanceNum_, outputInstanceNum_;
};

// Makes a test's call the current one, for as long as it lives.
class InstalledCall {
public:
    explicit InstalledCall(const TestCall& test) {
        DefineOperators();
        call = HostCall();
        call.type = test.opName_.c_str();
        call.inputs = inputs_.Fill(test.inputTensorDesc_, test.inputInstanceNum_);
        call.outputs = outputs_.Fill(test.outputTensorDesc_, test.outputInstanceNum_);
        for (const auto& attribute : test.attrs_) attributes_.push_back(attribute.value.Pointer());
        call.attributes.values = attributes_.data(), call.attributes.count = attributes_.size();
    }

    template <class Context> ge::graphStatus Run(ge::graphStatus (*function)(Context*)) const {
        Context context;
        if (function) return function(&context);
        ADD_FAILURE() << call.type << " registers no such function; pass its folder with --op";
        return ge::GRAPH_FAILED;
    }

private:
    // A definition can register functions too. What else it declares is of no use here.
    static void DefineOperators() {
        Send("BeginDeclarations", Site());
        for (; deferred; deferred = deferred->next) deferred->define();
        Send("EndDeclarations", Site());
    }

    struct Side {
        std::vector<gert::Tensor> tensors;
        std::vector<gert::AnchorInstanceInfo> declared;

        Tensors Fill(const TestCall::Described& given, TestCall::Counts counts) {
            for (const auto& each : given) {
                gert::Tensor& tensor = tensors.emplace_back();
                tensor.shape = each.shape_, tensor.format = each.format_, tensor.data = each.values;
                tensor.SetDataType(each.dtype_);
            }
            if (counts.empty()) counts.assign(given.size(), 1);
            size_t start = 0;
            for (size_t count : counts) {
                declared.push_back({start, std::min(count, given.size() - start)});
                start += declared.back().count;
            }
            return {tensors.data(), declared.data(), tensors.size(), declared.size()};
        }
    } inputs_, outputs_;
    std::vector<void*> attributes_;
};

}  // namespace tilewright

// Each operator repository has the class in a namespace of its own.
namespace Ops::NN { using tilewright::AnyValue; }
namespace Ops::Math { using tilewright::AnyValue; }
namespace Ops::Cv { using tilewright::AnyValue; }
namespace Ops::Transformer { using tilewright::AnyValue; }

// The test dictates the chip: these are the defaults of its last parameters.
#define TILEWRIGHT_TEST_CHIP                                                 \
    void *info = nullptr, uint64_t cores = 64, uint64_t ubBytes = 256 << 10, \
         uint64_t /* capacity */ = 4096

namespace gert {

struct TilingContextPara : tilewright::TestCall {
    TilingContextPara(const std::string& type, const Described& inputs, const Described& outputs,
                      const Attributes& attributes, const Counts& inputCounts,
                      const Counts& outputCounts, TILEWRIGHT_TEST_CHIP)
        : TestCall{type, inputs, outputs, attributes, inputCounts, outputCounts},
          compileInfo_(info),
          coreNum_(cores),
          ubSize_(ubBytes) {}
    TilingContextPara(const std::string& type, const Described& inputs, const Described& outputs,
                      const Counts& inputCounts, const Counts& outputCounts, TILEWRIGHT_TEST_CHIP)
        : TilingContextPara(type, inputs, outputs, Attributes(), inputCounts, outputCounts, info,
                            cores, ubBytes) {}
    TilingContextPara(const std::string& type, const Described& inputs, const Described& outputs,
                      const Attributes& attributes, TILEWRIGHT_TEST_CHIP)
        : TilingContextPara(type, inputs, outputs, attributes, Counts(), Counts(), info, cores,
                            ubBytes) {}
    TilingContextPara(const std::string& type, const Described& inputs, const Described& outputs,
                      TILEWRIGHT_TEST_CHIP)
        : TilingContextPara(type, inputs, outputs, Attributes(), Counts(), Counts(), info, cores,
                            ubBytes) {}

    void* compileInfo_;
    uint64_t coreNum_, ubSize_;
};

struct InfershapeContextPara : tilewright::TestCall {
    InfershapeContextPara(const std::string& type, const Described& inputs,
                          const Described& outputs, const Attributes& attributes,
                          const Counts& inputCounts = {}, const Counts& outputCounts = {})
        : TestCall{type, inputs, outputs, attributes, inputCounts, outputCounts} {}
    InfershapeContextPara(const std::string& type, const Described& inputs,
                          const Described& outputs, const Counts& inputCounts = {},
                          const Counts& outputCounts = {})
        : TestCall{type, inputs, outputs, {}, inputCounts, outputCounts} {}
};

// Dtype inference has no ExecuteTestCase. A test builds a context, and calls the function itself.
class KernelRunContextHolder {
public:
    explicit KernelRunContextHolder(const tilewright::TestCall& test) : live_(new Live{test}) {}
    template <class Context> Context* GetContext() const {
        static Context context;  // it views the installed call
        return &context;
    }

private:
    struct Live {
        tilewright::TestCall test;
        tilewright::InstalledCall installed{test};
    };
    std::unique_ptr<Live> live_;
};

class InferDataTypeContextFaker {
    using Faker = InferDataTypeContextFaker;
    using Test = tilewright::TestCall;

public:
    Faker& SetOpType(const std::string& type) { return test_.opName_ = type, *this; }
    Faker& IrInputNum(size_t) { return *this; }
    Faker& NodeIoNum(size_t inputs, size_t outputs) {
        return IrInstanceNum(Test::Counts(inputs, 1), Test::Counts(outputs, 1));
    }
    Faker& IrInstanceNum(const Test::Counts&) { return *this; }
    Faker& IrInstanceNum(const Test::Counts& inputs, const Test::Counts& outputs) {
        return test_.inputInstanceNum_ = inputs, test_.outputInstanceNum_ = outputs, *this;
    }
    Faker& NodeInputTd(int32_t index, ge::DataType type, ge::Format, ge::Format format) {
        return Describe(test_.inputTensorDesc_, index, type, format);
    }
    // An output's dtype is left for the function to set.
    Faker& NodeOutputTd(int32_t index, ge::DataType, ge::Format, ge::Format format) {
        return Describe(test_.outputTensorDesc_, index, ge::DT_UNDEFINED, format);
    }
    Faker& InputDataTypes(const std::vector<void*>& types) {
        for (size_t index = 0; index < types.size(); ++index) {
            const auto* type = static_cast<const ge::DataType*>(types[index]);
            if (type) NodeInputTd(index, *type, ge::FORMAT_ND, ge::FORMAT_ND);
        }
        return *this;
    }
    Faker& OutputDataTypes(const std::vector<void*>& types) {
        for (size_t index = 0; index < types.size(); ++index)
            NodeOutputTd(index, ge::DT_UNDEFINED, ge::FORMAT_ND, ge::FORMAT_ND);
        return *this;
    }
    Faker& NodeAttrs(const std::vector<std::pair<std::string, tilewright::AnyValue>>& attributes) {
        for (const auto& [name, value] : attributes) test_.attrs_.emplace_back(name, value);
        return *this;
    }
    KernelRunContextHolder Build() const { return KernelRunContextHolder(test_); }

private:
    Faker& Describe(Test::Described& side, size_t index, ge::DataType type, ge::Format format) {
        side.resize(std::max(side.size(), index + 1), {{}, ge::DT_UNDEFINED, ge::FORMAT_ND});
        return side[index] = {{}, type, format}, *this;
    }

    Test test_;
};

struct OpImplRegistry {
    struct Functions {
        decltype(tilewright::HostFunctions::inferDataType) infer_datatype;
    };
    static OpImplRegistry& GetInstance() {
        static OpImplRegistry registry;
        return registry;
    }
    const Functions* GetOpImpl(const std::string& type) {
        return &(known[type] = {tilewright::FunctionsOf(type.c_str()).inferDataType});
    }

    std::map<std::string, Functions> known;
};

}  // namespace gert

struct TilingInfo {
    int64_t tilingKey = -1;
    std::vector<int64_t> workspaceSizes;
    std::unique_ptr<uint8_t[]> tilingData;
    size_t tilingDataSize = 0, blockNum = 0;
};

inline const std::string EMPTY_EXPECT_TILING_DATA = "EMPTY_EXPECT_TILING_DATA";  // any data will do

namespace tilewright {

// The parse function is not run: the test brings the compile info.
inline ge::graphStatus RunTiling(const gert::TilingContextPara& test, TilingInfo& result) {
    constexpr int64_t kReservedUbBytes = 256, kL2Bytes = 32 << 20;
    const InstalledCall installed(test);
    call.compileInfo = test.compileInfo_;
    Chip &chip = const_cast<Chip&>(TheChip()), simulated = chip;
    chip.vectorCores = test.coreNum_, chip.ubBytes = test.ubSize_ - kReservedUbBytes,
    chip.l2Bytes = kL2Bytes;
    const ge::graphStatus status = installed.Run(FunctionsOf(call.type).tiling);
    chip = simulated;

    result.tilingKey = call.key, result.blockNum = call.cores;
    result.workspaceSizes.assign(call.workspaces, call.workspaces + call.workspaceCount);
    result.tilingDataSize = std::min(call.tilingData.GetDataSize(), call.tilingData.GetCapacity());
    result.tilingData.reset(new uint8_t[result.tilingDataSize]);
    std::memcpy(result.tilingData.get(), call.tilingData.GetData(), result.tilingDataSize);
    return status;
}

// Tests spell tiling data as 64-bit integers, each followed by a space.
inline std::string Spell(const TilingInfo& tiled) {
    const auto* words = reinterpret_cast<const int64_t*>(tiled.tilingData.get());
    std::string text;
    for (size_t i = 0; i < tiled.tilingDataSize / sizeof *words; ++i)
        text += std::to_string(words[i]) + " ";
    return text;
}

}  // namespace tilewright

inline bool ExecuteTiling(const gert::TilingContextPara& test, TilingInfo& result) {
    return tilewright::RunTiling(test, result) == ge::GRAPH_SUCCESS;
}

inline void ExecuteTestCaseForEle(const gert::TilingContextPara& test,
                                  ge::graphStatus expectedStatus, bool checksKey,
                                  uint64_t expectedKey, bool checksData,
                                  const std::string& expectedData,
                                  const std::vector<size_t>& expectedWorkspaces,
                                  tilewright::Site site = tilewright::Site()) {
    const testing::ScopedTrace trace(site.file, site.line, "the test case");
    TilingInfo tiled;
    const ge::graphStatus status = tilewright::RunTiling(test, tiled);
    ASSERT_EQ(status, expectedStatus);
    if (status != ge::GRAPH_SUCCESS) return;
    const std::vector<size_t> workspaces(tiled.workspaceSizes.begin(), tiled.workspaceSizes.end());
    const uint64_t key = tiled.tilingKey;
    const std::string data = tilewright::Spell(tiled);
    if (!workspaces.empty()) EXPECT_EQ(workspaces, expectedWorkspaces);
    if (checksKey) EXPECT_EQ(key, expectedKey);
    if (checksData) EXPECT_EQ(data, expectedData);
}

inline void ExecuteTestCase(const gert::TilingContextPara& test,
                            ge::graphStatus status = ge::GRAPH_FAILED, uint64_t key = 0,
                            const std::string& data = "",
                            const std::vector<size_t>& workspaces = {},
                            tilewright::Site site = tilewright::Site()) {
    ExecuteTestCaseForEle(test, status, true, key, data != EMPTY_EXPECT_TILING_DATA, data,
                          workspaces, site);
}

inline void ExecuteTestCase(const gert::TilingContextPara& test, ge::graphStatus status,
                            uint64_t key, const std::vector<size_t>& workspaces,
                            tilewright::Site site = tilewright::Site()) {
    ExecuteTestCaseForEle(test, status, true, key, false, "", workspaces, site);
}

inline void ExecuteTestCase(const gert::InfershapeContextPara& test,
                            ge::graphStatus expectedStatus = ge::GRAPH_FAILED,
                            const std::vector<std::vector<int64_t>>& expectedShapes = {},
                            tilewright::Site site = tilewright::Site()) {
    using namespace tilewright;
    const testing::ScopedTrace trace(site.file, site.line, "the test case");
    const InstalledCall installed(test);
    const ge::graphStatus status = installed.Run(FunctionsOf(call.type).inferShape);
    ASSERT_EQ(status, expectedStatus);
    if (status != ge::GRAPH_SUCCESS) return;
    ASSERT_LE(expectedShapes.size(), call.outputs.count);
    for (size_t index = 0; index < expectedShapes.size(); ++index) {
        const gert::Shape& inferred = call.outputs.all[index].GetOriginShape();
        std::vector<int64_t> shape;
        for (size_t axis = 0; axis < inferred.GetDimNum(); ++axis) shape.push_back(inferred[axis]);
        EXPECT_EQ(shape, expectedShapes[index]) << "of output " << index;
    }
}
