// The tiling function of FastGeluGrad.
#include "register/op_impl_registry.h"
#include "tiling/platform/platform_ascendc.h"
#include "../op_kernel/fast_gelu_grad_tiling_data.h"
#include "fast_gelu_grad_shapes.h"

namespace FastGeluGradHost {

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
    const int64_t elementBytes = dtype == ge::DT_FLOAT ? 4 : 2;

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

    const int64_t tileBits = dtype == ge::DT_FLOAT ? 257 : 225;
    const int64_t spareBytes = 8480;
    const int64_t cyclesPerRepeat = dtype == ge::DT_FLOAT ? 16 : 19;
    const int64_t loadBytes = 2 * elementBytes;
    const int64_t cyclesPerTile = dtype == ge::DT_FLOAT ? 408 : 474;
    const int64_t moveBytes = 3 * elementBytes;
    tiling->totalDataNum = Size(zShape);
    const int64_t usableBytes = ubBytes - spareBytes;
    const int64_t capacity = Min(65536, 8 * usableBytes / tileBits);
    REQUIRE(capacity >= 64, "the chip's UB cannot hold one tile of this formula; use a larger UB");

    // More cores share the work, but each takes time to start. These are estimates.
    const int64_t startCycles = 36;
    const int64_t chipBytesPerCycle = 722;
    const int64_t coreBytesPerCycle = 32;
    const int64_t loadedBytes = Size(zShape) * loadBytes;
    const int64_t memoryCycles = CeilDiv(loadedBytes, chipBytesPerCycle);
    const int64_t loadCycles = CeilDiv(loadedBytes, coreBytesPerCycle);
    const int64_t vectorCycles = CeilDiv(Size(zShape), 64) * cyclesPerRepeat;
    int64_t cores = 1;
    int64_t bestCycles = startCycles + loadCycles + vectorCycles;
    const int64_t candidateEnd = Min(aivNum, Max(0, CeilDiv(Size(zShape), 1024))) + 1;
    for (int64_t candidate = 2; candidate < candidateEnd; ++candidate) {
        const int64_t cycles = candidate * startCycles + Max(memoryCycles, loadCycles / candidate) +
                vectorCycles / candidate;
        if (bestCycles > cycles) {
            cores = candidate;
            bestCycles = cycles;
        }
    }

    // Shares are whole GM requests of 512 bytes. Big cores get one more.
    const int64_t blocks = CeilDiv(Size(zShape), 512 / elementBytes);
    tiling->smallCoreDataNum = blocks / cores * (512 / elementBytes);
    tiling->bigCoreDataNum = tiling->smallCoreDataNum + (512 / elementBytes);
    tiling->tailBlockNum = blocks % cores;

    // More tiles cost more starts, but loads, arithmetic and stores overlap sooner.
    const int64_t share = CeilDiv(Size(zShape), cores);
    const int64_t moveCycles = share * moveBytes / 64;
    const int64_t tiles = Max(1,
            static_cast<int64_t>(std::sqrt(static_cast<float>(moveCycles) / static_cast<float>(cyclesPerTile))));
    const int64_t unit = capacity >= (512 / elementBytes) ? (512 / elementBytes) : 64;
    tiling->tileLength = Min(AlignUp(CeilDiv(share, tiles), unit), AlignDown(capacity, unit));
    context->SetBlockDim(static_cast<uint32_t>(cores));
    context->SetTilingKey(0);
    workspaceSizes[0] = 0;
    return ge::GRAPH_SUCCESS;
}

struct CompileInfo {};

static ge::graphStatus TilingParse([[maybe_unused]] gert::TilingParseContext *context) { return ge::GRAPH_SUCCESS; }

} // namespace FastGeluGradHost

namespace optiling {

IMPL_OP_OPTILING(FastGeluGrad)
    .Tiling(FastGeluGradHost::Tiling)
    .TilingParse<FastGeluGradHost::CompileInfo>(FastGeluGradHost::TilingParse);

} // namespace optiling
