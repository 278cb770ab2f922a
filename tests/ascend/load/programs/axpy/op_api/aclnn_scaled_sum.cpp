#include "aclnn_scaled_sum.h"

#include "aclnn_kernels/contiguous.h"
#include "axpy.h"

namespace l0op {
const aclTensor* Sort(const aclTensor* x);  // the toolkit has it, and we do not
}

aclnnStatus aclnnScaledSumGetWorkspaceSize(const aclTensor* x, const aclTensor* y,
                                           const aclScalar* alpha, aclTensor* out, uint64_t* size,
                                           aclOpExecutor** executor) {
    L2_DFX_PHASE_1(aclnnScaledSum, DFX_IN(x, y, alpha), DFX_OUT(out));
    OP_CHECK_SHAPE_NOT_EQUAL(out, x, return ACLNN_ERR_PARAM_INVALID);
    if (alpha->ToFloat() < 0) l0op::Sort(x);
    auto unique = CREATE_EXECUTOR();
    aclOpExecutor* steps = unique.get();
    const op::DataType type = op::PromoteType(x->GetDataType(), y->GetDataType());
    const op::ShapeVector dims = op::ToShapeVector(x->GetViewShape());
    const aclTensor* wide = l0op::BroadcastTo(y, steps->AllocIntArray(dims.data(), dims.size()), steps);
    const aclTensor* sum = l0op::Axpy(l0op::Cast(l0op::Contiguous(x, steps), type, steps),
                                      l0op::Cast(wide, type, steps), alpha->ToFloat(), steps);
    CHECK_RET(l0op::ViewCopy(l0op::Cast(sum, out->GetDataType(), steps), out, steps),
              ACLNN_ERR_INNER_NULLPTR);
    *size = unique->GetWorkspaceSize();
    unique.ReleaseTo(executor);
    return ACLNN_SUCCESS;
}

aclnnStatus aclnnScaledSum(void* workspace, uint64_t size, aclOpExecutor* executor,
                           aclrtStream stream) {
    return CommonOpExecutorRun(workspace, size, executor, stream);
}
