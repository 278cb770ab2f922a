// The ACL runtime: devices, memory, streams, events and captured graphs. See runtime/acl.cpp.
#pragma once

#include <cstddef>
#include <cstdint>

#include "../wire.h"

using aclError = int;
using aclrtContext = void*;
using aclrtStream = void*;
using aclrtEvent = void*;
using aclmdlRI = void*;
using aclFloat16 = uint16_t;

constexpr aclError ACL_SUCCESS = 0, ACL_ERROR_NONE = 0, ACL_ERROR_INVALID_PARAM = 100000,
                   ACL_ERROR_BAD_ALLOC = 200000, ACL_ERROR_RT_PARAM_INVALID = 107000,
                   ACL_ERROR_INTERNAL_ERROR = 500000, ACL_ERROR_FAILURE = 500001;
constexpr uint32_t ACL_EVENT_SYNC = 1, ACL_EVENT_CAPTURE_STREAM_PROGRESS = 2,
                   ACL_EVENT_TIME_LINE = 8;

enum aclrtMemcpyKind {
    ACL_MEMCPY_HOST_TO_HOST,
    ACL_MEMCPY_HOST_TO_DEVICE,
    ACL_MEMCPY_DEVICE_TO_HOST,
    ACL_MEMCPY_DEVICE_TO_DEVICE,
    ACL_MEMCPY_DEFAULT
};
enum aclrtMemMallocPolicy {
    ACL_MEM_MALLOC_HUGE_FIRST,
    ACL_MEM_MALLOC_HUGE_ONLY,
    ACL_MEM_MALLOC_NORMAL_ONLY
};
enum aclrtRunMode { ACL_DEVICE, ACL_HOST };
enum aclrtDevAttr { ACL_DEV_ATTR_VECTOR_CORE_NUM = 201 };
enum aclSysParamOpt { ACL_OPT_DETERMINISTIC };
enum aclrtLastErrLevel { ACL_RT_THREAD_LEVEL };
enum aclmdlRICaptureMode {
    ACL_MODEL_RI_CAPTURE_MODE_GLOBAL,
    ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL,
    ACL_MODEL_RI_CAPTURE_MODE_RELAXED
};

// Numbered as ge::DataType is.
enum aclDataType {
    ACL_DT_UNDEFINED = -1,
    ACL_FLOAT,
    ACL_FLOAT16,
    ACL_INT8,
    ACL_INT32,
    ACL_UINT8,
    ACL_INT16 = 6,
    ACL_UINT16,
    ACL_UINT32,
    ACL_INT64,
    ACL_UINT64,
    ACL_DOUBLE,
    ACL_BOOL,
    ACL_STRING,
    ACL_COMPLEX64 = 16,
    ACL_COMPLEX128,
    ACL_BF16 = 27,
    ACL_INT4 = 29,
    ACL_HIFLOAT8 = 34,
    ACL_FLOAT8_E5M2,
    ACL_FLOAT8_E4M3FN,
    ACL_FLOAT8_E8M0
};
enum aclFormat {
    ACL_FORMAT_UNDEFINED = -1,
    ACL_FORMAT_NCHW,
    ACL_FORMAT_NHWC,
    ACL_FORMAT_ND,
    ACL_FORMAT_NC1HWC0,
    ACL_FORMAT_FRACTAL_Z,
    ACL_FORMAT_HWCN = 16,
    ACL_FORMAT_NDHWC = 27,
    ACL_FORMAT_FRACTAL_NZ = 29,
    ACL_FORMAT_NCDHW,
    ACL_FORMAT_NDC1HWC0 = 32,
    ACL_FORMAT_NCL = 47
};

// A function that a finding can name gets a hidden parameter: the file and line of its call. The
// others keep their exact types, because programs name them as the deleters of smart pointers.
#define TILEWRIGHT_HOST_SITE ::tilewright::Site = ::tilewright::Site()

extern "C" {

aclError aclInit(const char* configPath);
aclError aclFinalize();
aclError aclrtSetDevice(int32_t device);
aclError aclrtGetDevice(int32_t* device);
aclError aclrtResetDevice(int32_t device);
aclError aclrtGetDeviceCount(uint32_t* count);
aclError aclrtGetDeviceInfo(uint32_t device, aclrtDevAttr attribute, int64_t* value);
aclError aclrtGetRunMode(aclrtRunMode* mode);
const char* aclrtGetSocName();
const char* aclGetRecentErrMsg();
aclError aclrtGetLastError(aclrtLastErrLevel);
aclError aclrtSetSysParamOpt(aclSysParamOpt, int64_t value);
aclError aclrtGetSysParamOpt(aclSysParamOpt, int64_t* value);
aclError aclrtCtxSetSysParamOpt(aclSysParamOpt, int64_t value);
aclError aclrtCtxGetSysParamOpt(aclSysParamOpt, int64_t* value);
aclError aclrtCreateContext(aclrtContext* context, int32_t device);
aclError aclrtSetCurrentContext(aclrtContext context);
aclError aclrtGetCurrentContext(aclrtContext* context);
aclError aclrtDestroyContext(aclrtContext context);

aclError aclrtMalloc(void** address, size_t size, aclrtMemMallocPolicy, TILEWRIGHT_HOST_SITE);
aclError aclrtFree(void* address);
aclError aclrtMallocHost(void** address, size_t size);
aclError aclrtFreeHost(void* address);
aclError aclrtMemcpy(void* target, size_t room, const void* source, size_t size, aclrtMemcpyKind,
                     TILEWRIGHT_HOST_SITE);
aclError aclrtMemcpyAsync(void* target, size_t room, const void* source, size_t size,
                          aclrtMemcpyKind, aclrtStream stream, TILEWRIGHT_HOST_SITE);
aclError aclrtMemset(void* target, size_t room, int32_t value, size_t size, TILEWRIGHT_HOST_SITE);
aclError aclrtMemsetAsync(void* target, size_t room, int32_t value, size_t size, aclrtStream stream,
                          TILEWRIGHT_HOST_SITE);

aclError aclrtCreateStream(aclrtStream* stream);
aclError aclrtDestroyStream(aclrtStream stream);
aclError aclrtDestroyStreamForce(aclrtStream stream);
aclError aclrtSynchronizeStream(aclrtStream stream);
aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t milliseconds);
aclError aclrtSynchronizeDevice();

aclError aclrtCreateEvent(aclrtEvent* event);
aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t flags);
aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t flags);
aclError aclrtDestroyEvent(aclrtEvent event);
aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream);
aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream);
aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event);
aclError aclrtSynchronizeEvent(aclrtEvent event);
aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end);

aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode);
aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI* graph);
aclError aclmdlRIExecuteAsync(aclmdlRI graph, aclrtStream stream);
aclError aclmdlRIDebugJsonPrint(aclmdlRI graph, const char* path, uint32_t flags);
aclError aclmdlRIDestroy(aclmdlRI graph);

aclFloat16 aclFloatToFloat16(float value);
float aclFloat16ToFloat(aclFloat16 value);
size_t aclDataTypeSize(aclDataType type);

}  // extern "C"

namespace tilewright {

// Work for a stream. It is std::function without <functional>, which every kernel would pay for.
struct Task {
    virtual ~Task() = default;
    virtual void Run() const = 0;
};

template <class Function> Task* NewTask(const Function& function) {
    struct Holder : Task {
        Function function;
        explicit Holder(const Function& function) : function(function) {}
        void Run() const override { function(); }
    };
    return new Holder(function);
}

// Both take ownership of the task. The second runs it once on each core.
void Enqueue(aclrtStream stream, Task* task);
void EnqueueLaunch(aclrtStream stream, int64_t cores, Site site, Task* body);

// GM that host code may read and write directly, as a kernel's unit test does. It starts as zeros.
void* AllocateHostVisible(size_t size, Site site);

// Notes the text for aclGetRecentErrMsg, and gives `code` back.
aclError Refuse(aclError code, const char* text);

}  // namespace tilewright
