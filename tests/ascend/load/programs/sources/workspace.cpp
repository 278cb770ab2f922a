// Calls Keyed with the tiling key that is its argument, and with 100 at the start of the workspace.
#include <acl/acl.h>
#include <aclnn_keyed.h>

#include <cstdio>
#include <cstdlib>

int main(int, char** arguments) {
    float value = 100;
    void* device[3];  // x, y and the workspace
    for (void*& each : device) {
        aclrtMalloc(&each, 32, ACL_MEM_MALLOC_HUGE_FIRST);
        aclrtMemcpy(each, 4, &value, 4, ACL_MEMCPY_HOST_TO_DEVICE);
    }
    const auto tensor = [](void* data) {
        return aclCreateTensor(nullptr, 0, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, nullptr, 0, data);
    };
    uint64_t size;
    aclOpExecutor* executor;
    aclnnKeyedGetWorkspaceSize(tensor(device[0]), atoi(arguments[1]), tensor(device[1]), &size, &executor);
    aclnnKeyed(device[2], size, executor, nullptr);
    aclrtSynchronizeDevice();
    aclrtMemcpy(&value, 4, device[1], 4, ACL_MEMCPY_DEVICE_TO_HOST);
    printf("%lu bytes, %g\n", size, value);
}
