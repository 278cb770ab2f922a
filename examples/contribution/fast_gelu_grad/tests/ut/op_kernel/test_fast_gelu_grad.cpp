// Runs the kernel of FastGeluGrad on each case, and checks the values that it writes.
#include <algorithm>
#include <functional>
#include <memory>
#include <numeric>

#include <gtest/gtest.h>

#include "tikicpulib.h"
#include "../../../op_kernel/fast_gelu_grad.h"
#include "../fast_gelu_grad_cases.h"

// CANN compiles the kernel's file once for each combination of dtypes. So does this test, under a name for each.
#undef DTYPE_DY
#define DTYPE_DY half
#define fast_gelu_grad fast_gelu_grad_dtypes0
#include "../../../op_kernel/fast_gelu_grad.cpp"
#undef fast_gelu_grad

#undef DTYPE_DY
#define DTYPE_DY float
#define fast_gelu_grad fast_gelu_grad_dtypes1
#include "../../../op_kernel/fast_gelu_grad.cpp"
#undef fast_gelu_grad

#undef DTYPE_DY
#define DTYPE_DY bfloat16_t
#define fast_gelu_grad fast_gelu_grad_dtypes2
#include "../../../op_kernel/fast_gelu_grad.cpp"
#undef fast_gelu_grad

namespace FastGeluGradCases {
namespace {

constexpr size_t SYSTEM_WORKSPACE_BYTES = 16 * 1024 * 1024;
constexpr uint8_t UNWRITTEN = 0x7B; // outputs start with this byte, which makes a large number in any dtype

// A bfloat16 is the upper half of a float.
constexpr int BFLOAT16_SHIFT = 16;

uint16_t ToBfloat16(float value)
{
    uint32_t bits = 0;
    std::copy_n(reinterpret_cast<const char*>(&value), sizeof(bits), reinterpret_cast<char*>(&bits));
    return static_cast<uint16_t>(bits >> BFLOAT16_SHIFT);
}

float FromBfloat16(uint16_t upper)
{
    const uint32_t bits = static_cast<uint32_t>(upper) << BFLOAT16_SHIFT;
    float value = 0;
    std::copy_n(reinterpret_cast<const char*>(&bits), sizeof(bits), reinterpret_cast<char*>(&value));
    return value;
}

size_t ElementBytes(Dtype dtype)
{
    switch (dtype) {
        case Dtype::kHalf:
            return sizeof(half);
        case Dtype::kFloat:
            return sizeof(float);
        case Dtype::kBFloat16:
            return sizeof(uint16_t);
        default:
            return 0;
    }
}

void WriteElement(Dtype dtype, void* data, size_t index, double value)
{
    switch (dtype) {
        case Dtype::kHalf:
            static_cast<half*>(data)[index] = static_cast<half>(static_cast<float>(value));
            break;
        case Dtype::kFloat:
            static_cast<float*>(data)[index] = static_cast<float>(value);
            break;
        case Dtype::kBFloat16:
            static_cast<uint16_t*>(data)[index] = ToBfloat16(static_cast<float>(value));
            break;
        default:
            break;
    }
}

double ReadElement(Dtype dtype, void* data, size_t index)
{
    switch (dtype) {
        case Dtype::kHalf:
            return static_cast<float>(static_cast<half*>(data)[index]);
        case Dtype::kFloat:
            return static_cast<double>(static_cast<float*>(data)[index]);
        case Dtype::kBFloat16:
            return FromBfloat16(static_cast<uint16_t*>(data)[index]);
        default:
            return NAN;
    }
}

bool IsClose(double found, double expected, double relative, double absolute)
{
    if (!std::isfinite(expected)) {
        return std::isnan(expected) ? std::isnan(found) : found == expected;
    }
    return std::fabs(found - expected) <= absolute + relative * std::fabs(expected);
}

size_t ElementCount(const std::vector<int64_t>& shape)
{
    return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies<size_t>());
}

// Owns the GM of one case.
class GlobalMemory {
public:
    uint8_t* Allocate(size_t bytes)
    {
        blocks_.emplace_back(AscendC::GmAlloc(bytes), [](void* block) { AscendC::GmFree(block); });
        return static_cast<uint8_t*>(blocks_.back().get());
    }

    uint8_t* Place(const Input& input)
    {
        const size_t count = ElementCount(input.shape);
        uint8_t* data = Allocate(count * ElementBytes(input.dtype));
        for (size_t i = 0; i < count; ++i) {
            WriteElement(input.dtype, data, i, input.first + input.step * ((i + 1) * input.stride % PERIOD));
        }
        return data;
    }

    uint8_t* Place(const Output& output)
    {
        const size_t bytes = ElementCount(output.shape) * ElementBytes(output.dtype);
        uint8_t* data = Allocate(bytes);
        std::fill_n(data, bytes, UNWRITTEN);
        return data;
    }

    template <typename Member>
    std::vector<uint8_t*> Place(const std::vector<Member>& members)
    {
        std::vector<uint8_t*> addresses;
        for (const Member& member : members) {
            addresses.push_back(Place(member));
        }
        return addresses;
    }

private:
    std::vector<std::shared_ptr<void>> blocks_;
};

void ExpectValues(const Output& output, uint8_t* data)
{
    const size_t count = ElementCount(output.shape);
    for (size_t n = 0; n < (output.repeats ? count : PERIOD); ++n) {
        const size_t index = output.repeats ? n : n * (count - 1) / (PERIOD - 1);
        const double found = ReadElement(output.dtype, data, index);
        ASSERT_PRED4(IsClose, found, output.values[n % PERIOD], output.relative, output.absolute)
            << "at element " << index;
    }

    constexpr double printedPrecision = 1e-5; // of meanMagnitude
    double mean = 0;
    for (size_t index = 0; index < count; ++index) {
        const double value = ReadElement(output.dtype, data, index);
        mean += std::isfinite(value) ? std::fabs(value) / count : 0;
    }
    EXPECT_PRED4(IsClose, mean, output.meanMagnitude, printedPrecision, output.absolute);
}

template <typename Kernel>
void ExpectResults(Kernel kernel, const Case& call)
{
    GlobalMemory memory;
    std::vector<std::vector<uint8_t*>> inputs;
    for (const auto& members : call.inputs) {
        inputs.push_back(memory.Place(members));
    }
    const std::vector<std::vector<uint8_t*>> outputs = {
        memory.Place(call.outputs[0]),
    };
    uint8_t* dyGm = inputs[0][0];
    uint8_t* xGm = inputs[1][0];
    uint8_t* zGm = outputs[0][0];
    uint8_t* workspace = memory.Allocate(SYSTEM_WORKSPACE_BYTES + call.workspaceBytes);
    uint8_t* tiling = memory.Allocate(sizeof(call.tiling));
    *reinterpret_cast<FastGeluGradTilingData*>(tiling) = call.tiling;

    ICPU_SET_TILING_KEY(call.tilingKey);
    AscendC::SetKernelMode(KernelMode::AIV_MODE);
    ICPU_RUN_KF(kernel, call.blockDim, dyGm, xGm, zGm, workspace, tiling);

    for (size_t position = 0; position < outputs.size(); ++position) {
        for (size_t member = 0; member < outputs[position].size(); ++member) {
            SCOPED_TRACE(testing::Message() << "output " << position << ", member " << member);
            ExpectValues(call.outputs[position][member], outputs[position][member]);
        }
    }
}

} // namespace

TEST(FastGeluGradKernel, Case1Float16) { ExpectResults(fast_gelu_grad_dtypes0, Case1Float16()); }
TEST(FastGeluGradKernel, Case2Float32) { ExpectResults(fast_gelu_grad_dtypes1, Case2Float32()); }
TEST(FastGeluGradKernel, Case3Bfloat16) { ExpectResults(fast_gelu_grad_dtypes2, Case3Bfloat16()); }
TEST(FastGeluGradKernel, Case4Float32) { ExpectResults(fast_gelu_grad_dtypes1, Case4Float32()); }

} // namespace FastGeluGradCases
