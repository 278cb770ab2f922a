#pragma once

#include "opdev/op_executor.h"

namespace l0op {
const aclTensor* Axpy(const aclTensor* x, const aclTensor* y, float alpha, aclOpExecutor* executor);
}
