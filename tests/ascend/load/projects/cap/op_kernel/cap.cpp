// Adds min(x, limit) to the first half of y.
#include "cap_tiling_key.h"
#include "kernel_operator.h"

struct CapTiling {
    int32_t count, format;
    void Clear() { do { count = 0; break; } while (true); return; }
};

constexpr float M_E = 2.72f;  // <cmath> has this name and the next, but a kernel does not see them
__aicore__ inline int y1(int index) { return index; }

namespace NsCap {
template <uint32_t limit>
__global__ __aicore__ void cap(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    REGISTER_TILING_DEFAULT(CapTiling);
    GET_TILING_DATA(data, tiling);
    static_assert(FORMAT_X == FORMAT_NHWC);
    AscendC::GlobalTensor<half> in, out;
    in.SetGlobalBuffer((__gm__ half*)x), out.SetGlobalBuffer((__gm__ half*)y);
    for (int i = 0; i < data.count; ++i) {
        const half value = in.GetValue(i);
        out(y1(i)) += float(value) < limit ? value : limit;
    }
}
}  // namespace NsCap
