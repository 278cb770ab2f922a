// Describes a case of FastGeluGrad to the host tests' contexts.
// `Para` is the tiling's or the shape inference's.
#ifndef FAST_GELU_GRAD_CONTEXTS_H
#define FAST_GELU_GRAD_CONTEXTS_H

#include "any_value.h"
#include "register/op_impl_registry.h"
#include "../fast_gelu_grad_cases.h"

namespace FastGeluGradCases {

inline ge::DataType DataTypeOf(Dtype dtype)
{
    constexpr ge::DataType inOrder[] = {ge::DT_FLOAT16, ge::DT_FLOAT, ge::DT_BF16};
    return inOrder[static_cast<size_t>(dtype)];
}

template <typename Para, typename Member>
std::vector<typename Para::TensorDescription> Describe(const std::vector<std::vector<Member>>& tensors)
{
    std::vector<typename Para::TensorDescription> descriptions;
    for (const auto& members : tensors) {
        for (const Member& member : members) {
            gert::Shape sizes;
            for (int64_t size : member.shape) {
                sizes.AppendDim(size);
            }
            gert::StorageShape shape;
            shape.MutableOriginShape() = sizes;
            shape.MutableStorageShape() = sizes;
            descriptions.emplace_back(shape, DataTypeOf(member.dtype), ge::FORMAT_ND);
        }
    }
    return descriptions;
}

template <typename Member>
std::vector<uint32_t> CountMembers(const std::vector<std::vector<Member>>& tensors)
{
    std::vector<uint32_t> counts;
    for (const auto& members : tensors) {
        counts.push_back(static_cast<uint32_t>(members.size()));
    }
    return counts;
}

// `chip` holds the further arguments of the tiling's context.
template <typename Para, typename... Chip>
Para ContextOf(const Case& call, Chip... chip)
{
    std::vector<typename Para::OpAttr> attributes;
    return Para("FastGeluGrad", Describe<Para>(call.inputs), Describe<Para>(call.outputs), attributes,
                CountMembers(call.inputs), CountMembers(call.outputs), chip...);
}

} // namespace FastGeluGradCases

#endif // FAST_GELU_GRAD_CONTEXTS_H
