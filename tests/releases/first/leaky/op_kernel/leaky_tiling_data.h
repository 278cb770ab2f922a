// What the host's tiling function tells the kernel of Leaky.
#ifndef LEAKY_TILING_DATA_H
#define LEAKY_TILING_DATA_H

#include <cstdint>

struct LeakyTilingData {
    int64_t totalDataNum;
    int64_t smallCoreDataNum;
    int64_t bigCoreDataNum;
    int64_t tailBlockNum;
    int64_t tileLength;
    float slope;
};

#endif
