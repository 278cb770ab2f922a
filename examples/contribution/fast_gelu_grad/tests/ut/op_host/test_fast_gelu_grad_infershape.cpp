// Checks the shapes that FastGeluGrad gives its outputs.
#include <gtest/gtest.h>

#include "infershape_case_executor.h"
#include "fast_gelu_grad_contexts.h"

namespace FastGeluGradCases {
namespace {

void ExpectShapes(Case call)
{
    std::vector<std::vector<int64_t>> expected;
    for (auto& members : call.outputs) {
        for (Output& member : members) {
            expected.push_back(member.shape);
            member.shape = {-1}; // not known yet
        }
    }
    auto context = ContextOf<gert::InfershapeContextPara>(call);
    ExecuteTestCase(context, ge::GRAPH_SUCCESS, expected);
}

} // namespace

TEST(FastGeluGradInferShape, Case1Float16) { ExpectShapes(Case1Float16()); }
TEST(FastGeluGradInferShape, Case2Float32) { ExpectShapes(Case2Float32()); }
TEST(FastGeluGradInferShape, Case3Bfloat16) { ExpectShapes(Case3Bfloat16()); }
TEST(FastGeluGradInferShape, Case4Float32) { ExpectShapes(Case4Float32()); }

} // namespace FastGeluGradCases
