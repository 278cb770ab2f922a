// The calls that the unit tests of FastGeluGrad make.
// The host tests check that a call gets the shapes and the tiling given here.
// The kernel test checks that this tiling gives these values.
// The expected values are the formula's, computed in float64 and rounded to the output's dtype.
#ifndef FAST_GELU_GRAD_CASES_H
#define FAST_GELU_GRAD_CASES_H

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "../../op_kernel/fast_gelu_grad_tiling_data.h"

namespace FastGeluGradCases {

// The chip that the cases are tiled for. With few cores, each has several tiles.
constexpr uint64_t CORE_COUNT = 3;
constexpr uint64_t UB_BYTES = 196352;
// Inputs repeat after this many elements. It is a prime, so that tiles start with different values.
constexpr size_t PERIOD = 31;

enum class Dtype { kHalf, kFloat, kBFloat16 };

// Element i is first + step * ((i + 1) * stride % PERIOD).
struct Input {
    Dtype dtype;
    std::vector<int64_t> shape;
    double first;
    double step;
    size_t stride;
};

// An element is right within absolute + relative * |expected|.
struct Output {
    Dtype dtype;
    std::vector<int64_t> shape;
    double relative;
    double absolute;
    double meanMagnitude;
    bool repeats; // whether all elements repeat `values`; otherwise those are evenly spaced, from the first to the last
    std::vector<double> values;
};

struct Case {
    // For each tensor of the definition, its members: one, several for a list, or none if it is left out.
    std::vector<std::vector<Input>> inputs;
    std::vector<std::vector<Output>> outputs;
    uint64_t tilingKey;
    uint32_t blockDim;
    size_t workspaceBytes; // besides the system's
    FastGeluGradTilingData tiling;
};

inline Case Case1Float16()
{
    Case call{};
    call.inputs = {
        {Input{Dtype::kHalf, {37, 2003}, -3.75, 0.25, 7}},
        {Input{Dtype::kHalf, {37, 2003}, -3.75, 0.25, 11}},
    };
    call.outputs.resize(1);
    Output output{};
    output.dtype = Dtype::kHalf;
    output.shape = {37, 2003};
    output.relative = 0.000976562;
    output.absolute = 0.000976034;
    output.meanMagnitude = 0.999459;
    output.repeats = true;
    output.values = {0.13562,    -0.272217,   -0.0266876, 0.392578,    -2.91016,   0.0334167, 0.375,     2.58398,
                     0.204468,   -1.53906,    0,          -0.155396,   3.73633,    -2.52344,  0.0719604, 1.09863,
                     -0.0350647, -0.00139236, -1.61035,   -0.00613785, 0.586914,   3.91797,   0.100647,  -0.353271,
                     1.28027,    -0.221436,   -2.99805,   -1.26562,    -0.0494385, 2.46484,   0.0339966};
    call.outputs[0].push_back(output);
    call.tilingKey = 0;
    call.blockDim = 3;
    call.workspaceBytes = 0;
    call.tiling.totalDataNum = 74111;
    call.tiling.smallCoreDataNum = 24576;
    call.tiling.bigCoreDataNum = 24832;
    call.tiling.tailBlockNum = 2;
    call.tiling.tileLength = 6656;
    return call;
}

inline Case Case2Float32()
{
    Case call{};
    call.inputs = {
        {Input{Dtype::kFloat, {37, 2003}, -3.75, 0.25, 7}},
        {Input{Dtype::kFloat, {37, 2003}, -3.75, 0.25, 11}},
    };
    call.outputs.resize(1);
    Output output{};
    output.dtype = Dtype::kFloat;
    output.shape = {37, 2003};
    output.relative = 0.00012207;
    output.absolute = 0.000122014;
    output.meanMagnitude = 0.999535;
    output.repeats = true;
    output.values = {0.135559,   -0.272198,   -0.0266821, 0.392529,    -2.91066,  0.0334255, 0.375,     2.58356,
                     0.204473,   -1.53864,    0,          -0.155388,   3.73723,   -2.52267,  0.0719371, 1.09885,
                     -0.0350742, -0.00139252, -1.61072,   -0.00613708, 0.586999,  3.9177,    0.100617,  -0.35325,
                     1.28069,    -0.221446,   -2.99871,   -1.26594,    -0.049424, 2.46581,   0.0340038};
    call.outputs[0].push_back(output);
    call.tilingKey = 0;
    call.blockDim = 3;
    call.workspaceBytes = 0;
    call.tiling.totalDataNum = 74111;
    call.tiling.smallCoreDataNum = 24704;
    call.tiling.bigCoreDataNum = 24832;
    call.tiling.tileLength = 5760;
    return call;
}

inline Case Case3Bfloat16()
{
    Case call{};
    call.inputs = {
        {Input{Dtype::kBFloat16, {37, 2003}, -3.75, 0.25, 7}},
        {Input{Dtype::kBFloat16, {37, 2003}, -3.75, 0.25, 11}},
    };
    call.outputs.resize(1);
    Output output{};
    output.dtype = Dtype::kBFloat16;
    output.shape = {37, 2003};
    output.relative = 0.0078125;
    output.absolute = 0.00780608;
    output.meanMagnitude = 0.999179;
    output.repeats = true;
    output.values = {0.135742,   -0.271484,   -0.0267334, 0.392578,    -2.90625,   0.0334473, 0.375,     2.57812,
                     0.204102,   -1.53906,    0,          -0.155273,   3.73438,    -2.51562,  0.0717773, 1.10156,
                     -0.0351562, -0.00139618, -1.60938,   -0.00613403, 0.585938,   3.92188,   0.100586,  -0.353516,
                     1.28125,    -0.22168,    -3,         -1.26562,    -0.0493164, 2.46875,   0.0339355};
    call.outputs[0].push_back(output);
    call.tilingKey = 0;
    call.blockDim = 3;
    call.workspaceBytes = 0;
    call.tiling.totalDataNum = 74111;
    call.tiling.smallCoreDataNum = 24576;
    call.tiling.bigCoreDataNum = 24832;
    call.tiling.tailBlockNum = 2;
    call.tiling.tileLength = 6656;
    return call;
}

inline Case Case4Float32()
{
    Case call{};
    call.inputs = {
        {Input{Dtype::kFloat, {3, 5}, -3.75, 0.25, 7}},
        {Input{Dtype::kFloat, {3, 5}, -3.75, 0.25, 11}},
    };
    call.outputs.resize(1);
    Output output{};
    output.dtype = Dtype::kFloat;
    output.shape = {3, 5};
    output.relative = 0.00012207;
    output.absolute = 0.000121744;
    output.meanMagnitude = 0.99733;
    output.repeats = true;
    output.values = {0.135559, -0.272198, -0.0266821, 0.392529,  -2.91066, 0.0334255, 0.375,    2.58356,
                     0.204473, -1.53864,  0,          -0.155388, 3.73723,  -2.52267,  0.0719371};
    call.outputs[0].push_back(output);
    call.tilingKey = 0;
    call.blockDim = 1;
    call.workspaceBytes = 0;
    call.tiling.totalDataNum = 15;
    call.tiling.smallCoreDataNum = 128;
    call.tiling.bigCoreDataNum = 256;
    call.tiling.tileLength = 128;
    return call;
}

} // namespace FastGeluGradCases

#endif // FAST_GELU_GRAD_CASES_H
