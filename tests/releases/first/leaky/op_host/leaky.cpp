// The host side of Leaky: tiling, shape and type inference, and the definition.
#include <cmath>
#include <cstdio>
#include <vector>

#include "register/op_def_registry.h"
#include "tiling/platform/platform_ascendc.h"
#include "../op_kernel/leaky_tiling_data.h"

// Refuses the call unless the condition holds.
#define REQUIRE(condition, message) \
    do { \
        if (!(condition)) { \
            std::fprintf(stderr, "Leaky: %s\n", message); \
            return ge::GRAPH_FAILED; \
        } \
    } while (0)

namespace LeakyHost {

using Shape = gert::Shape;

inline int64_t Rank(const Shape &shape) { return static_cast<int64_t>(shape.GetDimNum()); }
inline int64_t Size(const Shape &shape) { return shape.GetShapeSize(); }
inline int64_t Min(int64_t a, int64_t b) { return a < b ? a : b; }
inline int64_t Max(int64_t a, int64_t b) { return a > b ? a : b; }
inline int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
inline int64_t AlignUp(int64_t a, int64_t b) { return (a + b - 1) / b * b; }
inline int64_t AlignDown(int64_t a, int64_t b) { return a / b * b; }

template <typename Element, size_t LENGTH, typename Value>
inline void Fill(Element (&array)[LENGTH], Value value)
{
    for (size_t i = 0; i < LENGTH; ++i) {
        array[i] = value;
    }
}

// The shape is the last `rank` of `sizes`.
template <size_t LENGTH>
inline void SetShape(Shape &shape, size_t rank, const int64_t (&sizes)[LENGTH])
{
    shape.SetDimNum(rank);
    for (size_t axis = 0; axis < rank; ++axis) {
        shape.SetDim(axis, sizes[LENGTH - rank + axis]);
    }
}

// Checks a call, and gives its outputs their shapes. Graphs and aclnn calls both come here.
template <typename Context>
ge::graphStatus ShapeOutputs([[maybe_unused]] Context *context, const Shape &xShape, Shape &yShape)
{
    REQUIRE(Rank(xShape) <= 8, "pass x with at most 8 axes");
    int64_t xSizes[8];
    Fill(xSizes, 1);
    for (int64_t axis = 0; axis < Rank(xShape); ++axis) {
        xSizes[8 - Rank(xShape) + axis] = xShape[axis];
    }

    SetShape(yShape, Rank(xShape), xSizes);
    return ge::GRAPH_SUCCESS;
}

static ge::graphStatus Tiling(gert::TilingContext *context)
{
    REQUIRE(context->GetInputShape(0) != nullptr, "x is missing");
    const Shape &xShape = context->GetInputShape(0)->GetStorageShape();
    REQUIRE(context->GetOutputShape(0) != nullptr, "y is missing");
    const Shape &yShape = context->GetOutputShape(0)->GetStorageShape();

    // An aclnn call brings its own outputs, and nothing else has checked them.
    Shape yExpected;
    if (ShapeOutputs(context, xShape, yExpected) != ge::GRAPH_SUCCESS) {
        return ge::GRAPH_FAILED;
    }
    REQUIRE(Size(yShape) == Size(yExpected), "y has the wrong shape");
    REQUIRE(Size(yShape) > 0, "there is no element to write");

    REQUIRE(context->GetInputDesc(0) != nullptr, "x is missing");
    const ge::DataType dtype = context->GetInputDesc(0)->GetDataType();
    const int64_t elementBytes = dtype == ge::DT_FLOAT ? 4 : 2;

    const gert::RuntimeAttrs *attrs = context->GetAttrs();
    REQUIRE(attrs != nullptr, "the attributes are missing");
    REQUIRE(attrs->GetFloat(0) != nullptr, "slope is missing");
    const float slope = *attrs->GetFloat(0);

    REQUIRE(context->GetPlatformInfo() != nullptr, "the platform is not known");
    platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
    const int64_t aivNum = platform.GetCoreNumAiv();
    REQUIRE(aivNum > 0, "the platform has no vector core");
    uint64_t ubSize = 0;
    platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ubSize);
    const int64_t ubBytes = static_cast<int64_t>(ubSize);
    REQUIRE(ubBytes > 0, "the platform has no UB");

    size_t *workspaceSizes = context->GetWorkspaceSizes(1);
    LeakyTilingData *tiling = context->GetTilingData<LeakyTilingData>();
    REQUIRE(workspaceSizes != nullptr && tiling != nullptr, "there is no room for the tiling data");
    *tiling = LeakyTilingData{};

    const int64_t cyclesPerRepeat = dtype == ge::DT_FLOAT ? 3 : 5;
    const int64_t cyclesPerTile = dtype == ge::DT_FLOAT ? 166 : 210;
    const int64_t scratchNum = dtype == ge::DT_FLOAT ? 1 : 2;
    tiling->totalDataNum = Size(yShape);

    // Leave out what Select needs of UB, a block to round up each mask, and any gap.
    const int64_t spareBytes = 8480;
    const int64_t usableBytes = ubBytes - spareBytes;
    const int64_t bitsPerElement = (32 * elementBytes) + (32 * scratchNum + 1);
    const int64_t capacity = Min(65536, 8 * usableBytes / bitsPerElement);
    REQUIRE(capacity >= 64, "the chip's UB cannot hold one tile of this formula; use a larger UB");

    // More cores share the work, but each takes time to start. These are estimates.
    const int64_t startCycles = 36;
    const int64_t chipBytesPerCycle = 722;
    const int64_t coreBytesPerCycle = 32;
    const int64_t loadedBytes = tiling->totalDataNum * elementBytes;
    const int64_t memoryCycles = CeilDiv(loadedBytes, chipBytesPerCycle);
    const int64_t loadCycles = CeilDiv(loadedBytes, coreBytesPerCycle);
    const int64_t vectorCycles = CeilDiv(tiling->totalDataNum, 64) * cyclesPerRepeat;
    int64_t cores = 1;
    int64_t bestCycles = startCycles + loadCycles + vectorCycles;
    const int64_t candidateEnd = Min(aivNum, Max(0, CeilDiv(tiling->totalDataNum, 1024))) + 1;
    for (int64_t candidate = 2; candidate < candidateEnd; ++candidate) {
        const int64_t cycles = candidate * startCycles + Max(memoryCycles, loadCycles / candidate) +
                vectorCycles / candidate;
        if (bestCycles > cycles) {
            cores = candidate;
            bestCycles = cycles;
        }
    }

    // Shares are whole GM requests of 512 bytes. Big cores get one more.
    const int64_t blocks = CeilDiv(tiling->totalDataNum, 512 / elementBytes);
    tiling->smallCoreDataNum = blocks / cores * (512 / elementBytes);
    tiling->bigCoreDataNum = tiling->smallCoreDataNum + (512 / elementBytes);
    tiling->tailBlockNum = blocks % cores;

    // More tiles cost more starts, but loads, arithmetic and stores overlap sooner.
    const int64_t share = CeilDiv(tiling->totalDataNum, cores);
    const int64_t moveCycles = share * (2 * elementBytes) / 64;
    const int64_t tiles = Max(1,
            static_cast<int64_t>(std::sqrt(static_cast<float>(moveCycles) / static_cast<float>(cyclesPerTile))));
    const int64_t unit = capacity >= (512 / elementBytes) ? (512 / elementBytes) : 64;
    tiling->tileLength = Min(AlignUp(CeilDiv(share, tiles), unit), AlignDown(capacity, unit));
    context->SetBlockDim(static_cast<uint32_t>(cores));
    context->SetTilingKey(0);
    workspaceSizes[0] = 0;

    // The parts of the formula that depend on no tensor.
    tiling->slope = slope;
    return ge::GRAPH_SUCCESS;
}

static ge::graphStatus InferShape(gert::InferShapeContext *context)
{
    REQUIRE(context->GetInputShape(0) != nullptr, "x is missing");
    const Shape &xShape = *context->GetInputShape(0);
    Shape yShape;
    if (ShapeOutputs(context, xShape, yShape) != ge::GRAPH_SUCCESS) {
        return ge::GRAPH_FAILED;
    }

    REQUIRE(context->GetOutputShape(0) != nullptr, "y is missing");
    *context->GetOutputShape(0) = yShape;
    return ge::GRAPH_SUCCESS;
}

static ge::graphStatus InferDataType(gert::InferDataTypeContext *context)
{
    context->SetOutputDataType(0, context->GetInputDataType(0));
    return ge::GRAPH_SUCCESS;
}

} // namespace LeakyHost

namespace ops {

class Leaky : public OpDef {
public:
    explicit Leaky(const char *name) : OpDef(name)
    {
        this->Input("x")
            .ParamType(REQUIRED)
            .DataType({ge::DT_FLOAT16, ge::DT_FLOAT, ge::DT_BF16})
            .Format({ge::FORMAT_ND, ge::FORMAT_ND, ge::FORMAT_ND})
            .UnknownShapeFormat({ge::FORMAT_ND, ge::FORMAT_ND, ge::FORMAT_ND})
            .AutoContiguous();
        this->Output("y")
            .ParamType(REQUIRED)
            .DataType({ge::DT_FLOAT16, ge::DT_FLOAT, ge::DT_BF16})
            .Format({ge::FORMAT_ND, ge::FORMAT_ND, ge::FORMAT_ND})
            .UnknownShapeFormat({ge::FORMAT_ND, ge::FORMAT_ND, ge::FORMAT_ND});
        this->Attr("slope").AttrType(OPTIONAL).Float(0.25f);

        this->SetInferShape(LeakyHost::InferShape);
        this->SetInferDataType(LeakyHost::InferDataType);
        this->AICore().SetTiling(LeakyHost::Tiling);
        this->AICore().AddConfig("ascend910b");
        this->AICore().AddConfig("ascend910_93");
    }
};

OP_ADD(Leaky);

} // namespace ops
