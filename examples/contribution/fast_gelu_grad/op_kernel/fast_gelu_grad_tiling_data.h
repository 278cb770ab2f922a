// What the host's tiling function tells the kernel of FastGeluGrad.
#ifndef FAST_GELU_GRAD_TILING_DATA_H
#define FAST_GELU_GRAD_TILING_DATA_H

#include <cstdint>

struct FastGeluGradTilingData {
    int64_t totalDataNum;
    int64_t smallCoreDataNum;
    int64_t bigCoreDataNum;
    int64_t tailBlockNum;
    int64_t tileLength;
};

#endif
