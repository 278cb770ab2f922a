// The argument checks of an aclnn function. Each logs why it fails, and then runs `action`.
#pragma once

#include "objects.h"

// Unlike host code's macro of this name, it acts when the condition is false.
#undef OP_CHECK
#define OP_CHECK(condition, log, action) OP_CHECK_IF(!(condition), log, action)
#define OP_CHECK_NO_RETURN(condition, log) OP_CHECK(condition, log, )

// A block, and no do-while: some callers leave the semicolon out.
#define TILEWRIGHT_REQUIRE(condition, action, ...) \
    if (!(condition)) {                            \
        OP_LOGE(0, __VA_ARGS__);                   \
        action;                                    \
    }
#define TILEWRIGHT_TEXT(value) ::op::ToString(value).GetString()

#ifndef CHECK_RET
#define CHECK_RET(condition, result) OP_CHECK(condition, , return result)
#endif
#define CHECK_RET_CODE(call, ...)                     \
    if (const aclnnStatus tilewright_status = (call)) \
    return OP_LOGE(0, __VA_ARGS__), tilewright_status
#define CHECK_COND(condition, result, ...) \
    OP_CHECK(condition, OP_LOGE(0, __VA_ARGS__), return result)

#define OP_CHECK_NULL(pointer, action) \
    TILEWRIGHT_REQUIRE((pointer) != nullptr, action, "%s is null", #pointer)
#define OP_CHECK_COMM_INPUT(size, executor)                                                      \
    TILEWRIGHT_REQUIRE((size) && (executor), return ACLNN_ERR_PARAM_NULLPTR, "%s or %s is null", \
                       #size, #executor)
#define OP_CHECK_ADD_TO_LAUNCHER_LIST_AICORE(failed, action, ...) \
    TILEWRIGHT_REQUIRE(!(failed), action, __VA_ARGS__)
#define OP_CHECK_INFERSHAPE OP_CHECK_ADD_TO_LAUNCHER_LIST_AICORE
#define OP_CHECK_TENSORLIST_SIZE_EQUAL(a, b, action) \
    TILEWRIGHT_REQUIRE((a)->Size() == (b)->Size(), action, "%s and %s differ in length", #a, #b)

// Dtypes

#define OP_CHECK_DTYPE_NOT_SUPPORT(tensor, list, action)                       \
    TILEWRIGHT_REQUIRE(::op::CheckType((tensor)->GetDataType(), list), action, \
                       "%s is %s, and not one of %s", #tensor,                 \
                       TILEWRIGHT_TEXT((tensor)->GetDataType()), TILEWRIGHT_TEXT(list))
#define OP_CHECK_DTYPE_NOT_MATCH(tensor, type, action)                                             \
    TILEWRIGHT_REQUIRE((tensor)->GetDataType() == (type), action, "%s is %s, and not %s", #tensor, \
                       TILEWRIGHT_TEXT((tensor)->GetDataType()), TILEWRIGHT_TEXT(type))
#define OP_CHECK_DTYPE_NOT_SAME(a, b, action) \
    OP_CHECK_DTYPE_NOT_MATCH(a, (b)->GetDataType(), action)
#define OP_CHECK_RESULT_DTYPE_CAST_FAILED(from, to, action)                        \
    TILEWRIGHT_REQUIRE(::op::CanCast(from, to), action, "%s cannot be cast to %s", \
                       TILEWRIGHT_TEXT(from), TILEWRIGHT_TEXT(to))

// Shapes

#define TILEWRIGHT_REQUIRE_SHAPE(condition, tensor, wanted, action)                    \
    TILEWRIGHT_REQUIRE(condition, action, "%s has the shape %s, and must %s", #tensor, \
                       TILEWRIGHT_TEXT((tensor)->GetViewShape()), (wanted).c_str())
#define TILEWRIGHT_REQUIRE_RANK(tensor, relation, rank, action)                                  \
    TILEWRIGHT_REQUIRE_SHAPE((tensor)->GetViewShape().GetDimNum() relation size_t(rank), tensor, \
                             "have a rank " #relation " " + std::to_string(rank), action)
#define OP_CHECK_WRONG_DIMENSION(tensor, rank, action) \
    TILEWRIGHT_REQUIRE_RANK(tensor, ==, rank, action)
#define OP_CHECK_MAX_DIM(tensor, rank, action) TILEWRIGHT_REQUIRE_RANK(tensor, <=, rank, action)
#define OP_CHECK_MIN_DIM(tensor, rank, action) TILEWRIGHT_REQUIRE_RANK(tensor, >=, rank, action)

#define OP_CHECK_SHAPE_NOT_EQUAL_WITH_EXPECTED_SIZE(tensor, shape, action) \
    TILEWRIGHT_REQUIRE_SHAPE((tensor)->GetViewShape() == (shape), tensor,  \
                             std::string("have ") + TILEWRIGHT_TEXT(shape), action)
#define OP_CHECK_SHAPE_NOT_EQUAL(a, b, action) \
    OP_CHECK_SHAPE_NOT_EQUAL_WITH_EXPECTED_SIZE(a, (b)->GetViewShape(), action)

#define OP_CHECK_BROADCAST_WITH_SHAPE(tensor, shape, action)                                     \
    TILEWRIGHT_REQUIRE_SHAPE(::op::CheckBroadcastShape((tensor)->GetViewShape(), shape), tensor, \
                             std::string("broadcast with ") + TILEWRIGHT_TEXT(shape), action)
#define OP_CHECK_BROADCAST(a, b, action) \
    OP_CHECK_BROADCAST_WITH_SHAPE(a, (b)->GetViewShape(), action)
#define OP_CHECK_BROADCAST_AND_INFER_SHAPE(a, b, shape, action)                        \
    TILEWRIGHT_REQUIRE_SHAPE(                                                          \
        ::op::BroadcastInferShape((a)->GetViewShape(), (b)->GetViewShape(), shape), a, \
        std::string("broadcast with " #b), action)

// Whether `out` can take a reduction's result, with or without its axes of size 1.
inline bool CheckReduceOutShape(const aclTensor* result, const aclTensor* out) {
    const auto longAxes = [](const aclTensor* tensor) {
        op::ShapeVector dims = op::ToShapeVector(tensor->GetViewShape());
        dims.erase(std::remove(dims.begin(), dims.end(), 1), dims.end());
        return dims;
    };
    TILEWRIGHT_REQUIRE_SHAPE(longAxes(result) == longAxes(out), out,
                             std::string("have ") + TILEWRIGHT_TEXT(result->GetViewShape()),
                             return false)
    return true;
}
