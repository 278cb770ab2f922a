// Dtypes, formats and shapes.
#pragma once

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "../codes.h"
#include "../standard.h"
#include "../wire.h"

namespace ge {

using graphStatus = uint32_t;
using Status = uint32_t;
using char_t = char;
using float32_t = float;
constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xffffffff, GRAPH_PARAM_INVALID = 50331649;
// The numbers of these two are assumed. Callers only tell them from GRAPH_SUCCESS.
constexpr graphStatus GRAPH_PARAM_OUT_OF_RANGE = 50331650, GRAPH_NULL_PTR = 50331651;
constexpr Status SUCCESS = 0, FAILED = 0xffffffff, PARAM_INVALID = GRAPH_PARAM_INVALID;
constexpr int64_t UNKNOWN_DIM = -1, UNKNOWN_DIM_NUM = -2;
inline const std::vector<int64_t> UNKNOWN_SHAPE{UNKNOWN_DIM}, UNKNOWN_RANK{UNKNOWN_DIM_NUM};

inline int32_t GetPrimaryFormat(int32_t format) { return format & 0xff; }

inline const char* GetFormatName(Format format) { return format == C_FORMAT_ND ? "ND" : "not ND"; }

inline int GetSizeByDataType(DataType type) {
    switch (type) {
        case DT_INT8:
        case DT_UINT8:
        case DT_BOOL: return 1;
        case DT_FLOAT16:
        case DT_BF16:
        case DT_INT16:
        case DT_UINT16: return 2;
        case DT_FLOAT:
        case DT_INT32:
        case DT_UINT32: return 4;
        case DT_DOUBLE:
        case DT_INT64:
        case DT_UINT64: return 8;
        default: return -1;
    }
}

inline int64_t GetSizeInBytes(int64_t count, DataType type) {
    return count * GetSizeByDataType(type);
}

struct AscendString {
    std::string text;
    AscendString(const char* text = "") : text(text) {}
    const char* GetString() const { return text.c_str(); }
};

struct TypeUtils {
    static bool GetDataTypeLength(DataType type, uint32_t& bytes) {
        if (GetSizeByDataType(type) < 0) return false;
        bytes = GetSizeByDataType(type);
        return true;
    }
    static std::string DataTypeToSerialString(DataType type) {
        return "dtype " + std::to_string(type);
    }
    static std::string FormatToSerialString(Format format) {
        return "format " + std::to_string(format);
    }
    static AscendString DataTypeToAscendString(DataType type) {
        return DataTypeToSerialString(type).c_str();
    }
    static AscendString FormatToAscendString(Format format) {
        return FormatToSerialString(format).c_str();
    }
};

// The shape that the high-level APIs' tiling functions take.
class Shape {
public:
    Shape() {}
    explicit Shape(const std::vector<int64_t>& dims) : dims_(dims) {}
    size_t GetDimNum() const { return dims_.size(); }
    int64_t GetDim(size_t axis) const { return axis < dims_.size() ? dims_[axis] : 0; }
    std::vector<int64_t> GetDims() const { return dims_; }
    int64_t GetShapeSize() const {
        int64_t size = 1;
        for (int64_t dim : dims_) size *= dim;
        return size;
    }

private:
    std::vector<int64_t> dims_;
};

}  // namespace ge

namespace gert {

class Shape {
public:
    static constexpr size_t kMaxDimNum = 25;
    static constexpr int64_t kInvalidDimValue = std::numeric_limits<int64_t>::min();

    Shape() {}
    Shape(std::initializer_list<int64_t> dims) {
        for (int64_t dim : dims) AppendDim(dim);
    }

    size_t GetDimNum() const { return rank_; }
    void SetDimNum(size_t rank) { rank_ = rank; }
    bool IsScalar() const { return rank_ == 0; }
    void SetScalar() { rank_ = 0; }
    int64_t GetDim(size_t axis) const { return axis < kMaxDimNum ? dims_[axis] : kInvalidDimValue; }
    void SetDim(size_t axis, int64_t size) {
        if (axis >= kMaxDimNum) return;
        dims_[axis] = size;
        if (rank_ <= axis) rank_ = axis + 1;
    }
    Shape& AppendDim(int64_t size) {
        SetDim(rank_, size);
        return *this;
    }
    int64_t& operator[](size_t axis) { return dims_[axis]; }
    const int64_t& operator[](size_t axis) const { return dims_[axis]; }

    int64_t GetShapeSize() const {
        int64_t size = 1;
        for (size_t axis = 0; axis < rank_; ++axis) size *= dims_[axis];
        return size;
    }
    bool operator==(const Shape& other) const {
        return rank_ == other.rank_ && !std::memcmp(dims_, other.dims_, rank_ * sizeof *dims_);
    }
    bool operator!=(const Shape& other) const { return !(*this == other); }

private:
    size_t rank_ = 0;
    int64_t dims_[kMaxDimNum] = {};
};

// Every tensor is stored as it is given, so both of its shapes are one.
class StorageShape {
public:
    StorageShape() {}
    StorageShape(std::initializer_list<int64_t> origin, std::initializer_list<int64_t> stored)
        : origin_(origin), stored_(stored) {}

    const Shape& GetOriginShape() const { return origin_; }
    const Shape& GetStorageShape() const { return stored_; }
    const Shape& GetShape() const { return origin_; }
    Shape& MutableOriginShape() { return origin_; }
    Shape& MutableStorageShape() { return stored_; }
    bool operator==(const StorageShape& other) const {
        return origin_ == other.origin_ && stored_ == other.stored_;
    }
    bool operator!=(const StorageShape& other) const { return !(*this == other); }

private:
    Shape origin_, stored_;
};

struct Stride : Shape {
    int64_t GetStride(size_t axis) const { return GetDim(axis); }
    void SetStride(size_t axis, int64_t stride) { SetDim(axis, stride); }
};

template <class T> class Range {
public:
    Range(T* least = nullptr, T* most = nullptr) : least_(least), most_(most) {}
    T* GetMin() const { return least_; }
    T* GetMax() const { return most_; }
    void SetMin(T* least) { least_ = least; }
    void SetMax(T* most) { most_ = most; }

private:
    T *least_, *most_;
};

struct StorageFormat {
    ge::Format format = ge::Format(C_FORMAT_ND);

    ge::Format GetOriginFormat() const { return format; }
    ge::Format GetStorageFormat() const { return format; }
};

class CompileTimeTensorDesc : public StorageFormat {
public:
    ge::DataType GetDataType() const { return type_; }
    void SetDataType(ge::DataType type) { type_ = type; }
    const StorageFormat& GetFormat() const { return *this; }

private:
    ge::DataType type_ = ge::DT_UNDEFINED;
};

class Tensor : public CompileTimeTensorDesc {
public:
    StorageShape shape;
    void* data = nullptr;  // of an input that is small, or declared with ValueDepend

    const StorageShape& GetShape() const { return shape; }
    const Shape& GetOriginShape() const { return shape.GetOriginShape(); }
    const Shape& GetStorageShape() const { return shape.GetStorageShape(); }
    int64_t GetShapeSize() const { return GetStorageShape().GetShapeSize(); }
    size_t GetSize() const { return ge::GetSizeInBytes(GetShapeSize(), GetDataType()); }
    const void* GetAddr() const { return data; }
    template <class T> const T* GetData() const { return static_cast<const T*>(data); }
};

}  // namespace gert
