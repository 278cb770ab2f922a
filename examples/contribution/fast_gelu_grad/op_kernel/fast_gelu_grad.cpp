#include "fast_gelu_grad.h"

extern "C" __global__ __aicore__ void fast_gelu_grad(GM_ADDR dy, GM_ADDR x, GM_ADDR z,
                                                     [[maybe_unused]] GM_ADDR workspace, GM_ADDR tiling)
{
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    REGISTER_TILING_DEFAULT(FastGeluGradTilingData);
    GET_TILING_DATA_WITH_STRUCT(FastGeluGradTilingData, tilingData, tiling);
    AscendC::TPipe tPipe;
    NsFastGeluGrad::KernelFastGeluGrad<DTYPE_DY> op;
    op.Init(dy, x, z, &tilingData, &tPipe);
    op.Process();
}
