// Calls aclnnFastGeluGrad on small tensors, prints the results and compares them with the expected ones.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "acl/acl.h"
#include "aclnn_fast_gelu_grad.h"

namespace {

void Check(int status, const std::string& function)
{
    if (status != ACL_SUCCESS) {
        throw std::runtime_error(function + " failed with status " + std::to_string(status));
    }
}

size_t ElementBytes(aclDataType dtype)
{
    switch (dtype) {
        case ACL_FLOAT:
            return sizeof(float);
        default:
            return 0;
    }
}

void WriteElement(aclDataType dtype, void* data, size_t index, double value)
{
    switch (dtype) {
        case ACL_FLOAT:
            static_cast<float*>(data)[index] = static_cast<float>(value);
            break;
        default:
            break;
    }
}

double ReadElement(aclDataType dtype, void* data, size_t index)
{
    switch (dtype) {
        case ACL_FLOAT:
            return static_cast<double>(static_cast<float*>(data)[index]);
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

struct Array {
    aclDataType dtype;
    std::vector<int64_t> shape;
    std::vector<double> values;
};

std::shared_ptr<void> Allocate(size_t bytes)
{
    void* data = nullptr;
    Check(aclrtMalloc(&data, bytes, ACL_MEM_MALLOC_HUGE_FIRST), "aclrtMalloc");
    return std::shared_ptr<void>(data, [](void* block) { aclrtFree(block); });
}

// An array with its memory on the device.
class Buffer {
public:
    explicit Buffer(const Array& array)
        : array_(array), bytes_(array.values.size() * ElementBytes(array.dtype)), data_(Allocate(bytes_))
    {}

    void Upload() const
    {
        std::vector<uint8_t> host(bytes_);
        for (size_t i = 0; i < array_.values.size(); ++i) {
            WriteElement(array_.dtype, host.data(), i, array_.values[i]);
        }
        Check(aclrtMemcpy(data_.get(), bytes_, host.data(), bytes_, ACL_MEMCPY_HOST_TO_DEVICE), "aclrtMemcpy");
    }

    aclTensor* CreateTensor() const
    {
        const std::vector<int64_t>& shape = array_.shape;
        std::vector<int64_t> strides(shape.size(), 1);
        for (size_t axis = shape.size(); axis > 1; --axis) {
            strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
        }
        return aclCreateTensor(shape.data(), shape.size(), array_.dtype, strides.data(), 0, ACL_FORMAT_ND, shape.data(),
                               shape.size(), data_.get());
    }

    // Prints what the device holds, and says whether that is as expected.
    bool Holds(const char* name, const Array& expected, double relative, double absolute) const
    {
        std::vector<uint8_t> host(bytes_);
        Check(aclrtMemcpy(host.data(), bytes_, data_.get(), bytes_, ACL_MEMCPY_DEVICE_TO_HOST), "aclrtMemcpy");
        bool isRight = true;
        for (size_t i = 0; i < expected.values.size(); ++i) {
            const double found = ReadElement(array_.dtype, host.data(), i);
            std::printf("%s[%zu] = %g, expected %g\n", name, i, found, expected.values[i]);
            isRight = isRight && IsClose(found, expected.values[i], relative, absolute);
        }
        return isRight;
    }

private:
    Array array_;
    size_t bytes_;
    std::shared_ptr<void> data_;
};

std::shared_ptr<aclTensor> TensorOf(const Buffer& buffer) { return {buffer.CreateTensor(), aclDestroyTensor}; }

bool CallOperator(aclrtStream stream)
{
    const Buffer dyBuffer(Array{ACL_FLOAT, {2, 4}, {-2, -0.25, 1.5, 3.25, -2.75, -1, 0.75, 2.5}});
    dyBuffer.Upload();
    const auto dyArgument = TensorOf(dyBuffer);

    const Buffer xBuffer(Array{ACL_FLOAT, {2, 4}, {-1, 1.75, -3.25, -0.5, 2.25, -2.75, 0, 2.75}});
    xBuffer.Upload();
    const auto xArgument = TensorOf(xBuffer);

    const auto zExpected = Array{
        ACL_FLOAT, {2, 4}, {0.135559, -0.272198, -0.0266821, 0.392529, -2.91066, 0.0334255, 0.375, 2.58356}};
    const Buffer zBuffer(zExpected);
    const auto zArgument = TensorOf(zBuffer);

    // The first function checks the arguments and tiles the call. The second launches the kernel.
    uint64_t workspaceSize = 0;
    aclOpExecutor* executor = nullptr;
    const aclnnStatus status = aclnnFastGeluGradGetWorkspaceSize(dyArgument.get(), xArgument.get(), zArgument.get(),
                                                                 &workspaceSize, &executor);
    Check(status, "aclnnFastGeluGradGetWorkspaceSize");
    const std::shared_ptr<void> workspace = workspaceSize > 0 ? Allocate(workspaceSize) : nullptr;
    Check(aclnnFastGeluGrad(workspace.get(), workspaceSize, executor, stream), "aclnnFastGeluGrad");
    Check(aclrtSynchronizeStream(stream), "aclrtSynchronizeStream");

    bool isRight = true;
    isRight &= zBuffer.Holds("z", zExpected, 0.00012207, 0.000102686);
    return isRight;
}

} // namespace

int main()
{
    constexpr int32_t device = 0;
    aclrtStream stream = nullptr;
    bool isRight = false;
    try {
        Check(aclInit(nullptr), "aclInit");
        Check(aclrtSetDevice(device), "aclrtSetDevice");
        Check(aclrtCreateStream(&stream), "aclrtCreateStream");
        isRight = CallOperator(stream);
    } catch (const std::runtime_error& problem) {
        std::printf("%s\n", problem.what());
    }
    if (stream != nullptr) {
        aclrtDestroyStream(stream);
    }
    aclrtResetDevice(device);
    aclFinalize();
    std::puts(isRight ? "test passed" : "test failed");
    return isRight ? 0 : 1;
}
