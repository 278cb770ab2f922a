// The program around a kernel: the memory that it shares with Python, and a coroutine for each core.
#include <sys/mman.h>
#include <ucontext.h>

#include <cstdlib>

#include "process.h"
#include "queues.h"
#include "raw_pointers.h"
#include "tilewright/kernel/entry.h"

#ifdef TILEWRIGHT_THREADS
#include "threads.h"
#endif

int64_t block_idx, block_num;

namespace tilewright {

Core* core;
uint8_t* workspace;
SharedMemory gm;

namespace {

constexpr size_t kStackBytes = 1 << 20, kGuardBytes = 64 << 10;

struct Coroutine {
    Core state;
    Layout layout;
    ucontext_t context;
    char* stack;
    bool returned;
};

// Python's choice of the core to run next: its index, or -1 at the end, and where its UB lies.
struct Turn {
    int64_t index, ub;
} turn;

ucontext_t scheduler;
Coroutine* running;
void (*kernelBody)(const void*);
const void* kernelClosure;

void RunCore() {
    kernelBody(kernelClosure);
    if (core->maskCounts) Send("MaskLeftCounting", core->maskCountsSince);
    for (const CopyLoops& loops : core->copyLoops) {
        if (loops.since.line) Send("LoopsLeftOn", loops.since);
    }
    running->returned = true;
}

Coroutine* NewCore(int64_t index, int64_t count) {
    auto* fresh = new Coroutine{};
    fresh->state.index = index, fresh->state.count = count;
    fresh->state.layout = &fresh->layout, fresh->state.ub = gm.base + turn.ub;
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

char* Map(int64_t offset, int64_t bytes, char* at = nullptr) {
    void* mapped = mmap(at, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | (at ? MAP_FIXED : 0),
                        gm.file, offset);
    if (mapped == MAP_FAILED) abort();
    return static_cast<char*>(mapped);
}

// As on a device, a whole program's host code cannot follow a pointer into GM.
void CloseToHost() {
    if (gm.isClosedToHost) mprotect(gm.base, gm.ubStart, PROT_NONE);
}

// Runs before the static initialisers of the foreign code, which can allocate GM.
__attribute__((constructor(102))) void MapMemory() {
    gm.file = ReceiveWord();
    const int64_t bytes = ReceiveWord();
    gm.ubStart = ReceiveWord(), gm.ubStride = ReceiveWord(), gm.granule = ReceiveWord();
    gm.isClosedToHost = ReceiveWord();
    // Each UB starts on a multiple of its stride, so the low bits of a pointer are its UB address.
    const auto room = reinterpret_cast<uintptr_t>(mmap(nullptr, 2 * bytes + gm.ubStride, PROT_NONE,
                                                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    if (room == uintptr_t(MAP_FAILED)) abort();
    gm.base = Map(0, 2 * bytes, reinterpret_cast<char*>((room + gm.ubStride - 1) & -gm.ubStride));
    const int64_t flagBytes = gm.ubStart / kCacheLine * sizeof(uint16_t);
    gm.flagWriters = reinterpret_cast<uint16_t*>(Map(2 * bytes, flagBytes));
    gm.tensorNumbers = reinterpret_cast<uint32_t*>(
        Map(2 * bytes + flagBytes, gm.ubStart / gm.granule * sizeof(uint32_t)));
    gm.bytes = bytes;
    CloseToHost();
    beforeMessage = SendFootprints;
    Send("Mapped", Site(), intptr_t(gm.base));
}

}  // namespace

void AwaitTurn() {
    Receive(&turn, sizeof turn);
    if (turn.index != core->index) swapcontext(&running->context, &scheduler);
}

void HandOver() {
    Send("Turn", Site());
    AwaitTurn();
}

int64_t UbAddress(uint64_t pointer) { return pointer % gm.ubStride; }

void Launch(int64_t cores, void (*body)(const void*), const void* closure, Site site) {
    Send("Launch", site, cores);
    mprotect(gm.base, gm.ubStart, PROT_READ | PROT_WRITE);
    kernelBody = body, kernelClosure = closure;
    std::unordered_map<int64_t, Coroutine*> all;
    Receive(&turn, sizeof turn);
    while (turn.index >= 0) {
        if (!all.count(turn.index)) all[turn.index] = NewCore(turn.index, cores);
        running = all[turn.index], core = &running->state;
        history = &running->layout.history;
        block_idx = turn.index, block_num = cores;
#ifdef TILEWRIGHT_THREADS
        blockIdx = dim3(turn.index, 0, 0), gridDim = dim3(cores);
#endif
        swapcontext(&scheduler, &running->context);
        if (running->returned) {
            Send("Return", site);
            munmap(running->stack, kStackBytes);
            delete running;
            core = nullptr, history = nullptr;
            Receive(&turn, sizeof turn);
        }
    }
    CloseToHost();
}

}  // namespace tilewright
