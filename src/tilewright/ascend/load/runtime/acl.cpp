// The ACL runtime. Work runs at the moment when it is put on a stream, which is one order that the
// device could choose; Python is told of every stream and event, and checks that all orders agree.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "acl.h"
#include "tilewright/kernel/entry.h"

namespace tilewright {
namespace {

using Graph = std::vector<std::pair<aclrtStream, std::shared_ptr<Task>>>;

struct Block {
    size_t size;
    bool isHostVisible;
};

struct Runtime {
    std::recursive_mutex mutex;
    std::map<void*, Block> blocks;
    std::map<void*, Graph*> capturing;  // the streams and events that are part of a capture
    std::string lastError;
    intptr_t handles = 0;
    bool isDeterministic = false;
};

// It is never destroyed, because the destructors of a program's globals may still free memory.
Runtime& TheRuntime() {
    static Runtime& runtime = *new Runtime;
    return runtime;
}

// Python answers 0 to refuse, and has then reported why.
template <class... Args> int64_t Ask(const char* name, Site site, const Args&... args) {
    const auto lock = LockRuntime();
    Send(name, site, args...);
    return ReceiveWord();
}

template <class... Args> aclError Tell(const char* name, Site site, const Args&... args) {
    const auto lock = LockRuntime();
    Send(name, site, args...);
    return ACL_SUCCESS;
}

aclError NewHandle(void** handle) {
    if (!handle) return Refuse(ACL_ERROR_INVALID_PARAM, "the pointer to the new handle is null");
    const auto lock = LockRuntime();
    *handle = reinterpret_cast<void*>(++TheRuntime().handles);
    return ACL_SUCCESS;
}

// As on a device, host code that follows a pointer from aclrtMalloc crashes.
void ProtectFromHost(void* address, const Block& block) {
    mprotect(address, block.size, block.isHostVisible ? PROT_READ | PROT_WRITE : PROT_NONE);
}

void* Allocate(size_t size, bool isHostVisible, Site site) {
    const auto lock = LockRuntime();
    void* address = reinterpret_cast<void*>(Ask("Allocate", site, size, isHostVisible));
    ProtectFromHost(address, TheRuntime().blocks[address] = {size, isHostVisible});
    return address;
}

// A range of host memory as it is, or a range of GM through a second mapping that is open.
class Window {
public:
    Window(const void* address, size_t size)
        : data_(static_cast<char*>(const_cast<void*>(address))) {
        if (!gm.Holds(address)) return;
        const size_t offset = data_ - gm.base, lead = offset % getpagesize();
        bytes_ = lead + size;
        pages_ = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_SHARED, gm.file, offset - lead);
        data_ = static_cast<char*>(pages_) + lead;
    }
    ~Window() {
        if (pages_) munmap(pages_, bytes_);
    }
    char* data() const { return data_; }

private:
    char* data_;
    void* pages_ = nullptr;
    size_t bytes_ = 0;
};

// Without a `source`, every byte becomes `value`.
aclError Write(const char* name, void* target, size_t room, const void* source, int value,
               size_t size, Site site) {
    const auto lock = LockRuntime();
    if (size == 0) return ACL_SUCCESS;
    if (!Ask(source ? "Copy" : "Fill", site, name, intptr_t(target), room, size, intptr_t(source)))
        return Refuse(ACL_ERROR_RT_PARAM_INVALID, "the copy does not fit its memory");
    if (source) std::memmove(Window(target, size).data(), Window(source, size).data(), size);
    else std::memset(Window(target, size).data(), value, size);
    return ACL_SUCCESS;
}

aclError RefuseNull() { return Refuse(ACL_ERROR_INVALID_PARAM, "a pointer is null"); }

aclError CheckDevice(int32_t device) {
    return device >= 0 ? ACL_SUCCESS : Refuse(ACL_ERROR_INVALID_PARAM, "the device is negative");
}

void Run(aclrtStream stream, const Task& task) {
    Tell("BeginTask", Site(), intptr_t(stream));
    task.Run();
    Tell("EndTask", Site());
}

// An event joins the capture of the stream that records it, and brings in those that wait for it.
void JoinCapture(void* joiner, void* member) {
    const auto lock = LockRuntime();
    auto& capturing = TheRuntime().capturing;
    if (capturing.count(member)) capturing[joiner] = capturing[member];
}

}  // namespace

std::unique_lock<std::recursive_mutex> LockRuntime() {
    return std::unique_lock(TheRuntime().mutex);
}

aclError Refuse(aclError code, const char* text) {
    const auto lock = LockRuntime();
    TheRuntime().lastError = text;
    return code;
}

void* AllocateHostVisible(size_t size, Site site) { return Allocate(size, true, site); }

void Enqueue(aclrtStream stream, Task* given) {
    const auto lock = LockRuntime();
    const std::shared_ptr<Task> task(given);
    const auto capture = TheRuntime().capturing.find(stream);
    if (capture == TheRuntime().capturing.end()) Run(stream, *task);
    else capture->second->emplace_back(stream, task);
}

void EnqueueLaunch(aclrtStream stream, int64_t cores, Site site, Task* given) {
    const std::shared_ptr<Task> body(given);
    Enqueue(stream, NewTask([=] {
                Launch(cores, [&] { body->Run(); }, site);
                for (const auto& [address, block] : TheRuntime().blocks)
                    ProtectFromHost(address, block);
                Send("Launched", site);
            }));
}

}  // namespace tilewright

using namespace tilewright;

// Devices. Every number names the one simulated chip.

aclError aclInit(const char*) { return ACL_SUCCESS; }
aclError aclFinalize() { return ACL_SUCCESS; }
aclError aclrtSetDevice(int32_t device) { return CheckDevice(device); }
aclError aclrtGetDevice(int32_t* device) { return *device = 0, ACL_SUCCESS; }
aclError aclrtResetDevice(int32_t) { return aclrtSynchronizeDevice(); }
aclError aclrtGetDeviceCount(uint32_t* count) { return *count = 1, ACL_SUCCESS; }
aclError aclrtGetRunMode(aclrtRunMode* mode) { return *mode = ACL_HOST, ACL_SUCCESS; }
aclError aclrtGetLastError(aclrtLastErrLevel) { return ACL_SUCCESS; }  // a fault ends the run
aclError aclrtCreateContext(aclrtContext* context, int32_t) { return NewHandle(context); }
aclError aclrtGetCurrentContext(aclrtContext* context) { return NewHandle(context); }
aclError aclrtSetCurrentContext(aclrtContext) { return ACL_SUCCESS; }
aclError aclrtDestroyContext(aclrtContext) { return ACL_SUCCESS; }
const char* aclrtGetSocName() { return getenv("TILEWRIGHT_SOC_NAME"); }

aclError aclrtGetDeviceInfo(uint32_t, aclrtDevAttr, int64_t* value) {
    return *value = TheChip().vectorCores, ACL_SUCCESS;
}

// API code sees this setting; tiling code does not.
aclError aclrtSetSysParamOpt(aclSysParamOpt, int64_t value) {
    return TheRuntime().isDeterministic = value, ACL_SUCCESS;
}
aclError aclrtGetSysParamOpt(aclSysParamOpt, int64_t* value) {
    return *value = TheRuntime().isDeterministic, ACL_SUCCESS;
}
aclError aclrtCtxSetSysParamOpt(aclSysParamOpt option, int64_t value) {
    return aclrtSetSysParamOpt(option, value);
}
aclError aclrtCtxGetSysParamOpt(aclSysParamOpt option, int64_t* value) {
    return aclrtGetSysParamOpt(option, value);
}

const char* aclGetRecentErrMsg() {
    static thread_local std::string text;
    const auto lock = LockRuntime();
    text.swap(TheRuntime().lastError);
    TheRuntime().lastError.clear();
    return text.empty() ? nullptr : text.c_str();
}

// Memory. As in CANN, the pointers say which way a copy goes, and its kind is not looked at.

aclError aclrtMalloc(void** address, size_t size, aclrtMemMallocPolicy, Site site) {
    if (!address) return RefuseNull();
    if (size == 0) return Refuse(ACL_ERROR_INVALID_PARAM, "aclrtMalloc is asked for 0 bytes");
    *address = Allocate(size, false, site);
    return ACL_SUCCESS;
}

aclError aclrtFree(void* address) {
    if (!address) return RefuseNull();
    const auto lock = LockRuntime();
    if (!Ask("Free", Site(), intptr_t(address), intptr_t(__builtin_return_address(0))))
        return Refuse(ACL_ERROR_RT_PARAM_INVALID, "aclrtFree is given no allocation");
    ProtectFromHost(address, {TheRuntime().blocks[address].size, false});
    TheRuntime().blocks.erase(address);
    return ACL_SUCCESS;
}

aclError aclrtMallocHost(void** address, size_t size) {
    if (!address) return RefuseNull();
    if (size == 0) return Refuse(ACL_ERROR_INVALID_PARAM, "aclrtMallocHost is asked for 0 bytes");
    // Pinned memory comes in whole fresh pages, and programs get away with counting on that.
    const size_t page = getpagesize();
    *address = calloc((size + page - 1) / page, page);
    return *address ? ACL_SUCCESS : Refuse(ACL_ERROR_BAD_ALLOC, "host memory has run out");
}

aclError aclrtFreeHost(void* address) {
    return address ? free(address), ACL_SUCCESS : RefuseNull();
}

aclError aclrtMemcpy(void* target, size_t room, const void* source, size_t size, aclrtMemcpyKind,
                     Site site) {
    if (size && !(target && source)) return RefuseNull();
    return Write("aclrtMemcpy", target, room, source, 0, size, site);
}

aclError aclrtMemcpyAsync(void* target, size_t room, const void* source, size_t size,
                          aclrtMemcpyKind, aclrtStream stream, Site site) {
    if (size && !(target && source)) return RefuseNull();
    Enqueue(stream,
            NewTask([=] { Write("aclrtMemcpyAsync", target, room, source, 0, size, site); }));
    return ACL_SUCCESS;
}

aclError aclrtMemset(void* target, size_t room, int32_t value, size_t size, Site site) {
    return target ? Write("aclrtMemset", target, room, nullptr, value, size, site) : RefuseNull();
}

aclError aclrtMemsetAsync(void* target, size_t room, int32_t value, size_t size, aclrtStream stream,
                          Site site) {
    if (!target) return RefuseNull();
    Enqueue(stream,
            NewTask([=] { Write("aclrtMemsetAsync", target, room, nullptr, value, size, site); }));
    return ACL_SUCCESS;
}

// Streams and events

aclError aclrtCreateStream(aclrtStream* stream) { return NewHandle(stream); }
aclError aclrtDestroyStream(aclrtStream stream) { return aclrtSynchronizeStream(stream); }
aclError aclrtDestroyStreamForce(aclrtStream stream) { return aclrtSynchronizeStream(stream); }
aclError aclrtSynchronizeDevice() { return Tell("WaitForAll", Site()); }
aclError aclrtSynchronizeStream(aclrtStream stream) {
    return Tell("Wait", Site(), intptr_t(stream));
}
aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t) {
    return aclrtSynchronizeStream(stream);
}

aclError aclrtCreateEvent(aclrtEvent* event) { return NewHandle(event); }
aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t) { return NewHandle(event); }
aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t) { return NewHandle(event); }
aclError aclrtDestroyEvent(aclrtEvent) { return ACL_SUCCESS; }
aclError aclrtResetEvent(aclrtEvent, aclrtStream) { return ACL_SUCCESS; }
aclError aclrtSynchronizeEvent(aclrtEvent event) { return Tell("Wait", Site(), intptr_t(event)); }

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
    JoinCapture(event, stream);
    Enqueue(stream, NewTask([=] { Send("Record", Site(), intptr_t(event)); }));
    return ACL_SUCCESS;
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
    JoinCapture(stream, event);
    Enqueue(stream, NewTask([=] { Send("Wait", Site(), intptr_t(event)); }));
    return ACL_SUCCESS;
}

aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end) {
    *milliseconds = Ask("Nanoseconds", Site(), intptr_t(start), intptr_t(end)) * 1e-6;
    return ACL_SUCCESS;
}

// Captured graphs

aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode) {
    const auto lock = LockRuntime();
    TheRuntime().capturing[stream] = new Graph;
    return ACL_SUCCESS;
}

aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI* result) {
    const auto lock = LockRuntime();
    auto& capturing = TheRuntime().capturing;
    if (!capturing.count(stream)) return Refuse(ACL_ERROR_INVALID_PARAM, "no capture has begun");
    Graph* graph = capturing[stream];
    for (auto member = capturing.begin(); member != capturing.end();) {
        member = member->second == graph ? capturing.erase(member) : std::next(member);
    }
    *result = graph;
    return ACL_SUCCESS;
}

// Each of the graph's streams starts after what `stream` holds, and `stream` then waits for it.
aclError aclmdlRIExecuteAsync(aclmdlRI handle, aclrtStream stream) {
    if (!handle) return RefuseNull();
    const auto lock = LockRuntime();
    const auto follow = [](aclrtStream later, aclrtStream earlier) {
        const std::unique_ptr<Task> wait(NewTask([=] { Send("Wait", Site(), intptr_t(earlier)); }));
        Run(later, *wait);
    };
    const Graph& graph = *static_cast<Graph*>(handle);
    for (const auto& [own, task] : graph) follow(own, stream);
    for (const auto& [own, task] : graph) Run(own, *task);
    for (const auto& [own, task] : graph) follow(stream, own);
    return ACL_SUCCESS;
}

aclError aclmdlRIDebugJsonPrint(aclmdlRI, const char*, uint32_t) {
    return Refuse(ACL_ERROR_FAILURE, "Tilewright does not describe graphs");
}

aclError aclmdlRIDestroy(aclmdlRI graph) { return delete static_cast<Graph*>(graph), ACL_SUCCESS; }

// Numbers

aclFloat16 aclFloatToFloat16(float value) { return ShortFloat<10>(value).bits; }
float aclFloat16ToFloat(aclFloat16 value) { return FromBits<ShortFloat<10>>(value); }

size_t aclDataTypeSize(aclDataType type) {
    switch (type) {
        case ACL_FLOAT16:
        case ACL_BF16:
        case ACL_INT16:
        case ACL_UINT16: return 2;
        case ACL_FLOAT:
        case ACL_INT32:
        case ACL_UINT32: return 4;
        case ACL_DOUBLE:
        case ACL_INT64:
        case ACL_UINT64:
        case ACL_COMPLEX64: return 8;
        case ACL_COMPLEX128: return 16;
        case ACL_DT_UNDEFINED:
        case ACL_STRING: return 0;
        default: return 1;
    }
}
