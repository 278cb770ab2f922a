// Calls Axpy through the aclnn function that is generated from its definition, and checks z.
#include <cstdio>
#include <vector>

#include "acl/acl.h"
#include "aclnn_axpy.h"

constexpr int64_t kLength = 5000;
constexpr size_t kBytes = kLength * sizeof(float);

aclTensor* NewTensor(void** device) {
    aclrtMalloc(device, kBytes, ACL_MEM_MALLOC_HUGE_FIRST);
    return aclCreateTensor(&kLength, 1, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, &kLength, 1, *device);
}

int main() {
    aclInit(nullptr);
    aclrtSetDevice(0);
    aclrtStream stream;
    aclrtCreateStream(&stream);

    std::vector<float> host(kLength);
    for (int i = 0; i < kLength; ++i) host[i] = i;
    void *xData, *zData, *workspace = nullptr;
    aclTensor *x = NewTensor(&xData), *z = NewTensor(&zData);
    aclrtMemcpy(xData, kBytes, host.data(), kBytes, ACL_MEMCPY_HOST_TO_DEVICE);

    uint64_t workspaceSize;
    aclOpExecutor* executor;
    if (aclnnAxpyGetWorkspaceSize(x, x, 2.0, z, &workspaceSize, &executor) != ACL_SUCCESS) return 1;
    if (workspaceSize > 0) aclrtMalloc(&workspace, workspaceSize, ACL_MEM_MALLOC_HUGE_FIRST);
    aclnnAxpy(workspace, workspaceSize, executor, stream);
    aclrtSynchronizeStream(stream);
    aclrtMemcpy(host.data(), kBytes, zData, kBytes, ACL_MEMCPY_DEVICE_TO_HOST);

    int wrong = 0;
    for (int i = 0; i < kLength; ++i) wrong += host[i] != 3.0f * i;
    puts(wrong ? "test failed" : "test passed");

    aclDestroyTensor(x);
    aclDestroyTensor(z);
    aclrtDestroyStream(stream);
    aclrtResetDevice(0);  // frees the device memory too
    aclFinalize();
    return wrong != 0;
}
