// y[0] = quotient + mode. Mode 10 also stores to x, and adds the workspace's first number.
#include "kernel_operator.h"
#include "keyed_tiling.h"
using namespace AscendC;

template <int kMode, bool kNegates>
__global__ __aicore__ void keyed(GM_ADDR xAt, GM_ADDR yAt, GM_ADDR workAt, GM_ADDR tiling) {
    GET_TILING_DATA(t, tiling);
    GlobalTensor<float> x, y, work;
    x.SetGlobalBuffer((__gm__ float*)xAt), y.SetGlobalBuffer((__gm__ float*)yAt);
    work.SetGlobalBuffer((__gm__ float*)workAt);
    if (t.quotient == 0) return (void)printf("nothing to do\n");
    if (kMode == 10) x.SetValue(0, 1);
    y.SetValue(0, t.quotient + kMode + (kMode == 10 ? work.GetValue(0) : 0));
}
