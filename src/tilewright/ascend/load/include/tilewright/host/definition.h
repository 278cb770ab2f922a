// OpDef and the registration macros. They tell Python what a project declares, as it declares it.
#pragma once

#include <array>

#include "context.h"

namespace tilewright {

// The functions that a project registers for one operator type.
struct HostFunctions {
    ge::graphStatus (*inferShape)(gert::InferShapeContext*);
    ge::graphStatus (*inferDataType)(gert::InferDataTypeContext*);
    ge::graphStatus (*parse)(gert::TilingParseContext*);
    ge::graphStatus (*tiling)(gert::TilingContext*);
    void* (*newCompileInfo)();
    std::vector<void*> privateAttributes;  // they follow the definition's, with these values
};

// These lists are filled by static initialisers, so they must need none themselves.
inline struct Registered {
    const char* type;
    HostFunctions functions;
    Registered* next;
}* registered;

inline HostFunctions& FunctionsOf(const char* type) {
    for (Registered* entry = registered; entry; entry = entry->next) {
        if (!std::strcmp(entry->type, type)) return entry->functions;
    }
    registered = new Registered{strdup(type), {}, registered};
    return registered->functions;
}

class Registration {
public:
    explicit Registration(const char* type) : functions_(FunctionsOf(type)) {}

    Registration& InferShape(decltype(HostFunctions::inferShape) f) {
        return functions_.inferShape = f, *this;
    }
    Registration& InferDataType(decltype(HostFunctions::inferDataType) f) {
        return functions_.inferDataType = f, *this;
    }
    Registration& Tiling(decltype(HostFunctions::tiling) f, size_t = 0) {
        return functions_.tiling = f, *this;
    }
    template <class Info> Registration& TilingParse(decltype(HostFunctions::parse) f) {
        functions_.newCompileInfo = []() -> void* { return new Info(); };
        return functions_.parse = f, *this;
    }
    Registration& InferOutDataTypeSameWithFirstInput() {
        return InferDataType([](gert::InferDataTypeContext* context) {
            for (size_t output = 0; output < context->GetComputeNodeOutputNum(); ++output)
                context->SetOutputDataType(output, context->GetInputDataType(0));
            return ge::GRAPH_SUCCESS;
        });
    }
    template <class T> Registration& PrivateAttr(const char*, T value) {
        using Stored = std::conditional_t<std::is_floating_point_v<T>, float, int64_t>;
        if constexpr (std::is_pointer_v<T>) functions_.privateAttributes.push_back(strdup(value));
        else functions_.privateAttributes.push_back(new Stored(value));
        return *this;
    }
    // Every shape is known here, and small inputs always come with their values.
    template <class Function> Registration& InferShapeRange(Function) { return *this; }
    template <class Function> Registration& GenSimplifiedKey(Function) { return *this; }
    Registration& OutputShapeDependOnCompute(std::initializer_list<int32_t>) { return *this; }
    Registration& InputsDataDependency(std::initializer_list<int32_t>) { return *this; }
    Registration& TilingInputsDataDependency(std::initializer_list<int32_t>) { return *this; }

private:
    HostFunctions& functions_;
};

// One input, output or attribute of a definition.
struct Declared {
    std::string role, name;

    template <class... Values> void Say(const char* property, const Values&... values) const {
        Send("Declare", Site(), role.c_str(), name.c_str(), property, values...);
    }
};

template <class Stored, class T>
void SayList(const Declared& subject, const char* property, const T& values) {
    const Wire wire;
    wire.Begin("Declare", Site());
    Put(wire, subject.role.c_str()), Put(wire, subject.name.c_str()), Put(wire, property);
    for (Stored value : values) Put(wire, value);
    wire.End();
}

}  // namespace tilewright

// Declares a setting that matters only to the real build: a graph's passes, or packaging.
#define TILEWRIGHT_BUILD_SETTING(Name) \
    template <class... Args> auto& Name(const Args&...) { return *this; }

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC, VIRTUAL };
enum class FollowType { ALL, DTYPE, FORMAT, SHAPE };
enum class FormatCheckOption { DEFAULT, STRICT };
enum class DependScope { ALL, TILING };
enum class ScalarType {
    UINT64,
    INT64,
    UINT32,
    INT32,
    UINT16,
    INT16,
    UINT8,
    INT8,
    FLOAT32,
    FLOAT16
};

struct InitialValue {
    ScalarType type;
    double value;
};

class OpParamDef : tilewright::Declared {
public:
    OpParamDef(const std::string& role, const char* name) : Declared{role, name} { Say("name"); }

    OpParamDef& ParamType(Option option) { return Say("option", option), *this; }
    OpParamDef& DataType(const std::vector<ge::DataType>& types) {
        return tilewright::SayList<int>(*this, "dtypes", types), *this;
    }
    OpParamDef& DataTypeList(const std::vector<ge::DataType>& types) {
        return tilewright::SayList<int>(*this, "any dtype of", types), *this;
    }
    OpParamDef& Follow(const char* input, FollowType what = FollowType::ALL) {
        if (what == FollowType::ALL || what == FollowType::DTYPE) Say("follows", input);
        return *this;
    }
    OpParamDef& ValueDepend(Option, DependScope = DependScope::ALL) {
        return Say("host reads"), *this;
    }
    template <class T> OpParamDef& InitValue(T value) { return Say("starts as", value), *this; }
    OpParamDef& InitValue(const InitialValue& given) { return InitValue(given.value); }
    OpParamDef& Format(const std::vector<ge::Format>& formats) {
        return tilewright::SayList<int>(*this, "formats", formats), *this;
    }
    OpParamDef& FormatList(const std::vector<ge::Format>& formats) { return Format(formats); }

    OpParamDef& UnknownShapeFormat(const std::vector<ge::Format>&) { return *this; }
    OpParamDef& DataTypeForBinQuery(const std::vector<ge::DataType>&) { return *this; }
    OpParamDef& FormatForBinQuery(const std::vector<ge::Format>&) { return *this; }
    OpParamDef& OutputShapeDependOnCompute() {
        return Say("shape is computed"), *this;
    }
    TILEWRIGHT_BUILD_SETTING(AutoContiguous)
    TILEWRIGHT_BUILD_SETTING(IgnoreContiguous)
    // These shape the generated aclnn function. A scalar gets the dtype of its column.
    OpParamDef& Scalar() { return Say("passed as", "Scalar"), *this; }
    OpParamDef& ScalarList() { return Say("passed as", "ScalarList"), *this; }
    TILEWRIGHT_BUILD_SETTING(To)
    OpParamDef& Version(uint32_t version) { return Say("version", version), *this; }
    TILEWRIGHT_BUILD_SETTING(Comment)
};

#define TILEWRIGHT_ATTRIBUTE(Kind, Type)                    \
    OpAttrDef& Kind() { return Say("kind", #Kind), *this; } \
    OpAttrDef& Kind(Type value) { return Say("default", value), Kind(); }
#define TILEWRIGHT_LIST_ATTRIBUTE(Kind, Type)                               \
    OpAttrDef& Kind() { return Say("kind", #Kind), *this; }                 \
    OpAttrDef& Kind(const std::vector<Type>& values) {                      \
        return tilewright::SayList<Type>(*this, "default", values), Kind(); \
    }

class OpAttrDef : tilewright::Declared {
public:
    explicit OpAttrDef(const char* name) : Declared{"attribute", name} { Say("name"); }

    OpAttrDef& AttrType(Option option) { return Say("option", option), *this; }
    TILEWRIGHT_ATTRIBUTE(Bool, bool)
    TILEWRIGHT_ATTRIBUTE(Float, float)
    TILEWRIGHT_ATTRIBUTE(Int, int64_t)
    TILEWRIGHT_ATTRIBUTE(String, const char*)
    TILEWRIGHT_LIST_ATTRIBUTE(ListBool, bool)
    TILEWRIGHT_LIST_ATTRIBUTE(ListFloat, float)
    TILEWRIGHT_LIST_ATTRIBUTE(ListInt, int64_t)
    OpAttrDef& Version(uint32_t version) { return Say("version", version), *this; }
    TILEWRIGHT_BUILD_SETTING(Comment)
};

class OpAICoreConfig {
public:
    static inline int count = 0;
    std::string kernelFile, label = "config " + std::to_string(count++) + " ";

    explicit OpAICoreConfig(const char* = "") {}
    OpAICoreConfig& ExtendCfgInfo(const char* key, const char* value) {
        if (!std::strcmp(key, "opFile.value")) kernelFile = value;
        return *this;
    }
    // These replace the definition's own on the chips that AddConfig gives this to.
    OpParamDef& Input(const char* name) { return *new OpParamDef(label + "input", name); }
    OpParamDef& Output(const char* name) { return *new OpParamDef(label + "output", name); }
    TILEWRIGHT_BUILD_SETTING(DynamicCompileStaticFlag)
    TILEWRIGHT_BUILD_SETTING(DynamicFormatFlag)
    TILEWRIGHT_BUILD_SETTING(DynamicRankSupportFlag)
    TILEWRIGHT_BUILD_SETTING(DynamicShapeSupportFlag)
    TILEWRIGHT_BUILD_SETTING(NeedCheckSupportFlag)
    TILEWRIGHT_BUILD_SETTING(PrecisionReduceFlag)
};

class OpAICoreDef : tilewright::Registration {
public:
    using Registration::Registration;

    OpAICoreDef& SetTiling(decltype(tilewright::HostFunctions::tiling) f) {
        return Tiling(f), *this;
    }
    OpAICoreDef& AddConfig(const char* chip, const OpAICoreConfig& config = OpAICoreConfig()) {
        Send("Chip", tilewright::Site(), chip, config.kernelFile.c_str(), config.label.c_str());
        return *this;
    }
    OpAICoreDef& LaunchWithZeroEleOutputTensors(bool launches) {
        return Send("LaunchesEmpty", tilewright::Site(), launches), *this;
    }
    OpAICoreDef& SetTilingParse(decltype(tilewright::HostFunctions::parse) f) {
        return TilingParse<std::array<int64_t, 512>>(f), *this;  // room for any compile info
    }
    TILEWRIGHT_BUILD_SETTING(SetCheckSupport)
    TILEWRIGHT_BUILD_SETTING(GetCheckSupport)
    TILEWRIGHT_BUILD_SETTING(GetOpSelectFormat)
    TILEWRIGHT_BUILD_SETTING(SetOpSpecInfo)
    TILEWRIGHT_BUILD_SETTING(SetOpSupportInfo)
    TILEWRIGHT_BUILD_SETTING(SetParamGeneralize)
    TILEWRIGHT_BUILD_SETTING(SetOpSelectFormat)
};

// An implementation on the AI CPU or on the host, which is not run here.
struct OpAICPUDef {
    TILEWRIGHT_BUILD_SETTING(ComputeCost)
    TILEWRIGHT_BUILD_SETTING(Engine)
    TILEWRIGHT_BUILD_SETTING(ExtendCfgInfo)
    TILEWRIGHT_BUILD_SETTING(FlagAsync)
    TILEWRIGHT_BUILD_SETTING(FlagPartial)
    TILEWRIGHT_BUILD_SETTING(FunctionName)
    TILEWRIGHT_BUILD_SETTING(KernelSo)
    TILEWRIGHT_BUILD_SETTING(OpKernelLib)
    TILEWRIGHT_BUILD_SETTING(UserDefined)
};
using OpHostCPUDef = OpAICPUDef;

class OpDef {
public:
    explicit OpDef(const char* type) : registration_(type), core_(type) {
        Send("Operator", tilewright::Site(), type);
    }

    OpParamDef& Input(const char* name) { return *new OpParamDef("input", name); }
    OpParamDef& Output(const char* name) { return *new OpParamDef("output", name); }
    OpAttrDef& Attr(const char* name) { return *new OpAttrDef(name); }
    OpAICoreDef& AICore() { return core_; }
    OpAICPUDef& AICPU() { return cpu_; }
    OpHostCPUDef& HostCPU() { return cpu_; }
    OpDef& SetInferShape(decltype(tilewright::HostFunctions::inferShape) f) {
        return registration_.InferShape(f), *this;
    }
    OpDef& SetInferDataType(decltype(tilewright::HostFunctions::inferDataType) f) {
        return registration_.InferDataType(f), *this;
    }
    TILEWRIGHT_BUILD_SETTING(SetInferShapeRange)
    TILEWRIGHT_BUILD_SETTING(Comment)
    TILEWRIGHT_BUILD_SETTING(EnableFallBack)
    TILEWRIGHT_BUILD_SETTING(FormatMatchMode)

private:
    tilewright::Registration registration_;
    OpAICoreDef core_;
    OpAICPUDef cpu_;
};

}  // namespace ops

namespace tilewright {

// Definitions are built from main, when the constants that they use have been initialised.
inline struct Deferred {
    void (*define)();
    Deferred* next;
}* deferred;

inline bool Defer(void (*define)()) {
    deferred = new Deferred{define, deferred};
    return true;
}

}  // namespace tilewright

#define OP_ADD(Type, ...)                         \
    static const bool tilewright_defines_##Type = \
        ::tilewright::Defer([] { Type definition(#Type); })

#define TILEWRIGHT_REGISTER(prefix, Type) \
    static const ::tilewright::Registration prefix##Type = ::tilewright::Registration(#Type)
#define IMPL_OP(Type) TILEWRIGHT_REGISTER(tilewright_implements_, Type)
#define IMPL_OP_INFERSHAPE(Type) TILEWRIGHT_REGISTER(tilewright_infers_, Type)
#define IMPL_OP_OPTILING(Type) TILEWRIGHT_REGISTER(tilewright_tiles_, Type)
