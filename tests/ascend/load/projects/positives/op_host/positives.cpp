#include "register/op_def_registry.h"

namespace ops {
static ge::graphStatus Tile(gert::TilingContext* context) {
    context->SetBlockDim(1);
    return context->SetTilingKey(0);
}

struct Positives : OpDef {
    explicit Positives(const char* name) : OpDef(name) {
        Input("x").DataType({ge::DT_INT4});
        Input("claimed").DataType({ge::DT_INT32});
        Output("y").DataType({ge::DT_FLOAT}).OutputShapeDependOnCompute();
        Output("negated").DataType({ge::DT_INT4});
        AICore().SetTiling(Tile).AddConfig("ascend910b");
    }
};
OP_ADD(Positives);
}  // namespace ops
