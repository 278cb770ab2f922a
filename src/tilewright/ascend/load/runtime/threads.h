// Runs a block of SIMT threads, one at a time and always in the same order.
//
// A thread runs until it returns, or waits: at a barrier, in a warp call, or by polling. Only one
// that waits keeps a stack to itself, so a block without such calls is a plain loop.
#pragma once

#include <sys/mman.h>
#include <ucontext.h>

#include "thread_accesses.h"

dim3 threadIdx, blockDim, blockIdx, gridDim;

namespace tilewright::simt {
namespace {

constexpr size_t kThreadStackBytes = 96 << 10, kThreadGuardBytes = 16 << 10;
constexpr int kMaxIdleRounds = 256;

struct Fiber {
    ucontext_t context;
    const void* firstFrame;
};

ucontext_t* home;  // of the scheduler, on the core's own stack
std::vector<Fiber*> idleFibers;

void SwitchTo(int index) {
    const dim3 size = block->size;
    block->current = index, ++block->turns;
    warpTurns += index % kWarpSize == 0;
    threadIdx = dim3(index % size.x, index / size.x % size.y, index / size.x / size.y);
}

// A fiber goes on to the next thread of the block, if that has yet to start.
void RunFiber() {
    for (Fiber* const fiber = block->Current().fiber;;) {
        fiber->firstFrame = __builtin_frame_address(0);
        block->body(block->closure);
        SettleThread();
        block->Current().state = Thread::kDone, block->hasMoved = true;
        const size_t next = block->current + 1;
        const bool mayGoOn = next % kWarpSize && next < block->threads.size();
        if (mayGoOn && !block->threads[next].fiber) {
            block->threads[next].fiber = fiber;
            SwitchTo(next);
        } else {
            idleFibers.push_back(fiber);
            swapcontext(&fiber->context, home);
        }
    }
}

Fiber* TakeFiber() {
    if (!idleFibers.empty()) {
        Fiber* const fiber = idleFibers.back();
        idleFibers.pop_back();
        return fiber;
    }
    void* stack =
        mmap(nullptr, kThreadStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stack == MAP_FAILED) abort();
    mprotect(stack, kThreadGuardBytes, PROT_NONE);
    auto* fiber = new Fiber{};
    getcontext(&fiber->context);
    fiber->context.uc_stack.ss_sp = stack, fiber->context.uc_stack.ss_size = kThreadStackBytes;
    makecontext(&fiber->context, RunFiber, 0);
    return fiber;
}

void Yield(Thread::State state) {
    SettleThread();
    Thread& thread = block->Current();
    thread.state = state;
    swapcontext(&thread.fiber->context, home);
}

// Notes the return addresses from a frame up to the fiber's own.
void NoteStack(Thread& thread, const void* innermost) {
    thread.depth = 0;
    auto* frame = static_cast<const void* const*>(innermost);
    for (; frame && frame < thread.fiber->firstFrame && thread.depth < kMaxDepth;) {
        thread.stack[thread.depth++] = frame[1];
        frame = static_cast<const void* const*>(frame[0]);
    }
    std::reverse(thread.stack, thread.stack + thread.depth);
}

// Where a thread has made the call at which it waits.
void SendStack(Wire wire, const Thread& thread) {
    for (int n = thread.depth; n--;) Put(wire, intptr_t(thread.stack[n]));
}

// Ends a warp call, if there is any. Lanes that have diverged meet again as early in the code as
// they can, so those go first that are furthest behind.
bool EndWarpCall(Thread* lanes, int count) {
    const auto isBefore = [](const Thread& a, const Thread& b) {
        return std::lexicographical_compare(a.stack, a.stack + a.depth, b.stack, b.stack + b.depth);
    };
    const Thread* first = nullptr;
    for (const Thread* lane = lanes; lane < lanes + count; ++lane) {
        if (lane->state == Thread::kReady) return false;  // it polls, and may yet come
        if (lane->state == Thread::kAtWarpCall && (!first || isBefore(*lane, *first))) first = lane;
    }
    if (!first) return false;
    block->lanes = {};
    uint32_t acquiredAt = 0;
    for (int n = 0; n < count; ++n) {
        if (lanes[n].state != Thread::kAtWarpCall || isBefore(*first, lanes[n])) continue;
        block->lanes.active |= 1u << n, block->lanes.bits[n] = lanes[n].handedIn;
        lanes[n].state = Thread::kReady;
        acquiredAt = std::max(acquiredAt, lanes[n].acquiredAt);
    }
    for (int n = 0; n < count; ++n) {
        if (block->lanes.active >> n & 1) lanes[n].acquiredAt = acquiredAt;
    }
    block->warpCallAt[block->current / kWarpSize] = ++block->time;
    return true;
}

void RunWarp(int start, int count) {
    Thread* const lanes = &block->threads[start];
    do {
        ++warpTurns;
        for (int lane = 0; lane < count; ++lane) {
            if (lanes[lane].state != Thread::kReady) continue;
            if (!lanes[lane].fiber) lanes[lane].fiber = TakeFiber();
            SwitchTo(start + lane);
            swapcontext(home, &lanes[lane].fiber->context);
            lane = block->current - start;
        }
    } while (EndWarpCall(lanes, count));
}

// Once no thread can go on. False if all have returned.
bool EndBarrier() {
    const auto first = [](Thread::State state) {
        return std::find_if(block->threads.begin(), block->threads.end(),
                            [=](const Thread& thread) { return thread.state == state; });
    };
    const auto waiting = first(Thread::kAtBarrier), done = first(Thread::kDone);
    if (waiting == block->threads.end()) return false;
    if (done != block->threads.end()) {
        const Wire wire;
        wire.Begin("ThreadMissesBarrier", block->site);
        Put(wire, done - block->threads.begin()), SendStack(wire, *waiting);
        wire.End();
    }
    for (Thread& thread : block->threads) {
        if (thread.state == Thread::kAtBarrier) thread.state = Thread::kReady;
    }
    block->barrierAt = ++block->time, ++block->barriers, block->hasMoved = true;
    return true;
}

// Every thread that can run is polling, so the other cores get a turn.
void GiveWay(int idleRounds) {
    Block* const own = block;
    if (idleRounds == kMaxIdleRounds) Send("ThreadsPollForEver", own->site);
    SendMarks(true);
    const dim3 index = blockIdx, grid = gridDim;
    block = nullptr;
    HandOver();
    block = own, blockIdx = index, gridDim = grid;
}

}  // namespace

void RunBlock(dim3 size, void (*body)(const void*), const void* closure, Site site) {
    const int64_t count = std::min(double(size.x) * size.y * size.z, 1e15);
    Send("Threads", site, count);
    HandOver();  // threads may reach any memory, so no queued call must be left
    if (count > kMaxThreads) abort();  // Python has ended the run
    Block own{site, size, body, closure, std::vector<Thread>(count)};
    ucontext_t scheduler;
    block = &own;
    for (int idleRounds = 0;;) {
        home = &scheduler, blockDim = size, own.hasMoved = false;
        for (int start = 0; start < count; start += kWarpSize) {
            RunWarp(start, std::min<int>(kWarpSize, count - start));
        }
        const bool isPolling = std::any_of(own.threads.begin(), own.threads.end(),
                                           [](Thread& each) { return each.state == Thread::kReady; });
        if (!isPolling && !EndBarrier()) break;
        if (own.hasMoved) idleRounds = 0;
        else GiveWay(++idleRounds);
    }
    if (count > own.bound) Send("ThreadsPassBound", site, count, own.bound);
    SendMarks();
    block = nullptr;
    // Python's record of what is written must catch up, before the scalar pipe goes on.
    MarkUbPending();
}

void SetBound(int64_t threads) {
    if (block) block->bound = threads;
}

Memory MemoryOf(const void* address) {
    if (!gm.Holds(address)) return Memory::kOther;
    return address < gm.base + gm.ubStart - gm.granule ? Memory::kGlobal : Memory::kUb;
}

namespace {

Thread& CallingThread() {
    if (!block) Missing("the calls of threads outside a function that asc_vf_call has started");
    return block->Current();
}

}  // namespace

int Lane() { return (&CallingThread() - block->threads.data()) % kWarpSize; }

void Barrier() {
    NoteStack(CallingThread(), __builtin_frame_address(0));
    Yield(Thread::kAtBarrier);
}

const Lanes& Exchange(uint64_t bits) {
    Thread& thread = CallingThread();
    NoteStack(thread, __builtin_frame_address(0));
    thread.handedIn = bits;
    Yield(Thread::kAtWarpCall);
    return block->lanes;
}

void Fence() {
    Thread& thread = CallingThread();
    SettleStore();
    thread.fencedAt = ++block->time, block->hasFenced = true;
}

void DropCache() {
    if (block) block->hasDroppedCache = true;
}

// The user's line is a few calls up, through the functions of simt/atomics.h.
void NoteAtomic(const void* address, size_t size, Access access) {
    if (!gm.Holds(address)) return;
    auto* frame = static_cast<const void* const*>(__builtin_frame_address(0));
    const auto outer = [](const void* const* inner) { return (const void* const*)inner[0]; };
    for (int up = access == Access::kLoad ? 2 : 3; up--;) frame = outer(frame);
    const Source source{frame[1], intptr_t(outer(frame)[1])};
    const int kind = kAtomic | kUncached | (access == Access::kLoad ? 0 : kWrites);
    const bool keepsJunk = access == Access::kUpdate;
    char* const data = (char*)address;
    if (block) return Touch(data, size, kind, size > 8 ? 1 : size, source, keepsJunk);
    EnsureShared(data), HandOver();  // the scalar pipe has atomics too
    const bool isJunk = keepsJunk && IsJunk(data + gm.bytes, size, false);
    TouchRaw(data, size, kind | (isJunk ? kJunk : 0), size, source);
}

void* UbArray(int key, const char* name, int64_t bytes, Site site) {
    auto& arrays = core->layout->arrays;
    if (!arrays.count({key, bytes})) {
        Send("UbArray", site, name, bytes);
        arrays[{key, bytes}] = ReceiveWord();
    }
    return core->ub + arrays[{key, bytes}];
}

}  // namespace tilewright::simt
