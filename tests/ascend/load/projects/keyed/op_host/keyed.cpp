#include "../op_kernel/keyed_tiling.h"

namespace ops {
int64_t FloorDiv(int64_t a, int64_t b) { return a / b - (a % b < 0); }

static ge::graphStatus Tile(gert::TilingContext* context) {
    const int count = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
    optiling::KeyedTiling tiling;
    tiling.set_quotient(ops::FloorDiv(-7 * count, 2));
    tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), tiling.GetDataSize());
    context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
    context->GetWorkspaceSizes(1)[0] = 32;
    context->SetBlockDim(1);
    return context->SetTilingKey(*context->GetAttrs()->GetInt(0));
}

struct Keyed : OpDef {
    explicit Keyed(const char* name) : OpDef(name) {
        Input("x").DataType({ge::DT_FLOAT});
        Output("y").DataType({ge::DT_FLOAT});
        Attr("key").AttrType(OPTIONAL).Int(0);
        AICore().SetTiling(Tile).LaunchWithZeroEleOutputTensors(true).AddConfig("ascend910b");
    }
};
OP_ADD(Keyed);
}  // namespace ops
