#include "leaky.h"

extern "C" __global__ __aicore__ void leaky(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    REGISTER_TILING_DEFAULT(LeakyTilingData);
    GET_TILING_DATA_WITH_STRUCT(LeakyTilingData, tilingData, tiling);
    NsLeaky::KernelLeaky<DTYPE_X> op;
    op.Init(x, y, AscendC::GetUserWorkspace(workspace), &tilingData);
    op.Process();
}
