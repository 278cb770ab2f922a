// IMPL_OP and its kin: how a project registers its tiling and inference functions. They are kept
// in a list by operator type, in which the runtime looks them up for a call.
#pragma once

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
        functions_.inferShape = f;
        return *this;
    }
    Registration& InferDataType(decltype(HostFunctions::inferDataType) f) {
        functions_.inferDataType = f;
        return *this;
    }
    Registration& Tiling(decltype(HostFunctions::tiling) f, size_t = 0) {
        functions_.tiling = f;
        return *this;
    }
    template <class Info> Registration& TilingParse(decltype(HostFunctions::parse) f) {
        functions_.newCompileInfo = []() -> void* { return new Info(); };
        functions_.parse = f;
        return *this;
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

}  // namespace tilewright

#define TILEWRIGHT_REGISTER(prefix, Type) \
    static const ::tilewright::Registration prefix##Type = ::tilewright::Registration(#Type)
#define IMPL_OP(Type) TILEWRIGHT_REGISTER(tilewright_implements_, Type)
#define IMPL_OP_INFERSHAPE(Type) TILEWRIGHT_REGISTER(tilewright_infers_, Type)
#define IMPL_OP_OPTILING(Type) TILEWRIGHT_REGISTER(tilewright_tiles_, Type)
