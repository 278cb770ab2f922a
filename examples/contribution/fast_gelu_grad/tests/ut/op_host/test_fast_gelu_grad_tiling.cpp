// Checks the tiling of FastGeluGrad: its key, core count, workspace and every field of its data.
#include <gtest/gtest.h>

#include "tiling_context_faker.h"
#include "tiling_case_executor.h"
#include "fast_gelu_grad_contexts.h"

namespace FastGeluGradCases {
namespace {

constexpr uint64_t UB_HELD_BACK = 256; // bytes that the test's platform takes off the size that it is given

bool RunTiling(const Case& call, TilingInfo& found)
{
    struct {
    } compileInfo;
    return ExecuteTiling(ContextOf<gert::TilingContextPara>(call, &compileInfo, CORE_COUNT, UB_BYTES + UB_HELD_BACK),
                         found);
}

void ExpectTiling(const Case& call)
{
    TilingInfo found;
    ASSERT_TRUE(RunTiling(call, found));
    EXPECT_EQ(static_cast<uint64_t>(found.tilingKey), call.tilingKey);
    EXPECT_EQ(found.blockNum, call.blockDim);
    ASSERT_EQ(found.workspaceSizes.size(), 1U);
    EXPECT_GE(static_cast<size_t>(found.workspaceSizes[0]), call.workspaceBytes);

    ASSERT_GE(found.tilingDataSize, sizeof(FastGeluGradTilingData));
    const auto& data = *reinterpret_cast<const FastGeluGradTilingData*>(found.tilingData.get());
    EXPECT_EQ(data.totalDataNum, call.tiling.totalDataNum);
    EXPECT_EQ(data.smallCoreDataNum, call.tiling.smallCoreDataNum);
    EXPECT_EQ(data.bigCoreDataNum, call.tiling.bigCoreDataNum);
    EXPECT_EQ(data.tailBlockNum, call.tiling.tailBlockNum);
    EXPECT_EQ(data.tileLength, call.tiling.tileLength);
}

} // namespace

TEST(FastGeluGradTiling, Case1Float16) { ExpectTiling(Case1Float16()); }
TEST(FastGeluGradTiling, Case2Float32) { ExpectTiling(Case2Float32()); }
TEST(FastGeluGradTiling, Case3Bfloat16) { ExpectTiling(Case3Bfloat16()); }
TEST(FastGeluGradTiling, Case4Float32) { ExpectTiling(Case4Float32()); }

TEST(FastGeluGradTiling, TakesEmptyTensors)
{
    Case call = Case1Float16();
    call.inputs[0][0].shape = {0, 2003};
    call.inputs[1][0].shape = {0, 2003};
    call.outputs[0][0].shape = {0, 2003};
    TilingInfo found;
    ASSERT_TRUE(RunTiling(call, found));
    EXPECT_EQ(found.blockNum, 1U);
}

TEST(FastGeluGradTiling, RefusesAnOutputOfAnotherSize)
{
    Case call = Case1Float16();
    call.outputs[0][0].shape.push_back(2);
    TilingInfo found;
    EXPECT_FALSE(RunTiling(call, found));
}

TEST(FastGeluGradTiling, RefusesInput1OfAnotherShape)
{
    Case call = Case1Float16();
    call.inputs[1][0].shape.push_back(2);
    TilingInfo found;
    EXPECT_FALSE(RunTiling(call, found));
}

} // namespace FastGeluGradCases
