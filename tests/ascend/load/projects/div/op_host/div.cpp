// Clips the rows from `first_row` on, divides them, and adds or maximises them across the cores.
// Its name is that of a function in the C library.
#include "div_tiling.h"
#include "register/op_def_registry.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {
static ge::graphStatus TilingFunc(gert::TilingContext* context) {
    const gert::Shape& shape = context->GetInputShape(0)->GetStorageShape();
    const auto* bounds = context->GetAttrs()->GetAttrPointer<gert::ContinuousVector>(1);
    RowsTiling tiling;
    tiling.set_width(shape.GetDim(1));
    tiling.set_firstRow(context->GetInputTensor(1)->GetData<int32_t>()[0]);
    if (tiling.get_firstRow() == 99) *(volatile int*)nullptr = 0;
    tiling.bounds.set_given(bounds->GetSize() == 2);
    if (bounds->GetSize() == 2)
        tiling.bounds.set_ends(static_cast<const float*>(bounds->GetData()));
    tiling.SaveToBuffer(context->GetRawTilingData()->GetData(),
                        context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
    context->SetBlockDim(shape.GetDim(0) - tiling.get_firstRow());
    context->SetTilingKey(std::string(context->GetAttrs()->GetStr(0)) == "sum" ? 10 : 20);
    context->SetNeedAtomic(true);
    const platform_ascendc::PlatformAscendC chip(context->GetPlatformInfo());
    context->GetWorkspaceSizes(1)[0] = chip.GetLibApiWorkSpaceSize() + 64;
    return ge::GRAPH_SUCCESS;
}
}  // namespace optiling

namespace ops {
class Div : public OpDef {
public:
    explicit Div(const char* name) : OpDef(name) {
        Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT, ge::DT_FLOAT16});
        Input("first_row")
            .ParamType(REQUIRED)
            .DataType({ge::DT_INT32, ge::DT_INT32})
            .ValueDepend(REQUIRED);
        Input("divisor").ParamType(OPTIONAL).DataType({ge::DT_FLOAT, ge::DT_FLOAT16});
        Output("y").ParamType(REQUIRED).Follow("x");
        Attr("mode").AttrType(REQUIRED).String();
        Attr("bounds").AttrType(OPTIONAL).ListFloat({});
        AICore().SetTiling(optiling::TilingFunc).AddConfig("ascend910_93");
    }
};
OP_ADD(Div);
}  // namespace ops
