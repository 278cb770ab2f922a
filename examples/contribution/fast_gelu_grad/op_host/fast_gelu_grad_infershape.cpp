// The shapes and dtypes of the outputs of FastGeluGrad.
#include "register/op_impl_registry.h"
#include "fast_gelu_grad_shapes.h"

namespace FastGeluGradHost {

static ge::graphStatus InferShape(gert::InferShapeContext *context)
{
    REQUIRE(context->GetInputShape(0) != nullptr, "dy is missing");
    const Shape &dyShape = *context->GetInputShape(0);
    REQUIRE(context->GetInputShape(1) != nullptr, "x is missing");
    const Shape &xShape = *context->GetInputShape(1);
    Shape zShape;
    if (ShapeOutputs(context, dyShape, xShape, zShape) != ge::GRAPH_SUCCESS) {
        return ge::GRAPH_FAILED;
    }

    REQUIRE(context->GetOutputShape(0) != nullptr, "z is missing");
    *context->GetOutputShape(0) = zShape;
    return ge::GRAPH_SUCCESS;
}

static ge::graphStatus InferDataType(gert::InferDataTypeContext *context)
{
    const ge::DataType dtype = context->GetInputDataType(0);
    context->SetOutputDataType(0, dtype);
    return ge::GRAPH_SUCCESS;
}

} // namespace FastGeluGradHost

namespace ops {

IMPL_OP_INFERSHAPE(FastGeluGrad)
    .InferShape(FastGeluGradHost::InferShape)
    .InferDataType(FastGeluGradHost::InferDataType);

} // namespace ops
