#include "kernel_operator.h"

using namespace AscendC;

extern "C" __global__ __aicore__ void div(GM_ADDR x, GM_ADDR firstRow, GM_ADDR divisor, GM_ADDR y,
                                          GM_ADDR workspace, GM_ADDR tiling) {
    GET_TILING_DATA(data, tiling);
    TPipe pipe;
    TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> queue;
    pipe.InitBuffer(queue, 1, data.width * sizeof(DTYPE_X));
    GlobalTensor<DTYPE_X> from, by, to;
    from.SetGlobalBuffer((__gm__ DTYPE_X*)x + (data.firstRow + GetBlockIdx()) * data.width);
    by.SetGlobalBuffer((__gm__ DTYPE_X*)divisor), to.SetGlobalBuffer((__gm__ DTYPE_Y*)y);

    LocalTensor<DTYPE_X> row = queue.AllocTensor<DTYPE_X>();
    DataCopy(row, from, data.width);
    queue.EnQue<TPosition::GM, TPosition::VECIN>(row);
    row = queue.DeQue<TPosition::GM, TPosition::VECIN, DTYPE_X>();
    if (data.bounds.given) Maxs(row, row, data.bounds.ends[0], data.width);
    if (data.bounds.given) Mins(row, row, data.bounds.ends[1], data.width);
    if (divisor) Muls<DTYPE_X>(row, row, 1 / by.GetValue(0), data.width);
    queue.EnQue<TPosition::VECOUT, TPosition::GM>(row);
    row = queue.DeQue<TPosition::VECOUT, TPosition::GM, DTYPE_X>();
    if (TILING_KEY_IS(10)) SetAtomicAdd<DTYPE_Y>();
    else if (TILING_KEY_IS(20)) SetAtomicMax<DTYPE_Y>();
    DataCopy(to, row, data.width);
    SetAtomicNone();
    queue.FreeTensor(row);
}

#ifndef __CCE_KT_TEST__
void div_do(uint32_t cores, void* l2, void* stream, uint8_t* x, uint8_t* y) {
    div<<<cores, l2, stream>>>(x, stale, x,  // an operator's build leaves launches out
                               y, y, y);
}
#endif
