#include <gtest/gtest.h>

#include "infershape_case_executor.h"
#include "tiling_case_executor.h"

gert::TilingContextPara Call(int64_t lengthOfY, uint64_t cores) {
    return gert::TilingContextPara("Axpy",
                                   {{{{10000}, {10000}}, ge::DT_FLOAT, ge::FORMAT_ND},
                                    {{{lengthOfY}, {lengthOfY}}, ge::DT_FLOAT, ge::FORMAT_ND}},
                                   {{{{10000}, {10000}}, ge::DT_FLOAT, ge::FORMAT_ND}},
                                   {{"alpha", Ops::NN::AnyValue::CreateFrom<float>(2.0f)}}, nullptr, cores);
}

// 5 tiles of 2048 on 2 cores. The last word is the tile, below the bits of 2.0f.
const string kData = "10000 6144 " + to_string(2048 + (int64_t(0x40000000) << 32)) + " ";

TEST(Tiling, FollowsTheTestsChip) {
    ExecuteTestCase(Call(10000, 2), ge::GRAPH_SUCCESS, 0, kData, {});
    TilingInfo info;
    ASSERT_TRUE(ExecuteTiling(Call(10000, 64), info));
    EXPECT_EQ(info.blockNum, 5);
}

TEST(Tiling, RefusesTwoShapes) { ExecuteTestCase(Call(7, 2), ge::GRAPH_FAILED); }
TEST(Tiling, DISABLED_ExpectsOtherData) { ExecuteTestCase(Call(10000, 3), ge::GRAPH_SUCCESS, 0, kData, {}); }
TEST(Tiling, DISABLED_ExpectsAnotherKey) { ExecuteTestCase(Call(10000, 2), ge::GRAPH_SUCCESS, 1, kData, {}); }

gert::InfershapeContextPara shapes("Axpy", {{{{2, 3}, {2, 3}}, ge::DT_FLOAT, ge::FORMAT_ND}},
                                   {{{{}, {}}, ge::DT_FLOAT, ge::FORMAT_ND}});

TEST(Shapes, AreTheInputs) {
    ExecuteTestCase(shapes, ge::GRAPH_SUCCESS, {{2, 3}});

    gert::StorageShape built;  // its two shapes are kept apart
    built.MutableOriginShape().AppendDim(6);
    built.MutableStorageShape().AppendDim(8);
    gert::InfershapeContextPara padded("Axpy", {{built, ge::DT_FLOAT, ge::FORMAT_ND}},
                                       {{{{}, {}}, ge::DT_FLOAT, ge::FORMAT_ND}});
    ExecuteTestCase(padded, ge::GRAPH_SUCCESS, {{6}});
}
TEST(Shapes, DISABLED_AreNotTransposed) { ExecuteTestCase(shapes, ge::GRAPH_SUCCESS, {{3, 2}}); }
