// The program around a kernel: GM, which it shares with Python, and a coroutine for each core.
#include <sys/mman.h>
#include <ucontext.h>

#include <cstdlib>

#include "process.h"
#include "tilewright/kernel/entry.h"

int64_t block_idx, block_num;

namespace tilewright {

Core* core;
uint8_t* workspace;
SharedMemory gm;

namespace {

constexpr size_t kStackBytes = 1 << 20, kGuardBytes = 64 << 10;

struct Coroutine {
    Core state;
    ucontext_t context;
    char* stack;
    bool returned;
};

ucontext_t scheduler;
Coroutine* running;
void (*kernelBody)(const void*);
const void* kernelClosure;

void RunCore() {
    kernelBody(kernelClosure);
    if (core->maskCounts) Send("MaskLeftCounting", core->maskCountsSince);
    running->returned = true;
}

Coroutine* NewCore(int64_t index, int64_t count) {
    auto* fresh = new Coroutine{};
    fresh->state.index = index, fresh->state.count = count;
    fresh->state.mask[0] = fresh->state.mask[1] = ~uint64_t(0);
    fresh->state.deqScale = __builtin_nanf("");
    void* stack =
        mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stack == MAP_FAILED) abort();
    fresh->stack = static_cast<char*>(stack);
    mprotect(stack, kGuardBytes, PROT_NONE);
    getcontext(&fresh->context);
    fresh->context.uc_stack.ss_sp = stack, fresh->context.uc_stack.ss_size = kStackBytes;
    fresh->context.uc_link = &scheduler;
    makecontext(&fresh->context, RunCore, 0);
    return fresh;
}

// Python names a range of GM, or none, and says whether it may be written.
bool OpenRange() {
    const int64_t start = ReceiveWord(), size = ReceiveWord(), writable = ReceiveWord();
    return size > 0 && mprotect(gm.base + start, size, PROT_READ | (writable ? PROT_WRITE : 0)) == 0;
}

// GM starts closed, so that Python learns of each tensor that is reached through a raw pointer.
bool OnFault(void* address) {
    if (!gm.Holds(address)) return false;
    Send("RawAccess", Site(), intptr_t(address));
    const bool opened = OpenRange();
    if (ReceiveWord()) BeginLockstep();
    return opened;
}

// Runs before the static initialisers of the foreign code, which can allocate GM.
__attribute__((constructor(102))) void MapMemory() {
    gm.file = ReceiveWord();
    gm.bytes = ReceiveWord();
    void* mapped = mmap(nullptr, gm.bytes, PROT_NONE, MAP_SHARED, gm.file, 0);
    if (mapped == MAP_FAILED) abort();
    gm.base = static_cast<char*>(mapped);
    mendFault = OnFault;
    Send("Mapped", Site(), intptr_t(gm.base));
}

}  // namespace

void HandOver() { swapcontext(&running->context, &scheduler); }

void Launch(int64_t cores, void (*body)(const void*), const void* closure, Site site) {
    Send("Launch", site, cores);
    mprotect(gm.base, gm.bytes, PROT_NONE);  // host code may have had parts of it open
    kernelBody = body, kernelClosure = closure;
    Coroutine** all = nullptr;
    for (int64_t index; (index = ReceiveWord()) >= 0;) {
        if (!all) all = new Coroutine*[cores]();
        if (!all[index]) all[index] = NewCore(index, cores);
        running = all[index], core = &running->state;
        block_idx = index, block_num = cores;
        swapcontext(&scheduler, &running->context);
        if (running->returned) {
            munmap(running->stack, kStackBytes);
            delete running;
            Send("Return", site);
        }
    }
    delete[] all;
    core = nullptr;
}

}  // namespace tilewright
