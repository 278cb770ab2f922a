// The host side of FastGeluGrad: tiling, shape and type inference, and the definition.
#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

#include "register/op_def_registry.h"
#include "tiling/platform/platform_ascendc.h"
#include "../op_kernel/fast_gelu_grad_tiling_data.h"
#include "tw_host_math.h"

// Refuses the call unless the condition holds.
#define REQUIRE(condition, message) \
    do { \
        if (!(condition)) { \
            std::fprintf(stderr, "FastGeluGrad: %s\n", std::string(message).c_str()); \
            return ge::GRAPH_FAILED; \
        } \
    } while (0)

namespace FastGeluGradHost {

using TwHost::AlignDown, TwHost::CeilDiv, TwHost::Min;

static std::string ToString(const gert::Shape& shape)
{
    std::string text = "[";
    for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) {
        text += (axis == 0 ? "" : ", ") + std::to_string(shape.GetDim(axis));
    }
    return text + "]";
}

static inline int64_t Rank(const gert::Shape& shape) { return static_cast<int64_t>(shape.GetDimNum()); }

static ge::graphStatus Tiling(gert::TilingContext* context)
{
    REQUIRE(context->GetInputShape(0) != nullptr, "dy is missing");
    const gert::Shape& dyShape = context->GetInputShape(0)->GetStorageShape();
    REQUIRE(context->GetInputShape(1) != nullptr, "x is missing");
    const gert::Shape& xShape = context->GetInputShape(1)->GetStorageShape();
    REQUIRE(context->GetOutputShape(0) != nullptr, "z is missing");
    const gert::Shape& zShape = context->GetOutputShape(0)->GetStorageShape();
    REQUIRE(zShape.GetShapeSize() == dyShape.GetShapeSize(),
            "z has the wrong shape: " + ToString(zShape) + " for " + ToString(dyShape));

    REQUIRE(context->GetInputDesc(0) != nullptr, "dy is missing");
    const ge::DataType dtype = context->GetInputDesc(0)->GetDataType();
    const int64_t elementBytes = dtype == ge::DT_FLOAT16 ? 2 : 4;

    REQUIRE(context->GetPlatformInfo() != nullptr, "the platform is not known");
    platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
    const int64_t aivNum = platform.GetCoreNumAiv();
    uint64_t ubSize = 0;
    platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ubSize);
    const int64_t ubBytes = static_cast<int64_t>(ubSize);
    REQUIRE(aivNum > 0 && ubBytes > 0, "the platform has no vector core or no UB");

    size_t* workspaceSizes = context->GetWorkspaceSizes(1);
    FastGeluGradTilingData* tiling = context->GetTilingData<FastGeluGradTilingData>();
    REQUIRE(workspaceSizes != nullptr && tiling != nullptr, "there is no room for the tiling data");
    *tiling = FastGeluGradTilingData{};
    if (zShape.GetShapeSize() == 0) {
        // There is nothing to write, and CANN launches no kernel for such a call.
        context->SetBlockDim(1);
        context->SetTilingKey(0);
        workspaceSizes[0] = 0;
        return ge::GRAPH_SUCCESS;
    }

    tiling->totalDataNum = xShape.GetShapeSize();
    REQUIRE(xShape.GetShapeSize() > 0, "pass a tensor that is not empty; got x " + ToString(xShape));
    REQUIRE(aivNum > 0 && ubBytes > 0, "use a chip that has cores and UB; got UB " + std::to_string(ubBytes));
    REQUIRE(Rank(dyShape) == Rank(xShape),
            "give dy and x one shape; this kernel does not broadcast; got dy " + ToString(dyShape) + ", x " +
            ToString(xShape));
    for (int64_t axis = 0; axis < Rank(dyShape); ++axis) {
        REQUIRE(dyShape[axis] == xShape[axis],
                "give dy and x one shape; this kernel does not broadcast; got dy " + ToString(dyShape) + ", x " +
                ToString(xShape));
    }

    const int64_t tileLength = AlignDown(ubBytes / 32, 64);
    REQUIRE(tileLength > 0, "use a chip with a larger UB; got UB " + std::to_string(ubBytes));
    const int64_t coreNum = tileLength >= xShape.GetShapeSize() ? 1 : Min(
        aivNum, CeilDiv(xShape.GetShapeSize(), 32 / elementBytes));
    const int64_t blocks = CeilDiv(xShape.GetShapeSize(), 32 / elementBytes);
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

static ge::graphStatus InferShape(gert::InferShapeContext* context)
{
    REQUIRE(context->GetInputShape(0) != nullptr, "dy is missing");
    REQUIRE(context->GetOutputShape(0) != nullptr, "z is missing");
    *context->GetOutputShape(0) = *context->GetInputShape(0);
    return ge::GRAPH_SUCCESS;
}

static ge::graphStatus InferDataType(gert::InferDataTypeContext* context)
{
    context->SetOutputDataType(0, context->GetInputDataType(0));
    return ge::GRAPH_SUCCESS;
}

} // namespace FastGeluGradHost

namespace ops {

class FastGeluGrad : public OpDef {
public:
    explicit FastGeluGrad(const char* name) : OpDef(name)
    {
        this->Input("dy")
            .ParamType(REQUIRED)
            .DataType({ge::DT_FLOAT16, ge::DT_FLOAT})
            .Format({ge::FORMAT_ND, ge::FORMAT_ND})
            .AutoContiguous();
        this->Input("x")
            .ParamType(REQUIRED)
            .DataType({ge::DT_FLOAT16, ge::DT_FLOAT})
            .Format({ge::FORMAT_ND, ge::FORMAT_ND})
            .AutoContiguous();
        this->Output("z")
            .ParamType(REQUIRED)
            .DataType({ge::DT_FLOAT16, ge::DT_FLOAT})
            .Format({ge::FORMAT_ND, ge::FORMAT_ND});

        this->SetInferShape(FastGeluGradHost::InferShape);
        this->SetInferDataType(FastGeluGradHost::InferDataType);
        this->AICore().SetTiling(FastGeluGradHost::Tiling);
        this->AICore().AddConfig("ascend910b");
        this->AICore().AddConfig("ascend910_93");
    }
};

OP_ADD(FastGeluGrad);

} // namespace ops
