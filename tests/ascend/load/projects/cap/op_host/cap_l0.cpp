// Calls the operator, and is no part of its host code.
#include "opdev/op_executor.h"

const aclTensor* Cap(const aclTensor* x, aclOpExecutor* executor);
