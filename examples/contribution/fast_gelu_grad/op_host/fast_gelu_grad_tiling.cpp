// The tiling function of FastGeluGrad.
#include "log/log.h"
#include "register/op_impl_registry.h"
#include "tiling/platform/platform_ascendc.h"
#include "../op_kernel/fast_gelu_grad_tiling_data.h"
#include "tw_core_split.h"

// Refuses the call unless the condition holds.
#define REQUIRE(condition, message) \
    OP_CHECK_IF(!(condition), OP_LOGE(context, "%s", std::string(message).c_str()), return ge::GRAPH_FAILED)

namespace optiling {

using Ops::Base::ToString;
using TwHost::CeilDiv, TwHost::Costs, TwHost::FastestCoreCount, TwHost::Hardware, TwHost::RunCapacity,
    TwHost::RunTileLength, TwHost::BITS_PER_BYTE, TwHost::LANES, TwHost::REQUEST_BYTES;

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
    const int64_t elementBytes = dtype == ge::DT_FLOAT ? 4 : 2;
    REQUIRE(dyShape == xShape, "pass x in the shape of dy; got dy " + ToString(dyShape) + ", x " + ToString(xShape));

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

    Hardware hardware{aivNum, ubBytes};

    // Counted from the kernel's buffers and instructions. Change them with those.
    Costs costs;
    const int64_t queueBytes = 6 * elementBytes;                // per element of a tile, over all buffers of all TQues
    const int64_t bufferBytes = dtype == ge::DT_FLOAT ? 8 : 16; // likewise over the TBufs
    const int64_t maskBits = 1;                                 // and one bit for each TBuf that holds a mask
    costs.tileBits = BITS_PER_BYTE * (queueBytes + bufferBytes) + maskBits;
    costs.spareBytes = 8480;                                 // UB kept free: Select's scratch, padding, BANK_GAP
    costs.cyclesPerRepeat = dtype == ge::DT_FLOAT ? 16 : 19; // vector cycles for LANES elements
    costs.loadBytes = 2 * elementBytes;                      // read from GM, per element
    costs.cyclesPerTile = dtype == ge::DT_FLOAT ? 408 : 474; // to start a tile's instructions
    costs.moveBytes = 3 * elementBytes;                      // read and written, per element
    const int64_t capacity = RunCapacity(hardware, costs);
    REQUIRE(capacity >= LANES,
            "the chip's UB cannot hold one tile of this formula; use a larger UB; got UB " + std::to_string(ubBytes));
    tiling->totalDataNum = zShape.GetShapeSize();
    const int64_t cores = FastestCoreCount(hardware, costs, zShape.GetShapeSize(), 0, 0);

    // Shares are whole GM requests. Big cores get one more.
    const int64_t request = REQUEST_BYTES / elementBytes;
    const int64_t blocks = CeilDiv(zShape.GetShapeSize(), request);
    tiling->smallCoreDataNum = blocks / cores * request;
    tiling->bigCoreDataNum = tiling->smallCoreDataNum + request;
    tiling->tailBlockNum = blocks % cores;
    tiling->tileLength = RunTileLength(hardware, costs, CeilDiv(zShape.GetShapeSize(), cores), request);
    context->SetBlockDim(static_cast<uint32_t>(cores));
    context->SetTilingKey(0);
    workspaceSizes[0] = 0;
    return ge::GRAPH_SUCCESS;
}

struct FastGeluGradCompileInfo {};

static ge::graphStatus TilingParse([[maybe_unused]] gert::TilingParseContext* context) { return ge::GRAPH_SUCCESS; }

IMPL_OP_OPTILING(FastGeluGrad).Tiling(Tiling).TilingParse<FastGeluGradCompileInfo>(TilingParse);

} // namespace optiling
