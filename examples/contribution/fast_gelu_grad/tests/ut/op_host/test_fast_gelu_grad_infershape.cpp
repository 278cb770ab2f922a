// Checks the shapes and the dtypes that FastGeluGrad gives its outputs.
#include <gtest/gtest.h>

#include "infershape_case_executor.h"
#include "kernel_run_context_facker.h"
#include "fast_gelu_grad_contexts.h"

namespace FastGeluGradCases {
namespace {

void ExpectShapes(Case call)
{
    std::vector<std::vector<int64_t>> expected;
    for (auto& members : call.outputs) {
        for (Output& member : members) {
            expected.push_back(member.shape);
            member.shape = {0}; // for the inference to replace
        }
    }
    auto context = ContextOf<gert::InfershapeContextPara>(call);
    ExecuteTestCase(context, ge::GRAPH_SUCCESS, expected);
}

template <typename Member>
void SetShapes(std::vector<std::vector<Member>>& tensors, const std::vector<int64_t>& shape)
{
    for (auto& members : tensors) {
        for (Member& member : members) {
            member.shape = shape;
        }
    }
}

void ExpectDtypes(const Case& call)
{
    gert::InferDataTypeContextFaker faker;
    faker.SetOpType("FastGeluGrad");
    faker.IrInstanceNum(CountMembers(call.inputs), CountMembers(call.outputs));
    int32_t index = 0;
    for (const auto& members : call.inputs) {
        for (const Input& member : members) {
            faker.NodeInputTd(index++, DataTypeOf(member.dtype), ge::FORMAT_ND, ge::FORMAT_ND);
        }
    }
    std::vector<ge::DataType> expected;
    for (const auto& members : call.outputs) {
        for (const Output& member : members) {
            faker.NodeOutputTd(static_cast<int32_t>(expected.size()), ge::DT_UNDEFINED, ge::FORMAT_ND, ge::FORMAT_ND);
            expected.push_back(DataTypeOf(member.dtype));
        }
    }
    auto holder = faker.Build();
    auto* context = holder.GetContext<gert::InferDataTypeContext>();
    const auto* functions = gert::OpImplRegistry::GetInstance().GetOpImpl("FastGeluGrad");
    ASSERT_NE(functions, nullptr);
    ASSERT_EQ(functions->infer_datatype(context), ge::GRAPH_SUCCESS);
    for (size_t output = 0; output < expected.size(); ++output) {
        EXPECT_EQ(context->GetOutputDataType(output), expected[output]);
    }
}

} // namespace

TEST(FastGeluGradInferShape, Case1Float16) { ExpectShapes(Case1Float16()); }
TEST(FastGeluGradInferShape, Case2Float32) { ExpectShapes(Case2Float32()); }
TEST(FastGeluGradInferShape, Case3Bfloat16) { ExpectShapes(Case3Bfloat16()); }
TEST(FastGeluGradInferShape, Case4Float32) { ExpectShapes(Case4Float32()); }

TEST(FastGeluGradInferShape, UnknownSizes)
{
    Case call = Case1Float16();
    SetShapes(call.inputs, {-1, -1});
    SetShapes(call.outputs, {-1, -1});
    ExpectShapes(call);
}

TEST(FastGeluGradInferShape, UnknownRank)
{
    Case call = Case1Float16();
    SetShapes(call.inputs, {-2});
    SetShapes(call.outputs, {-2});
    ExpectShapes(call);
}

TEST(FastGeluGradInferDataType, Case1Float16) { ExpectDtypes(Case1Float16()); }
TEST(FastGeluGradInferDataType, Case2Float32) { ExpectDtypes(Case2Float32()); }
TEST(FastGeluGradInferDataType, Case3Bfloat16) { ExpectDtypes(Case3Bfloat16()); }
TEST(FastGeluGradInferDataType, Case4Float32) { ExpectDtypes(Case4Float32()); }

} // namespace FastGeluGradCases
