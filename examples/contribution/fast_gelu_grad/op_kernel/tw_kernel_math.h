// The vector unit's sizes, and integer helpers for kernels. The same in every operator that Tilewright exports.
#ifndef TW_KERNEL_MATH_0_1_0_H
#define TW_KERNEL_MATH_0_1_0_H

#include "kernel_operator.h"

namespace TwKernel_0_1_0 {
constexpr int64_t BITS_PER_BYTE = 8; // a mask has one bit for each element
constexpr int64_t BLOCK_BYTES = 32;  // the unit of UB addresses and strides
constexpr int64_t LANES = 64;        // floats in a repeat; Compare needs whole repeats
constexpr int64_t WORD_BYTES = 4;    // of float and int32_t, in which all arithmetic is done

__aicore__ inline int64_t Min(int64_t a, int64_t b) { return a < b ? a : b; }
__aicore__ inline int64_t Max(int64_t a, int64_t b) { return a > b ? a : b; }
__aicore__ inline int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
__aicore__ inline int64_t AlignUp(int64_t a, int64_t b) { return (a + b - 1) / b * b; }
__aicore__ inline int64_t AlignDown(int64_t a, int64_t b) { return a / b * b; }

} // namespace TwKernel_0_1_0
namespace TwKernel = TwKernel_0_1_0; // operators from two versions can share a library
#endif                               // TW_KERNEL_MATH_0_1_0_H
