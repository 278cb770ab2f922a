#include "foreach_scale_tiling_key.h"
#include "kernel_operator.h"
#include "kernel_operator_list_tensor_intf.h"
#include "kernel_tiling/kernel_tiling.h"

using namespace AscendC;

template <uint32_t factor, typename T, bool negates>
__global__ __aicore__ void foreach_scale(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
    REGISTER_TILING_DEFAULT(ForeachScaleTiling);
    GET_TILING_DATA_WITH_STRUCT(ForeachScaleTiling, data, tiling);
    ListTensorDesc xs(x), ys(y);
    for (uint32_t member = GetBlockIdx(); member < xs.GetSize(); member += data.cores) {
        uint64_t dims[8];
        TensorDesc<T> desc;
        desc.SetShapeAddr(dims);
        xs.GetDesc(desc, member);
        GlobalTensor<T> from = desc.GetDataObj(), to;
        to.SetGlobalBuffer(ys.GetDataPtr<__gm__ T>(member));
        for (uint64_t i = 0; i < from.GetSize(); ++i)
            to(i) = from(i) * T(factor) * (negates ? -1 : 1);
    }
    SyncAll();
}
