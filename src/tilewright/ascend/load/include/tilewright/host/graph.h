// The graph engine's view of a node. A definition's callbacks take it, to choose between this
// operator and another. Here the caller has chosen, so they are compiled and never called.
#pragma once

#include "types.h"

namespace ge {

struct TensorDesc {
    Shape GetShape() const { return {}; }
    Shape GetOriginShape() const { return {}; }
    DataType GetDataType() const { return DT_UNDEFINED; }
    Format GetFormat() const { return Format(C_FORMAT_ND); }
    Format GetOriginFormat() const { return GetFormat(); }
};

struct Operator {
    template <class Key> TensorDesc GetInputDesc(const Key&) const { return {}; }
    template <class Key> TensorDesc GetOutputDesc(const Key&) const { return {}; }
    TensorDesc GetInputDescByName(const char*) const { return {}; }
    TensorDesc GetOutputDescByName(const char*) const { return {}; }
    template <class Key, class T> graphStatus GetAttr(const Key&, T&) const { return GRAPH_FAILED; }
    size_t GetInputsSize() const { return 0; }
};

}  // namespace ge

namespace optiling {
struct OpCheckFuncHelper {
    template <class... Args> OpCheckFuncHelper(const Args&...) {}
};
}  // namespace optiling

#define FUNC_CHECK_SUPPORTED "check_supported"
#define FUNC_OP_SELECT_FORMAT "op_select_format"
