// The host side of FastGeluGrad: tiling, shape and type inference, and the definition.
#include <cmath>
#include <cstdio>
#include <vector>

#include "register/op_def_registry.h"
#include "tiling/platform/platform_ascendc.h"
#include "../op_kernel/fast_gelu_grad_tiling_data.h"

// Refuses the call unless the condition holds.
#define REQUIRE(condition, message) \
    do { \
        if (!(condition)) { \
            std::fprintf(stderr, "FastGeluGrad: %s\n", message); \
            return ge::GRAPH_FAILED; \
        } \
    } while (0)

namespace FastGeluGradHost {

using Shape = gert::Shape;

inline int64_t Rank(const Shape &shape) { return static_cast<int64_t>(shape.GetDimNum()); }
inline int64_t Size(const Shape &shape) { return shape.GetShapeSize(); }
inline int64_t Min(int64_t a, int64_t b) { return a < b ? a : b; }
inline int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
inline int64_t AlignDown(int64_t a, int64_t b) { return a / b * b; }

// Checks a call, and gives its outputs their shapes. Graphs and aclnn calls both come here.
template <typename Context>
ge::graphStatus ShapeOutputs([[maybe_unused]] Context *context, const Shape &dyShape,
        [[maybe_unused]] const Shape &xShape, Shape &zShape)
{
    zShape = dyShape;

    return ge::GRAPH_SUCCESS;
}

static ge::graphStatus Tiling(gert::TilingContext *context)
{
    REQUIRE(context->GetInputShape(0) != nullptr, "dy is missing");
    const Shape &dyShape = context->GetInputShape(0)->GetStorageShape();
    REQUIRE(context->GetInputShape(1) != nullptr, "x is missing");
    const Shape &xShape = context->GetInputShape(1)->GetStorageShape();
    REQUIRE(context->GetOutputShape(0) != nullptr, "z is missing");
    const Shape &zShape = context->GetOutputShape(0)->GetStorageShape();

    // An aclnn call brings its own outputs, and nothing else has checked them.
    Shape zExpected;
    if (ShapeOutputs(context, dyShape, xShape, zExpected) != ge::GRAPH_SUCCESS) {
        return ge::GRAPH_FAILED;
    }
    REQUIRE(Size(zShape) == Size(zExpected), "z has the wrong shape");
    REQUIRE(Size(zShape) > 0, "there is no element to write");

    REQUIRE(context->GetInputDesc(0) != nullptr, "dy is missing");
    const ge::DataType dtype = context->GetInputDesc(0)->GetDataType();
    const int64_t elementBytes = dtype == ge::DT_FLOAT16 ? 2 : 4;

    REQUIRE(context->GetPlatformInfo() != nullptr, "the platform is not known");
    platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
    const int64_t aivNum = platform.GetCoreNumAiv();
    REQUIRE(aivNum > 0, "the platform has no vector core");
    uint64_t ubSize = 0;
    platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ubSize);
    const int64_t ubBytes = static_cast<int64_t>(ubSize);
    REQUIRE(ubBytes > 0, "the platform has no UB");

    size_t *workspaceSizes = context->GetWorkspaceSizes(1);
    FastGeluGradTilingData *tiling = context->GetTilingData<FastGeluGradTilingData>();
    REQUIRE(workspaceSizes != nullptr && tiling != nullptr, "there is no room for the tiling data");
    *tiling = FastGeluGradTilingData{};

    tiling->totalDataNum = Size(xShape);
    REQUIRE(Size(xShape) > 0, "pass a tensor that is not empty");
    REQUIRE(aivNum > 0 && ubBytes > 0, "use a chip that has cores and UB");
    REQUIRE(Rank(dyShape) == Rank(xShape), "give dy and x one shape; this kernel does not broadcast");
    for (int64_t axis = 0; axis < Rank(dyShape); ++axis) {
        REQUIRE(dyShape[axis] == xShape[axis], "give dy and x one shape; this kernel does not broadcast");
    }

    const int64_t tileLength = AlignDown(ubBytes / 32, 64);
    REQUIRE(tileLength > 0, "use a chip with a larger UB");
    const int64_t coreNum = tileLength >= Size(xShape) ? 1 : Min(aivNum, CeilDiv(Size(xShape), 32 / elementBytes));
    const int64_t blocks = CeilDiv(Size(xShape), 32 / elementBytes);
    tiling->smallCoreDataNum = blocks / coreNum * (32 / elementBytes);
    tiling->bigCoreDataNum = tiling->smallCoreDataNum + (32 / elementBytes);
    tiling->tailBlockNum = blocks % coreNum;
    tiling->tileDataNum = tileLength;
    tiling->finalSmallTileNum = CeilDiv(tiling->smallCoreDataNum, tiling->tileDataNum);
    tiling->finalBigTileNum = CeilDiv(tiling->bigCoreDataNum, tiling->tileDataNum);
    tiling->smallTailDataNum = tiling->smallCoreDataNum - (tiling->finalSmallTileNum - 1) * tiling->tileDataNum;
    tiling->bigTailDataNum = tiling->bigCoreDataNum - (tiling->finalBigTileNum - 1) * tiling->tileDataNum;
    context->SetBlockDim(static_cast<uint32_t>(coreNum));
    context->SetTilingKey(0);
    workspaceSizes[0] = 0;
    return ge::GRAPH_SUCCESS;
}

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

class FastGeluGrad : public OpDef {
public:
    explicit FastGeluGrad(const char *name) : OpDef(name)
    {
        this->Input("dy")
            .ParamType(REQUIRED)
            .DataType({ge::DT_FLOAT16, ge::DT_FLOAT})
            .Format({ge::FORMAT_ND, ge::FORMAT_ND})
            .UnknownShapeFormat({ge::FORMAT_ND, ge::FORMAT_ND})
            .AutoContiguous();
        this->Input("x")
            .ParamType(REQUIRED)
            .DataType({ge::DT_FLOAT16, ge::DT_FLOAT})
            .Format({ge::FORMAT_ND, ge::FORMAT_ND})
            .UnknownShapeFormat({ge::FORMAT_ND, ge::FORMAT_ND})
            .AutoContiguous();
        this->Output("z")
            .ParamType(REQUIRED)
            .DataType({ge::DT_FLOAT16, ge::DT_FLOAT})
            .Format({ge::FORMAT_ND, ge::FORMAT_ND})
            .UnknownShapeFormat({ge::FORMAT_ND, ge::FORMAT_ND});

        this->SetInferShape(FastGeluGradHost::InferShape);
        this->SetInferDataType(FastGeluGradHost::InferDataType);
        this->AICore().SetTiling(FastGeluGradHost::Tiling);
        this->AICore().AddConfig("ascend910b");
        this->AICore().AddConfig("ascend910_93");
    }
};

OP_ADD(FastGeluGrad);

} // namespace ops
