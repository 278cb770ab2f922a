#include "register/op_def_registry.h"
#include "register/op_impl_registry.h"

namespace ops {
static ge::graphStatus InferShape(gert::InferShapeContext* context) {
    for (size_t member = 0; member < context->GetComputeNodeOutputNum(); ++member) {
        *context->GetOutputShape(member) = {
            context->GetDynamicInputShape(0, member)->GetShapeSize()};
    }
    return ge::GRAPH_SUCCESS;
}
IMPL_OP_INFERSHAPE(ForeachScale).InferShape(InferShape);

class ForeachScale : public OpDef {
public:
    explicit ForeachScale(const char* name) : OpDef(name) {
        Input("x").ParamType(DYNAMIC).DataType({ge::DT_FLOAT, ge::DT_INT32}).AutoContiguous();
        Output("y").ParamType(DYNAMIC).DataType({ge::DT_FLOAT, ge::DT_INT32});
        Attr("factor").AttrType(OPTIONAL).Int(2);
        OpAICoreConfig config;
        config.DynamicRankSupportFlag(true).ExtendCfgInfo("opFile.value", "foreach_scale_apt");
        AICore().AddConfig("ascend950", config).AddConfig("ascend910b");
    }
};
OP_ADD(ForeachScale);
}  // namespace ops
