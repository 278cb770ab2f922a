// What a kernel's unit test calls. On the toolkit it runs the kernel on the CPU; here it launches
// it on the simulator, and waits for it.
#pragma once

#include <cmath>
#include <cstdlib>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "kernel_operator.h"

enum class KernelMode { MIX_MODE, AIC_MODE, AIV_MODE };

namespace AscendC {

inline void* GmAlloc(size_t size, TILEWRIGHT_SITE) {
    return tilewright::AllocateHostVisible(size, site);
}
inline void GmFree(void* address) { aclrtFree(address); }

// Every simulated core is a vector core.
inline void SetKernelMode(KernelMode mode) {
    if (mode == KernelMode::AIC_MODE) tilewright::Missing("the Cube unit, which AIC_MODE asks for");
}

}  // namespace AscendC

namespace tilewright {

template <class Body> void RunKernelTest(int64_t cores, const Body& body, Site site = Site()) {
    EnqueueLaunch(nullptr, cores, site, NewTask(body));
    aclrtSynchronizeStream(nullptr);
}

}  // namespace tilewright

#define ICPU_SET_TILING_KEY(key) (::tilewright_tiling_key = (key))
#define ICPU_RUN_KF(kernel, cores, ...) \
    ::tilewright::RunKernelTest(cores, [&] { kernel(__VA_ARGS__); })
