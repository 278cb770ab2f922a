// Direct launch, in the device compiler's dialect: <<<>>>, a specialisation inside a class, and a
// template that is found by its arguments' namespace.
#include "kernel_operator.h"
#include "platform/platform_ascendc.h"

struct Plan {
    int32_t perCore;
    float factor;
};

struct Scaler {
    template <bool kNegates> __aicore__ float Sign() { return 1; }
    template <> __aicore__ float Sign<true>() { return -1; }
};

template <typename T> __global__ __aicore__ void scale(__gm__ T* x, GM_ADDR y, Plan plan) {
    AscendC::GlobalTensor<T> from, to;
    from.SetGlobalBuffer(x + AscendC::GetBlockIdx() * plan.perCore);
    to.SetGlobalBuffer((__gm__ T*)y + AscendC::GetBlockIdx() * plan.perCore);
    const auto tile = AscendC::LocalMemAllocator<>().Alloc<T>(plan.perCore);
    DataCopy(tile, from, plan.perCore);
    pipe_barrier(PIPE_ALL);
    Muls<T>(tile, tile, plan.factor * Scaler().Sign<true>() * Scaler().Sign<false>(), plan.perCore);
    pipe_barrier(PIPE_ALL);
    DataCopy(to, tile, plan.perCore);
}

#define LAUNCH(cores, ...) scale<<<cores, nullptr, stream>>>(__VA_ARGS__)

namespace demo {
void twice(float* x, void* between, void* y, uint32_t length, void* stream) {
    const int cores = platform_ascendc::PlatformAscendCManager::GetInstance()->GetCoreNumAiv();
    if (length % cores != 0) return (void)printf("<<<%d cores>>>(do not divide it)\n", cores);
    LAUNCH(cores, x, between, Plan{int32_t(length / cores), 2});
    scale<float>
        <<<1, nullptr, stream>>>(between, y, Plan{int32_t(length), 3});
}
}  // namespace demo

// Each number, rounded to both short floats and widened again.
__global__ __aicore__ void narrow(const float* x, float* y, int count) {
    static_assert(sizeof(half) == 2 && half(0.1f).bits == 0x2e66);
    for (int i = 0; i < count; ++i) y[i] = half(x[i]), y[count + i] = bfloat16_t(x[i]);
}
