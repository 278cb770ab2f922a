// Tensors, scalars and arrays as the inside of an aclnn function sees them, and the rules for their
// shapes and dtypes.
#pragma once

#include <bitset>
#include <memory>

#include "../host/logging.h"
#include "calls.h"

namespace op {

using ge::DataType, ge::Format, ge::GetPrimaryFormat;
using Shape = gert::Shape;
using fp16_t = tilewright::ShortFloat<10>;
using bfloat16 = tilewright::BFloat16;
constexpr size_t MAX_DIM_NUM = 25;

using std::bitset, std::string;

// API code takes data() of any FVector, and std::vector<bool> has none.
struct BoolVector : std::vector<uint8_t> {
    using vector::vector;
    bool* data() { return reinterpret_cast<bool*>(vector::data()); }
    const bool* data() const { return reinterpret_cast<const bool*>(vector::data()); }
};
template <class T, size_t kInlineCapacity = 8>
using FVector = std::conditional_t<std::is_same_v<T, bool>, BoolVector, std::vector<T>>;
using Strides = FVector<int64_t>;
using ShapeVector = FVector<int64_t>;

ShapeVector ToShapeVector(const Shape& shape);
void ToShape(const int64_t* dims, uint64_t rank, Shape& shape);
inline void ToShape(const ShapeVector& dims, Shape& shape) {
    ToShape(dims.data(), dims.size(), shape);
}
void ToContiguousStrides(const Shape& shape, Strides& strides);
bool BroadcastInferShape(const Shape& a, const Shape& b, Shape& result);
inline bool CheckBroadcastShape(const Shape& a, const Shape& b) {
    Shape result;
    return BroadcastInferShape(a, b, result);
}

inline DataType ToOpDataType(aclDataType type) {
    return type < 0 ? ge::DT_UNDEFINED : DataType(type);
}
inline aclDataType ToAclDataType(DataType type) { return aclDataType(type); }
inline size_t TypeSize(DataType type) { return aclDataTypeSize(ToAclDataType(type)); }
bool IsFloatingType(DataType type);
bool IsComplexType(DataType type);
bool IsIntegralType(DataType type, bool countsBool = false);
DataType PromoteType(DataType a, DataType b);  // as PyTorch has it, like CanCast
bool CanCast(DataType from, DataType to);
template <class List = std::initializer_list<DataType>>
bool CheckType(DataType type, const List& list) {
    return std::find(list.begin(), list.end(), type) != list.end();
}
bool IsPrivateFormat(Format format);
bool IsContiguous(const aclTensor* tensor);

ge::AscendString ToString(DataType type);
ge::AscendString ToString(Format format);
ge::AscendString ToString(const Shape& shape);
ge::AscendString ToString(const Strides& strides);
template <class List, class = std::enable_if_t<std::is_same_v<typename List::value_type, DataType>>>
ge::AscendString ToString(const List& types) {
    std::string text;
    for (DataType type : types)
        text += (text.empty() ? "" : ", ") + std::string(ToString(type).GetString());
    return ("[" + text + "]").c_str();
}

}  // namespace op

namespace tilewright {

// Where a tensor's elements lie: in the caller's GM, in a constant that the host has made, or in a
// temporary. Temporaries are kept by Python, so they take none of the caller's workspace.
struct Storage {
    void* address = nullptr;
    std::vector<char> constant;
    int64_t temporary = 0;  // its number in the executor
};

template <class T> class Array {
public:
    Array(const T* values, uint64_t count) : values_(new T[count]), count_(count) {
        std::copy(values, values + count, values_.get());
    }
    uint64_t Size() const { return count_; }
    const T* GetData() const { return values_.get(); }
    T& operator[](uint64_t index) const { return values_[index]; }

private:
    std::shared_ptr<T[]> values_;
    uint64_t count_;
};

}  // namespace tilewright

struct aclIntArray : tilewright::Array<int64_t> {
    using Array::Array;
};
struct aclFloatArray : tilewright::Array<float> {
    using Array::Array;
};
struct aclBoolArray : tilewright::Array<bool> {
    using Array::Array;
};
struct aclTensorList : tilewright::Array<const aclTensor*> {
    using Array::Array;
};
struct aclScalarList : tilewright::Array<const aclScalar*> {
    using Array::Array;
};

struct aclScalar {
    aclScalar(const void* value, op::DataType type) : type_(type) {
        std::memcpy(bytes_, value, op::TypeSize(type));
    }
    op::DataType GetDataType() const { return type_; }
    const void* GetData() const { return bytes_; }
    uint64_t Size() const { return op::TypeSize(type_); }

    double ToDouble() const;
    int64_t ToInt64() const;
    float ToFloat() const { return ToDouble(); }
    op::fp16_t ToFp16() const { return ToDouble(); }
    op::bfloat16 ToBf16() const { return ToDouble(); }
    bool ToBool() const { return ToDouble() != 0; }
    int8_t ToInt8() const { return ToInt64(); }
    int16_t ToInt16() const { return ToInt64(); }
    int32_t ToInt32() const { return ToInt64(); }
    uint8_t ToUint8() const { return ToInt64(); }
    uint16_t ToUint16() const { return ToInt64(); }
    uint32_t ToUint32() const { return ToInt64(); }
    uint64_t ToUint64() const { return ToInt64(); }
    template <class T> bool CheckOverflows() const {
        if constexpr (std::is_integral_v<T>) {
            return !(ToDouble() >= std::numeric_limits<T>::min() &&
                     ToDouble() <= std::numeric_limits<T>::max());
        } else {
            return __builtin_isfinite(ToDouble()) && !__builtin_isfinite(double(T(ToDouble())));
        }
    }

private:
    op::DataType type_;
    alignas(8) char bytes_[16] = {};
};

// A view of a storage. API code changes some properties through pointers to const.
struct aclTensor {
    std::shared_ptr<tilewright::Storage> storage;
    mutable op::DataType type;
    mutable op::Shape viewShape, storageShape, originalShape;
    mutable op::Format viewFormat, storageFormat, originalFormat;
    mutable op::Strides strides;
    mutable int64_t offset = 0;

    op::DataType GetDataType() const { return type; }
    const op::Shape& GetViewShape() const { return viewShape; }
    const op::Shape& GetStorageShape() const { return storageShape; }
    const op::Shape& GetOriginalShape() const { return originalShape; }
    op::Format GetViewFormat() const { return viewFormat; }
    op::Format GetStorageFormat() const { return storageFormat; }
    op::Format GetOriginalFormat() const { return originalFormat; }
    const op::Strides& GetViewStrides() const { return strides; }
    int64_t GetViewOffset() const { return offset; }
    int64_t Size() const { return viewShape.GetShapeSize(); }
    int64_t Numel() const { return Size(); }
    bool IsEmpty() const { return Size() == 0; }
    bool IsFromWorkspace() const { return storage->temporary; }
    void* GetStorageAddr() const {
        return storage->address ? storage->address : storage->constant.data();
    }
    void* GetData() const {
        char* base = static_cast<char*>(GetStorageAddr());
        return base ? base + offset * op::TypeSize(type) : nullptr;
    }

    void SetDataType(op::DataType given) const { type = given; }
    void SetViewShape(const op::Shape& shape) const {
        op::ToContiguousStrides(viewShape = shape, strides);
    }
    void SetStorageShape(const op::Shape& shape) const { storageShape = shape; }
    void SetOriginalShape(const op::Shape& shape) const { originalShape = shape; }
    void SetViewFormat(op::Format format) const { viewFormat = format; }
    void SetStorageFormat(op::Format format) const { storageFormat = format; }
    void SetOriginalFormat(op::Format format) const { originalFormat = format; }
    void SetViewStrides(const op::Strides& given) const { strides = given; }
    void SetViewOffset(int64_t given) const { offset = given; }
    void SetStorageAddr(void* address) const { storage->address = address; }
    void SetFromWorkspace(bool) const {}  // a storage with an address is never a temporary
};
