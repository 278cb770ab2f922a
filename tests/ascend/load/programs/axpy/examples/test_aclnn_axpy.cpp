// Calls the generated aclnnAxpy and the hand-written aclnnScaledSum. Its argument names a case.
#include <cstdio>
#include <cstring>
#include <vector>

#include "acl/acl.h"
#include "aclnn_axpy.h"
#include "aclnnop/aclnn_scaled_sum.h"

using Sizes = std::vector<int64_t>;

template <class T> void* Upload(std::vector<T> values) {
    void* device;
    const size_t bytes = values.size() * sizeof(T);
    aclrtMalloc(&device, bytes, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemcpy(device, bytes, values.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE);
    return device;
}

aclTensor* View(void* data, aclDataType type, Sizes shape, Sizes strides, int64_t offset = 0) {
    return aclCreateTensor(shape.data(), shape.size(), type, strides.data(), offset, ACL_FORMAT_ND,
                           shape.data(), shape.size(), data);
}

int main(int count, char** arguments) {
    const auto is = [&](const char* name) { return count > 1 && !strcmp(arguments[1], name); };
    float host[6] = {};
    void* x = Upload<float>({0, 1, 2, 3, 4, 5});
    void* y = Upload<float>({10, 20, 30, 40, 50, 60});
    void* z = is("in place") ? x : Upload<float>({-1, -1, -1, -1, -1, -1});
    if (is("unwritten")) aclrtMalloc(&y, sizeof host, ACL_MEM_MALLOC_HUGE_FIRST);
    uint64_t size = 0;
    aclOpExecutor* executor = nullptr;
    aclnnStatus status;
    if (is("views") || is("checked") || is("lacked")) {
        int32_t alpha = is("lacked") ? -1 : 2;
        status = aclnnScaledSumGetWorkspaceSize(
            View(x, ACL_FLOAT, {2, 2}, {1, 3}, 1), View(Upload<int8_t>({10, 20}), ACL_INT8, {2}, {1}),
            aclCreateScalar(&alpha, ACL_INT32), View(z, ACL_FLOAT, {2, 2 + is("checked")}, {3, 2}),
            &size, &executor);
        if (!status) aclnnScaledSum(nullptr, size, executor, nullptr);
    } else {
        status = aclnnAxpyGetWorkspaceSize(
            View(is("host") ? host : x, ACL_FLOAT, {6}, {1}, is("offset") ? 64 : 0),
            is("null") ? nullptr : View(y, is("dtype") ? ACL_INT32 : ACL_FLOAT, {6 - is("shape")}, {1}),
            0.5, View(z, ACL_FLOAT, {6}, {1}), &size, &executor);
        if (!status) aclnnAxpy(nullptr, size, executor, nullptr);  // the call
        if (is("again")) status = aclnnAxpy(nullptr, size, executor, nullptr);
    }
    if (!is("no wait")) aclrtSynchronizeStream(nullptr);
    aclrtMemcpy(host, sizeof host, z, sizeof host, ACL_MEMCPY_DEVICE_TO_HOST);  // the download
    printf("status %d:", status);
    for (float value : host) printf(" %g", value);
    printf("\n");
}
