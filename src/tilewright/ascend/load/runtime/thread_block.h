// A block of SIMT threads as it runs: where each has got to, and which accesses are in order.
#pragma once

#include <vector>

#include "footprints.h"
#include "tilewright/threads.h"

namespace tilewright::simt {
namespace {

constexpr int kDefaultBound = 1024, kMaxThreads = 2048, kMaxDepth = 24;

struct Fiber;

struct Thread {
    enum State { kReady, kAtBarrier, kAtWarpCall, kDone } state = kReady;
    Fiber* fiber = nullptr;
    const void* stack[kMaxDepth];  // of the call at which it waits, the outermost frame first
    int depth = 0;
    uint64_t handedIn;  // to that call
    uint32_t fencedAt = 0, acquiredAt = 0;
    int polls = 0;  // atomic and volatile accesses in a row, at one address
    const void* polled = nullptr;
    bool hasReadJunk = false;
};

// Time ticks at each barrier, warp call, fence and atomic. An access is stamped with it.
struct Block {
    Site site;
    dim3 size;
    void (*body)(const void*);
    const void* closure;
    std::vector<Thread> threads;
    int current = 0;
    int64_t bound = kDefaultBound, barriers = 0;
    uint32_t time = 1, barrierAt = 0, warpCallAt[kMaxThreads / kWarpSize] = {};
    uint64_t turns = 0;  // how often another thread has taken over
    bool hasFenced = false, hasDroppedCache = false;
    bool hasMoved = false;  // whether, in this round, any thread has done more than poll
    Lanes lanes;            // of the warp call that has just ended

    Thread& Current() { return threads[current]; }

    // Whether what `thread` did at `then` comes before the current thread's next access. A fence
    // counts for every thread that has since made an atomic or volatile access, wherever that was.
    bool IsOrdered(int thread, uint32_t then) {
        const int warp = current / kWarpSize;
        return thread == current || then < barrierAt ||
               (thread / kWarpSize == warp && then < warpCallAt[warp]) ||
               (then < threads[thread].fencedAt && then < Current().acquiredAt);
    }
};

Block* block;  // while its threads run

// Lets the other threads run, until the scheduler finds this one ready again.
void Yield(Thread::State state);

}  // namespace
}  // namespace tilewright::simt
