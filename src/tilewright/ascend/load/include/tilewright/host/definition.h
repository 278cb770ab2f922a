// OpDef: an operator's inputs, outputs, attributes and chips. Nothing is stored here. Each method
// sends Python what it declares, and load/definition.py puts the definition together.
#pragma once

#include <array>

#include "registration.h"

namespace tilewright {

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

    OpParamDef& ParamType(Option option) {
        Say("option", option);
        return *this;
    }
    OpParamDef& DataType(const std::vector<ge::DataType>& types) {
        tilewright::SayList<int>(*this, "dtypes", types);
        return *this;
    }
    OpParamDef& DataTypeList(const std::vector<ge::DataType>& types) {
        tilewright::SayList<int>(*this, "any dtype of", types);
        return *this;
    }
    OpParamDef& Follow(const char* input, FollowType what = FollowType::ALL) {
        if (what == FollowType::ALL || what == FollowType::DTYPE) Say("follows", input);
        return *this;
    }
    OpParamDef& ValueDepend(Option, DependScope = DependScope::ALL) {
        Say("host reads");
        return *this;
    }
    template <class T> OpParamDef& InitValue(T value) {
        Say("starts as", value);
        return *this;
    }
    OpParamDef& InitValue(const InitialValue& given) { return InitValue(given.value); }
    OpParamDef& Format(const std::vector<ge::Format>& formats) {
        tilewright::SayList<int>(*this, "formats", formats);
        return *this;
    }
    OpParamDef& FormatList(const std::vector<ge::Format>& formats) { return Format(formats); }

    OpParamDef& UnknownShapeFormat(const std::vector<ge::Format>&) { return *this; }
    OpParamDef& DataTypeForBinQuery(const std::vector<ge::DataType>&) { return *this; }
    OpParamDef& FormatForBinQuery(const std::vector<ge::Format>&) { return *this; }
    OpParamDef& OutputShapeDependOnCompute() {
        Say("shape is computed");
        return *this;
    }
    TILEWRIGHT_BUILD_SETTING(AutoContiguous)
    TILEWRIGHT_BUILD_SETTING(IgnoreContiguous)
    // These shape the generated aclnn function. A scalar is converted to the dtype listed for it.
    OpParamDef& Scalar() {
        Say("passed as", "Scalar");
        return *this;
    }
    OpParamDef& ScalarList() {
        Say("passed as", "ScalarList");
        return *this;
    }
    TILEWRIGHT_BUILD_SETTING(To)
    OpParamDef& Version(uint32_t version) {
        Say("version", version);
        return *this;
    }
    TILEWRIGHT_BUILD_SETTING(Comment)
};

#define TILEWRIGHT_ATTRIBUTE(Kind, Type)                    \
    OpAttrDef& Kind() { \
        Say("kind", #Kind); \
        return *this; \
    } \
    OpAttrDef& Kind(Type value) { \
        Say("default", value); \
        return Kind(); \
    }
#define TILEWRIGHT_LIST_ATTRIBUTE(Kind, Type) \
    OpAttrDef& Kind() { \
        Say("kind", #Kind); \
        return *this; \
    } \
    OpAttrDef& Kind(const std::vector<Type>& values) { \
        tilewright::SayList<Type>(*this, "default", values); \
        return Kind(); \
    }

class OpAttrDef : tilewright::Declared {
public:
    explicit OpAttrDef(const char* name) : Declared{"attribute", name} { Say("name"); }

    OpAttrDef& AttrType(Option option) {
        Say("option", option);
        return *this;
    }
    TILEWRIGHT_ATTRIBUTE(Bool, bool)
    TILEWRIGHT_ATTRIBUTE(Float, float)
    TILEWRIGHT_ATTRIBUTE(Int, int64_t)
    TILEWRIGHT_ATTRIBUTE(String, const char*)
    TILEWRIGHT_LIST_ATTRIBUTE(ListBool, bool)
    TILEWRIGHT_LIST_ATTRIBUTE(ListFloat, float)
    TILEWRIGHT_LIST_ATTRIBUTE(ListInt, int64_t)
    OpAttrDef& Version(uint32_t version) {
        Say("version", version);
        return *this;
    }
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
        Tiling(f);
        return *this;
    }
    OpAICoreDef& AddConfig(const char* chip, const OpAICoreConfig& config = OpAICoreConfig()) {
        Send("Chip", tilewright::Site(), chip, config.kernelFile.c_str(), config.label.c_str());
        return *this;
    }
    OpAICoreDef& LaunchWithZeroEleOutputTensors(bool launches) {
        Send("LaunchesEmpty", tilewright::Site(), launches);
        return *this;
    }
    OpAICoreDef& SetTilingParse(decltype(tilewright::HostFunctions::parse) f) {
        TilingParse<std::array<int64_t, 512>>(f);  // room for any compile info
        return *this;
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
        registration_.InferShape(f);
        return *this;
    }
    OpDef& SetInferDataType(decltype(tilewright::HostFunctions::inferDataType) f) {
        registration_.InferDataType(f);
        return *this;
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
