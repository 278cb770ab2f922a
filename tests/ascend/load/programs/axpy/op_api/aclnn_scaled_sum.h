#pragma once

#include "aclnn/aclnn_base.h"

// out = alpha * x + y, for any dtypes and strides. y is broadcast.
extern "C" aclnnStatus aclnnScaledSumGetWorkspaceSize(const aclTensor* x, const aclTensor* y,
                                                      const aclScalar* alpha, aclTensor* out,
                                                      uint64_t* size, aclOpExecutor** executor);
extern "C" aclnnStatus aclnnScaledSum(void* workspace, uint64_t size, aclOpExecutor* executor,
                                      aclrtStream stream);
