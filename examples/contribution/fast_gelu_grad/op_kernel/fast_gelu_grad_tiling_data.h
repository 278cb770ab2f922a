// What the host's tiling function tells the kernel of FastGeluGrad.
#ifndef FAST_GELU_GRAD_TILING_DATA_H
#define FAST_GELU_GRAD_TILING_DATA_H

#include <cstdint>

struct FastGeluGradTilingData {
    int64_t totalDataNum;     // elements in all
    int64_t smallCoreDataNum; // elements of a small core
    int64_t bigCoreDataNum;   // elements of a big core, which takes one GM request more
    int64_t tailBlockNum;     // big cores; they come first
    int64_t tileLength;       // elements in a tile's buffer
};

#endif // FAST_GELU_GRAD_TILING_DATA_H
