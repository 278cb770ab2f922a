// The rules for shapes and dtypes, and the operators that only move elements.
#include "tilewright/aclnn.h"

namespace op {

ShapeVector ToShapeVector(const Shape& shape) {
    ShapeVector dims(shape.GetDimNum());
    for (size_t axis = 0; axis < dims.size(); ++axis) dims[axis] = shape[axis];
    return dims;
}

void ToShape(const int64_t* dims, uint64_t rank, Shape& shape) {
    shape.SetScalar();
    for (size_t axis = 0; axis < rank; ++axis) shape.AppendDim(dims[axis]);
}

void ToContiguousStrides(const Shape& shape, Strides& strides) {
    strides.assign(shape.GetDimNum(), 1);
    for (size_t axis = strides.size(); axis > 1; --axis)
        strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
}

bool IsContiguous(const aclTensor* tensor) {
    if (!tensor || tensor->IsEmpty()) return true;
    Strides dense;
    ToContiguousStrides(tensor->viewShape, dense);
    for (size_t axis = 0; axis < dense.size(); ++axis) {
        if (tensor->viewShape[axis] != 1 && tensor->strides[axis] != dense[axis]) return false;
    }
    return true;
}

bool BroadcastInferShape(const Shape& a, const Shape& b, Shape& result) {
    if (a.GetDimNum() < b.GetDimNum()) return BroadcastInferShape(b, a, result);
    Shape shape = a;
    for (size_t axis = 0, lead = a.GetDimNum() - b.GetDimNum(); axis < b.GetDimNum(); ++axis) {
        int64_t& size = shape[lead + axis];
        if (size == 1) size = b[axis];
        else if (b[axis] != 1 && b[axis] != size) return false;
    }
    return result = shape, true;
}

bool IsFloatingType(DataType type) {
    return CheckType(type, {ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_BF16, ge::DT_DOUBLE});
}

bool IsComplexType(DataType type) {
    return CheckType(type, {ge::DT_COMPLEX32, ge::DT_COMPLEX64, ge::DT_COMPLEX128});
}

static bool IsUnsigned(DataType type) {
    return CheckType(type, {ge::DT_UINT8, ge::DT_UINT16, ge::DT_UINT32, ge::DT_UINT64});
}

bool IsIntegralType(DataType type, bool countsBool) {
    return CheckType(type, {ge::DT_INT8, ge::DT_INT16, ge::DT_INT32, ge::DT_INT64}) ||
           IsUnsigned(type) || (countsBool && type == ge::DT_BOOL);
}

// bool, then integers, then floats, then complex numbers.
static int Category(DataType type) {
    return IsComplexType(type) ? 3 : IsFloatingType(type) ? 2 : type != ge::DT_BOOL;
}

bool CanCast(DataType from, DataType to) {
    return from != ge::DT_UNDEFINED && to != ge::DT_UNDEFINED && Category(from) <= Category(to);
}

DataType PromoteType(DataType a, DataType b) {
    if (a == b) return a;
    if (a == ge::DT_UNDEFINED || b == ge::DT_UNDEFINED) return ge::DT_UNDEFINED;
    if (Category(a) != Category(b)) return Category(a) > Category(b) ? a : b;
    if (TypeSize(a) == TypeSize(b) && IsFloatingType(a)) return ge::DT_FLOAT;
    if (TypeSize(a) == 1 && TypeSize(b) == 1) return ge::DT_INT16;
    const DataType wider = TypeSize(a) > TypeSize(b) ? a : b;
    return TypeSize(a) == TypeSize(b) || IsUnsigned(wider) ? ge::DT_UNDEFINED : wider;
}

bool IsPrivateFormat(Format format) {
    const Format blocked[] = {ge::FORMAT_NC1HWC0, ge::FORMAT_FRACTAL_Z, ge::FORMAT_NDC1HWC0,
                              ge::FORMAT_FRACTAL_NZ};
    return std::count(std::begin(blocked), std::end(blocked), format);
}

ge::AscendString ToString(DataType type) {
    return ge::TypeUtils::DataTypeToSerialString(type).c_str();
}
ge::AscendString ToString(Format format) {
    return ge::TypeUtils::FormatToSerialString(format).c_str();
}
ge::AscendString ToString(const Shape& shape) { return ToString(ToShapeVector(shape)); }

ge::AscendString ToString(const Strides& numbers) {
    std::string text;
    for (int64_t number : numbers) text += (text.empty() ? "" : ", ") + std::to_string(number);
    return ("[" + text + "]").c_str();
}

}  // namespace op

namespace l0op {
namespace {

op::Shape ShapeOf(const aclIntArray* dims) {
    op::Shape shape;
    op::ToShape(dims->GetData(), dims->Size(), shape);
    return shape;
}

const aclTensor* CopyAs(const aclTensor* x, op::DataType type, aclOpExecutor* executor) {
    const aclTensor* copy = executor->AllocTensor(x->viewShape, type, x->viewFormat);
    executor->Assign(copy, x);
    return copy;
}

const aclTensor* Broadcast(const aclTensor* x, const op::Shape& shape, aclOpExecutor* executor) {
    op::Shape both;
    const bool fits =
        x->Size() == 1 || (op::BroadcastInferShape(x->viewShape, shape, both) && both == shape);
    TILEWRIGHT_REQUIRE_SHAPE(fits, x, std::string("broadcast to ") + TILEWRIGHT_TEXT(shape),
                             return nullptr)
    const aclTensor* result = executor->AllocTensor(shape, x->type, x->viewFormat);
    executor->Assign(result, x);
    return result;
}

const aclTensor* FullLike(const aclTensor* x, int64_t value, aclOpExecutor* executor) {
    return x ? Broadcast(executor->ConvertToTensor(&value, 1, x->type), x->viewShape, executor)
             : nullptr;
}

// Whether `axes` holds `axis`, counted from either end.
bool Names(const aclIntArray& axes, int64_t axis, int64_t rank) {
    const int64_t *first = axes.GetData(), *last = first + axes.Size();
    return std::count(first, last, axis) || std::count(first, last, axis - rank);
}

}  // namespace

const aclTensor* Contiguous(const aclTensor* x, aclOpExecutor* executor) {
    if (!x) return nullptr;
    return op::IsContiguous(x) ? executor->CreateView(x, x->viewShape, x->offset)
                               : TensorMove(x, executor);
}

const aclTensor* TensorMove(const aclTensor* x, aclOpExecutor* executor) {
    return x ? CopyAs(x, x->type, executor) : nullptr;
}

const aclTensor* Cast(const aclTensor* x, op::DataType type, aclOpExecutor* executor) {
    return !x || x->type == type ? x : CopyAs(x, type, executor);
}

const aclTensor* ViewCopy(const aclTensor* x, const aclTensor* target, aclOpExecutor* executor) {
    if (!x || !target) return nullptr;
    OP_CHECK_DTYPE_NOT_SAME(x, target, return nullptr)
    const aclTensor* source =
        x->viewShape == target->viewShape ? x : Reshape(x, target->viewShape, executor);
    if (source) executor->Assign(target, source);
    return source ? target : nullptr;
}

const aclTensor* Reshape(const aclTensor* x, const op::Shape& given, aclOpExecutor* executor) {
    if (!x) return nullptr;
    op::Shape shape = given;
    for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) {
        if (shape[axis] == -1 && shape.GetShapeSize())
            shape[axis] = x->Size() / -shape.GetShapeSize();
    }
    TILEWRIGHT_REQUIRE_SHAPE(shape.GetShapeSize() == x->Size(), x,
                             std::string("have as many elements as ") + TILEWRIGHT_TEXT(given),
                             return nullptr)
    const aclTensor* dense = Contiguous(x, executor);
    return executor->CreateView(dense, shape, dense->offset);
}

const aclTensor* Reshape(const aclTensor* x, const aclIntArray* shape, aclOpExecutor* executor) {
    return Reshape(x, ShapeOf(shape), executor);
}

const aclTensor* ReFormat(const aclTensor* x, const op::Format& format, aclOpExecutor* executor) {
    if (!x) return nullptr;
    const aclTensor* view = executor ? executor->Keep(*x) : x;
    view->viewFormat = view->storageFormat = view->originalFormat = format;
    return view;
}

// Without axes, all of size 1 go.
const aclTensor* SqueezeNd(const aclTensor* x, const aclIntArray* axes, aclOpExecutor* executor) {
    if (!x) return nullptr;
    op::Shape shape;
    for (size_t axis = 0, rank = x->viewShape.GetDimNum(); axis < rank; ++axis) {
        const bool isNamed = !axes || !axes->Size() || Names(*axes, axis, rank);
        if (!isNamed || x->viewShape[axis] != 1) shape.AppendDim(x->viewShape[axis]);
    }
    return Reshape(x, shape, executor);
}

const aclTensor* UnsqueezeNd(const aclTensor* x, const aclIntArray* axes, aclOpExecutor* executor) {
    if (!x) return nullptr;
    op::Shape shape;
    for (size_t axis = 0, old = 0, rank = x->viewShape.GetDimNum() + axes->Size(); axis < rank;
         ++axis) {
        shape.AppendDim(Names(*axes, axis, rank) ? 1 : x->viewShape[old++]);
    }
    return Reshape(x, shape, executor);
}

const aclTensor* SqueezeNd(const aclTensor* x, int64_t axis, aclOpExecutor* executor) {
    return SqueezeNd(x, executor->AllocIntArray(&axis, 1), executor);
}

const aclTensor* UnsqueezeNd(const aclTensor* x, int64_t axis, aclOpExecutor* executor) {
    return UnsqueezeNd(x, executor->AllocIntArray(&axis, 1), executor);
}

const aclTensor* Transpose(const aclTensor* x, const aclIntArray* order, aclOpExecutor* executor) {
    if (!x) return nullptr;
    OP_CHECK_WRONG_DIMENSION(x, order->Size(), return nullptr)
    aclTensor view = *x;
    for (int64_t axis = 0, rank = order->Size(); axis < rank; ++axis) {
        TILEWRIGHT_REQUIRE(Names(*order, axis, rank), return nullptr,
                           "the permutation lacks axis %ld", axis)
        const int64_t old = ((*order)[axis] % rank + rank) % rank;
        view.viewShape[axis] = x->viewShape[old], view.strides[axis] = x->strides[old];
    }
    return TensorMove(&view, executor);
}

// A size of -1 runs to the end of its axis.
const aclTensor* Slice(const aclTensor* x, const aclIntArray* starts, const aclIntArray* sizes,
                       aclOpExecutor* executor) {
    if (!x) return nullptr;
    OP_CHECK_WRONG_DIMENSION(x, starts->Size(), return nullptr)
    OP_CHECK_WRONG_DIMENSION(x, sizes->Size(), return nullptr)
    aclTensor view = *x;
    for (size_t axis = 0; axis < sizes->Size(); ++axis) {
        const int64_t start = (*starts)[axis], size = (*sizes)[axis],
                      left = x->viewShape[axis] - start;
        TILEWRIGHT_REQUIRE(start >= 0 && left >= 0 && size <= left, return nullptr,
                           "the slice leaves axis %zu", axis)
        view.viewShape[axis] = size < 0 ? left : size;
        view.offset += start * x->strides[axis];
    }
    return TensorMove(&view, executor);
}

const aclTensor* BroadcastTo(const aclTensor* x, const aclIntArray* shape,
                             aclOpExecutor* executor) {
    return x ? Broadcast(x, ShapeOf(shape), executor) : nullptr;
}

const aclTensor* Fill(const aclTensor*, const aclTensor* value, const aclIntArray* shape,
                      aclOpExecutor* executor) {
    return BroadcastTo(value, shape, executor);
}

const aclTensor* ZerosLike(const aclTensor* x, aclOpExecutor* executor) {
    return FullLike(x, 0, executor);
}
const aclTensor* OnesLike(const aclTensor* x, aclOpExecutor* executor) {
    return FullLike(x, 1, executor);
}

}  // namespace l0op
