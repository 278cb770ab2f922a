// What a caller of aclnn functions uses: tensors, scalars and arrays, all opaque to it.
#pragma once

#include "../acl/runtime.h"

struct aclOpExecutor;
struct aclTensor;
struct aclScalar;
struct aclIntArray;
struct aclFloatArray;
struct aclBoolArray;
struct aclTensorList;
struct aclScalarList;

using aclnnStatus = int32_t;
constexpr aclnnStatus OK = 0;

#define ACLNN_SUCCESS 0
#define ACLNN_ERR_PARAM_NULLPTR 161001
#define ACLNN_ERR_PARAM_INVALID 161002
#define ACLNN_ERR_RUNTIME_ERROR 361001
#define ACLNN_ERR_INNER 561000
#define ACLNN_ERR_INNER_INFERSHAPE_ERROR 561001
#define ACLNN_ERR_INNER_TILING_ERROR 561002
#define ACLNN_ERR_INNER_FIND_KERNEL_ERROR 561003
#define ACLNN_ERR_INNER_CREATE_EXECUTOR 561101
#define ACLNN_ERR_INNER_NOT_TRANS_EXECUTOR 561102
#define ACLNN_ERR_INNER_NULLPTR 561103
#define ACLNN_ERR_INNER_STATIC_WORKSPACE_INVALID 561114
#ifndef ACLNN_API
#define ACLNN_API __attribute__((visibility("default")))
#endif

extern "C" {

aclnnStatus aclnnInit(const char* configPath);
aclnnStatus aclnnFinalize();

// Strides and the offset count elements. Null strides stand for a contiguous tensor.
aclTensor* aclCreateTensor(const int64_t* viewDims, uint64_t viewRank, aclDataType type,
                           const int64_t* strides, int64_t offset, aclFormat format,
                           const int64_t* storageDims, uint64_t storageRank, void* data);
aclScalar* aclCreateScalar(void* value, aclDataType type);
aclIntArray* aclCreateIntArray(const int64_t* values, uint64_t count);
aclFloatArray* aclCreateFloatArray(const float* values, uint64_t count);
aclBoolArray* aclCreateBoolArray(const bool* values, uint64_t count);
aclTensorList* aclCreateTensorList(const aclTensor* const* members, uint64_t count);
aclScalarList* aclCreateScalarList(const aclScalar* const* members, uint64_t count);

aclnnStatus aclDestroyTensor(const aclTensor* tensor);
aclnnStatus aclDestroyScalar(const aclScalar* scalar);
aclnnStatus aclDestroyIntArray(const aclIntArray* array);
aclnnStatus aclDestroyFloatArray(const aclFloatArray* array);
aclnnStatus aclDestroyBoolArray(const aclBoolArray* array);
aclnnStatus aclDestroyTensorList(const aclTensorList* list);  // and its members
aclnnStatus aclDestroyScalarList(const aclScalarList* list);

// The caller frees the array of sizes with delete[].
aclnnStatus aclGetViewShape(const aclTensor* tensor, int64_t** dims, uint64_t* rank);
aclnnStatus aclGetDataType(const aclTensor* tensor, aclDataType* type);

// An executor is used up by its run, unless it has been made repeatable.
aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* executor);
aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor);

}  // extern "C"

namespace tilewright {

// An input, attribute or output of an operator, as the API has it.
struct Argument {
    enum Kind {
        kNone,
        kTensor,
        kTensors,
        kScalar,
        kScalars,
        kInts,
        kFloats,
        kBools,
        kText,
        kInt,
        kFloat
    };
    Kind kind = kNone;
    const void* pointer = nullptr;
    int64_t integer = 0;
    double real = 0;

    Argument(std::nullptr_t) {}
    Argument(const aclTensor* given) : kind(kTensor), pointer(given) {}
    Argument(const aclTensorList* given) : kind(kTensors), pointer(given) {}
    Argument(const aclScalar* given) : kind(kScalar), pointer(given) {}
    Argument(const aclScalarList* given) : kind(kScalars), pointer(given) {}
    Argument(const aclIntArray* given) : kind(kInts), pointer(given) {}
    Argument(const aclFloatArray* given) : kind(kFloats), pointer(given) {}
    Argument(const aclBoolArray* given) : kind(kBools), pointer(given) {}
    Argument(const char* given) : kind(kText), pointer(given) {}
    template <class T, class = decltype(std::declval<T>().c_str())>
    Argument(const T& given) : Argument(given.c_str()) {}
    template <class T, std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>, int> = 0>
    Argument(T given) : kind(kInt), integer(int64_t(given)) {}
    Argument(double given) : kind(kFloat), real(given) {}
};
using Arguments = std::initializer_list<Argument>;

// The first phase of an API that is generated from a definition.
aclnnStatus PlanOperator(const char* type, Arguments inputs, Arguments attributes,
                         Arguments outputs, uint64_t* workspaceSize, aclOpExecutor** executor);

}  // namespace tilewright

// The second phase of every API.
aclnnStatus CommonOpExecutorRun(void* workspace, uint64_t size, aclOpExecutor* executor,
                                aclrtStream stream);
