// Integer helpers for host code. The same in every operator that Tilewright exports.
#ifndef TW_HOST_MATH_0_1_0_H
#define TW_HOST_MATH_0_1_0_H

#include <cmath>
#include <cstddef>
#include <cstdint>

namespace TwHost_0_1_0 {
constexpr int64_t MAX_RANK = 8; // the most axes of an ND tensor

static inline int64_t Min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t Max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t AlignUp(int64_t a, int64_t b) { return (a + b - 1) / b * b; }
static inline int64_t AlignDown(int64_t a, int64_t b) { return a / b * b; }

template <typename Element, size_t LENGTH, typename Value>
static inline void Fill(Element (&array)[LENGTH], Value value)
{
    for (Element& element : array) {
        element = value;
    }
}

} // namespace TwHost_0_1_0
namespace TwHost = TwHost_0_1_0; // operators from two versions can share a library
#endif                           // TW_HOST_MATH_0_1_0_H
