// What the SIMT headers ask of the runtime, which has it in runtime/threads.h.
#pragma once

#include "wire.h"

struct dim3 {
    uint32_t x, y, z;
    constexpr dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
};

// The runtime sets these whenever another thread or core gets its turn.
extern dim3 threadIdx, blockDim, blockIdx, gridDim;

namespace tilewright::simt {

constexpr int kWarpSize = 32;

// Runs `body` once for each thread of a block, on the calling core.
void RunBlock(dim3 size, void (*body)(const void*), const void* closure, Site site);

// The build puts this call at the start of a function that has a LAUNCH_BOUND.
void SetBound(int64_t threads);

// The build puts this in place of a `__ubuf__` array. `key` tells the declarations apart.
// An `extern` one has no size, and lies at the start of UB.
void* UbArray(int key, const char* name, int64_t bytes, Site site = Site());

enum class Memory { kOther, kGlobal, kUb };
Memory MemoryOf(const void* address);

int Lane();
void Barrier();
void Fence();
void DropCache();

// What the lanes that make one warp call together have each handed in.
struct Lanes {
    uint32_t active;
    uint64_t bits[kWarpSize];
};
const Lanes& Exchange(uint64_t bits);

// These check an access that the caller then makes in code without hooks.
enum class Access { kLoad, kStore, kUpdate };
void NoteAtomic(const void* address, size_t size, Access access);

}  // namespace tilewright::simt
