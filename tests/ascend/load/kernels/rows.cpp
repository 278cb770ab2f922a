// Calls any row whose declaration follows from the instruction table, in any dtype: d = Name(a, b).
#include <utility>

#include "kernel_operator.h"

using namespace AscendC;
constexpr int N = 128;

#define CALL(Name, ...) if (!strcmp(which, #Name)) Name(d, __VA_ARGS__, N);
#define ONE(Name) CALL(Name, a)
#define TWO(Name) CALL(Name, a, b)
#define SCALAR(Name) CALL(Name, a, b.GetValue(0))

// Each tensor holds N elements, and the outputs start as `start`.
template <class T> void Run(const char* which, GM_ADDR x, GM_ADDR y, GM_ADDR start, GM_ADDR z) {
    LocalMemAllocator<> allocator;
    const auto a = allocator.Alloc<T>(N), b = allocator.Alloc<T>(N), d = allocator.Alloc<T>(N);
    GlobalTensor<T> gm;
    for (const auto& [tile, address] : {std::pair(a, x), std::pair(b, y), std::pair(d, start)}) {
        gm.SetGlobalBuffer((T*)address), DataCopy(tile, gm, N);
    }
    PipeBarrier<PIPE_ALL>();
    TILEWRIGHT_UNARY_ROWS(ONE) TILEWRIGHT_FUNCTION_ROWS(ONE) TILEWRIGHT_PLAIN_FUNCTION_ROWS(ONE)
    TILEWRIGHT_BINARY_ROWS(TWO) TILEWRIGHT_BITWISE_ROWS(TWO) TILEWRIGHT_BINARY_FUNCTION_ROWS(TWO)
    TILEWRIGHT_WITH_SCALAR_ROWS(SCALAR)
    PipeBarrier<PIPE_ALL>();
    gm.SetGlobalBuffer((T*)z), DataCopy(gm, d, N);
}

extern "C" __global__ __aicore__ void rows(const char* which, const char* dtype, GM_ADDR x,
                                           GM_ADDR y, GM_ADDR start, GM_ADDR z) {
    if (!strcmp(dtype, "float32")) Run<float>(which, x, y, start, z);
    if (!strcmp(dtype, "float16")) Run<half>(which, x, y, start, z);
    if (!strcmp(dtype, "int16")) Run<int16_t>(which, x, y, start, z);
    if (!strcmp(dtype, "int32")) Run<int32_t>(which, x, y, start, z);
}
