// Starting a block of threads, its barrier, and which memory a pointer leads to.
#pragma once

#include "../../../threads.h"
#include "../../addresses.h"
#include "../../entry.h"

#define __simt_vf__
#define __simt_callee__
#define __callee__
#define __align__(bytes) __attribute__((aligned(bytes)))
#ifndef __launch_bounds__  // a build defines it as a mark, and moves it into the function
#define __launch_bounds__(...)
#endif
#define LAUNCH_BOUND(...) __launch_bounds__(__VA_ARGS__)

// Kernels define many of the SIMT names themselves. Overload resolution prefers a plain function to
// a template, so this makes ours give way to theirs.
#define TILEWRIGHT_OVERRIDABLE template <class...>

constexpr int32_t warpSize = tilewright::simt::kWarpSize;

namespace cce {
using ::dim3;
}

namespace tilewright::simt {

template <class Body> void RunBlock(dim3 size, const Body& body, Site site) {
    RunBlock(size, [](const void* closure) { (*static_cast<const Body*>(closure))(); }, &body, site);
}

// Threads have their own stacks, and cannot reach that of the scalar pipe.
template <class T> void CheckArgument(const T& argument, int position, Site site) {
    if constexpr (std::is_pointer_v<T>) {
        if (argument && MemoryOf((const void*)argument) == Memory::kOther) {
            Report(site, "bad-argument", "pass the values themselves, or put them in UB or GM",
                   "argument %d of the threads points to a variable outside UB and GM", position);
        }
    }
}

template <auto kFunction, class... Args> void Call(Site site, dim3 size, const Args&... args) {
    int position = 0;
    (CheckArgument(args, ++position, site), ...);
    RunBlock(size, [&] { kFunction(args...); }, site);
}

}  // namespace tilewright::simt

namespace tilewright {

// With four arguments, kernel<<<grid, block, ub, stream>>> runs the kernel itself as threads.
template <class Kernel>
auto Chevrons(Kernel kernel, Site site, dim3 grid, dim3 size, size_t, aclrtStream stream) {
    const auto block = [=](const auto&... args) -> std::void_t<decltype(kernel(args...))> {
        const uint32_t index = core->index;
        const auto thread = [&] {
            gridDim = grid;
            blockIdx = dim3(index % grid.x, index / grid.x % grid.y, index / grid.x / grid.y);
            kernel(args...);
        };
        simt::RunBlock(size, thread, site);
    };
    return Chevrons(block, site, int64_t(grid.x) * grid.y * grid.z, nullptr, stream);
}

}  // namespace tilewright

// No default argument can follow a pack, so the call's line is found from its return address.
template <auto kFunction, class... Args> void asc_vf_call(dim3 size, Args... args) {
    tilewright::simt::Call<kFunction>(TILEWRIGHT_CALLER, size, args...);
}

namespace AscendC {
using ::asc_vf_call;
}

inline void asc_syncthreads() { tilewright::simt::Barrier(); }
inline void __syncthreads() { tilewright::simt::Barrier(); }
inline void asc_threadfence() { tilewright::simt::Fence(); }
inline void asc_threadfence_block() { tilewright::simt::Fence(); }
inline void __threadfence() { tilewright::simt::Fence(); }
inline void __threadfence_block() { tilewright::simt::Fence(); }
inline void asc_nop() {}

// Dropping one line is taken as dropping all, which can only hide a finding.
inline void asc_dcci_single(const void*) { tilewright::simt::DropCache(); }
inline void asc_dcci_entire(const void* = nullptr) { tilewright::simt::DropCache(); }
inline void __builtin_cce_dcci(const void*, int, int = 0) { tilewright::simt::DropCache(); }

#define TILEWRIGHT_ADDRESS_SPACE(Name, name, memory)                                       \
    inline unsigned __is##Name(const void* address) {                                      \
        return tilewright::simt::MemoryOf(address) == tilewright::simt::Memory::memory;    \
    }                                                                                      \
    inline size_t __cvta_generic_to_##name(const void* address) { return size_t(address); } \
    inline void* __cvta_##name##_to_generic(size_t bits) { return (void*)bits; }
TILEWRIGHT_ADDRESS_SPACE(Global, global, kGlobal)
TILEWRIGHT_ADDRESS_SPACE(Ubuf, ubuf, kUb)
TILEWRIGHT_ADDRESS_SPACE(Local, local, kOther)
