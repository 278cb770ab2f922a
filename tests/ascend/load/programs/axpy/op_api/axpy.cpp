#include "axpy.h"

OP_TYPE_REGISTER(Axpy);

const aclTensor* l0op::Axpy(const aclTensor* x, const aclTensor* y, float alpha,
                            aclOpExecutor* executor) {
    aclTensor* z = executor->AllocTensor(x->GetDataType(), op::Format::FORMAT_ND, op::Format::FORMAT_ND);
    INFER_SHAPE(Axpy, OP_INPUT(x, y), OP_OUTPUT(z), OP_ATTR(alpha));
    const auto failed = ADD_TO_LAUNCHER_LIST_AICORE(Axpy, OP_INPUT(x, y), OP_ATTR(alpha), OP_OUTPUT(z));
    return failed ? nullptr : z;
}
