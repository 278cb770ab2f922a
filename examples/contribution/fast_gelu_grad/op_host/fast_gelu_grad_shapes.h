// What the tiling and the shape inference of FastGeluGrad share.
#ifndef FAST_GELU_GRAD_SHAPES_H
#define FAST_GELU_GRAD_SHAPES_H

#include <cmath>
#include <vector>

#include "log/log.h"
#include "register/op_impl_registry.h"

// Refuses the call unless the condition holds.
#define REQUIRE(condition, message) OP_CHECK_IF(!(condition), OP_LOGE(context, "%s", message), return ge::GRAPH_FAILED)

namespace FastGeluGradHost {

using Shape = gert::Shape;

inline int64_t Rank(const Shape &shape) { return static_cast<int64_t>(shape.GetDimNum()); }
inline int64_t Size(const Shape &shape) { return shape.GetShapeSize(); }
inline int64_t Min(int64_t a, int64_t b) { return a < b ? a : b; }
inline int64_t Max(int64_t a, int64_t b) { return a > b ? a : b; }
inline int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
inline int64_t AlignUp(int64_t a, int64_t b) { return (a + b - 1) / b * b; }
inline int64_t AlignDown(int64_t a, int64_t b) { return a / b * b; }

template <typename Element, size_t LENGTH, typename Value>
inline void Fill(Element (&array)[LENGTH], Value value)
{
    for (size_t i = 0; i < LENGTH; ++i) {
        array[i] = value;
    }
}

// The shape is the last `rank` of `sizes`.
template <size_t LENGTH>
inline void SetShape(Shape &shape, size_t rank, const int64_t (&sizes)[LENGTH])
{
    shape.SetDimNum(rank);
    for (size_t axis = 0; axis < rank; ++axis) {
        shape.SetDim(axis, sizes[LENGTH - rank + axis]);
    }
}

// Checks a call, and gives its outputs their shapes. Graphs and aclnn calls both come here.
template <typename Context>
ge::graphStatus ShapeOutputs([[maybe_unused]] Context *context, const Shape &dyShape, const Shape &xShape,
        Shape &zShape)
{
    REQUIRE(Rank(dyShape) <= 8, "pass dy with at most 8 axes");
    int64_t dySizes[8];
    Fill(dySizes, 1);
    for (int64_t axis = 0; axis < Rank(dyShape); ++axis) {
        dySizes[8 - Rank(dyShape) + axis] = dyShape[axis];
    }

    REQUIRE(Rank(xShape) <= 8, "pass x with at most 8 axes");
    int64_t xSizes[8];
    Fill(xSizes, 1);
    for (int64_t axis = 0; axis < Rank(xShape); ++axis) {
        xSizes[8 - Rank(xShape) + axis] = xShape[axis];
    }

    REQUIRE(Rank(dyShape) == Rank(xShape), "pass x in the shape of dy");
    for (int64_t axis = 0; axis < 8; ++axis) {
        REQUIRE(dySizes[axis] == xSizes[axis], "pass x in the shape of dy");
    }

    SetShape(zShape, Rank(dyShape), dySizes);
    return ge::GRAPH_SUCCESS;
}

} // namespace FastGeluGradHost

#endif
