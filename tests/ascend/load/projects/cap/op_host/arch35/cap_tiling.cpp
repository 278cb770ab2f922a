// A project that has left its repository, and leans on what the real build allows.
#include "experimental/math/cap/op_kernel/cap_tiling_key.h"
#include "register/op_def_registry.h"
#include "runtime_util.h"

namespace optiling {
BEGIN_TILING_DATA_DEF(CapTiling)
TILING_DATA_FIELD_DEF(int32_t, count);
TILING_DATA_FIELD_DEF(int32_t, format);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Cap, CapTiling)

static ge::graphStatus Tile(gert::TilingContext* context) {
    using namespace NsCap;
    CapTiling tiling;
    tiling.set_count(std::lround(context->GetInputTensor(0)->GetShapeSize() / 2.0));
    tiling.set_format(context->GetInputDesc(0)->GetStorageFormat());
    context->GetRawTilingData()->Append(tiling);
    context->SetTilingKey(GET_TPL_TILING_KEY(2));
    return context->SetBlockDim(1);
}
}  // namespace optiling

namespace ops {
static ge::graphStatus InferRange(gert::InferShapeRangeContext* context) {
    *context->GetOutputShapeRange(0)->GetMax() = *context->GetInputShapeRange(0)->GetMax();
    return ge::GRAPH_SUCCESS;
}
IMPL_OP_INFERSHAPE(Cap).InferShapeRange(InferRange);

struct Cap : OpDef {
    explicit Cap(const char* name) : OpDef(name) {
        Input("x").DataType({ge::DT_FLOAT16}).Format({ge::FORMAT_NHWC});
        Output("y").DataType({ge::DT_FLOAT16}).Format({ge::FORMAT_NHWC});
        AICore().SetTiling(optiling::Tile).AddConfig("ascend910b");
    }
};
OP_ADD(Cap);
}  // namespace ops
