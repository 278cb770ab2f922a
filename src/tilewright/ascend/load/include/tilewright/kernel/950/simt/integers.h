// The maths of integers: bits, wide products, and division by a constant.
#pragma once

#include "warps.h"

namespace tilewright::simt {

template <class T> constexpr int kBits = 8 * sizeof(T);

template <class T> T HighProduct(T a, T b) {
    using Wide = std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>;
    return Wide(a) * b >> kBits<T>;
}

}  // namespace tilewright::simt

template <class T> int __popc(T x) { return __builtin_popcountll(std::make_unsigned_t<T>(x)); }
template <class T> int __ffs(T x) { return __builtin_ffsll(x); }
template <class T> int __clz(T x) {
    constexpr int kBits = tilewright::simt::kBits<T>;
    return x ? __builtin_clzll(uint64_t(x) << (64 - kBits)) : kBits;
}
template <class T> T __brev(T x) {
    T reversed = 0;
    for (int bit = 0; bit < tilewright::simt::kBits<T>; ++bit) reversed = reversed << 1 | (x >> bit & 1);
    return reversed;
}

#define TILEWRIGHT_OF_TWO(name, T, result) TILEWRIGHT_OVERRIDABLE T name(T x, T y) { return result; }
TILEWRIGHT_OF_TWO(__mulhi, int, tilewright::simt::HighProduct(x, y))
TILEWRIGHT_OF_TWO(__umulhi, unsigned, tilewright::simt::HighProduct(x, y))
TILEWRIGHT_OF_TWO(__mul64hi, long long, tilewright::simt::HighProduct(x, y))
TILEWRIGHT_OF_TWO(__umul64hi, unsigned long long, tilewright::simt::HighProduct(x, y))
TILEWRIGHT_OF_TWO(__mul24, int, (x << 8 >> 8) * (y << 8 >> 8))
TILEWRIGHT_OF_TWO(__umul24, unsigned, (x << 8 >> 8) * (y << 8 >> 8))
TILEWRIGHT_OF_TWO(__hadd, int, (int64_t(x) + y) >> 1)
TILEWRIGHT_OF_TWO(__uhadd, unsigned, (int64_t(x) + y) >> 1)
TILEWRIGHT_OF_TWO(__rhadd, int, (int64_t(x) + y + 1) >> 1)
TILEWRIGHT_OF_TWO(__urhadd, unsigned, (int64_t(x) + y + 1) >> 1)
TILEWRIGHT_OF_TWO(umax, unsigned, max(x, y))
TILEWRIGHT_OF_TWO(umin, unsigned, min(x, y))
TILEWRIGHT_OF_TWO(llmax, long long, max(x, y))
TILEWRIGHT_OF_TWO(llmin, long long, min(x, y))
TILEWRIGHT_OF_TWO(ullmax, unsigned long long, max(x, y))
TILEWRIGHT_OF_TWO(ullmin, unsigned long long, min(x, y))

TILEWRIGHT_OVERRIDABLE long labs(long x) { return abs(x); }
TILEWRIGHT_OVERRIDABLE long long llabs(long long x) { return abs(x); }
TILEWRIGHT_OVERRIDABLE unsigned __sad(int x, int y, unsigned z) { return abs(int64_t(x) - y) + z; }
TILEWRIGHT_OVERRIDABLE unsigned __usad(unsigned x, unsigned y, unsigned z) {
    return abs(int64_t(x) - y) + z;
}
inline long long __mul_i32toi64(int x, int y) { return int64_t(x) * y; }
inline unsigned long long __mul_i32toi64(unsigned x, unsigned y) { return uint64_t(x) * y; }

// Each 4 bits of `selector` pick one of the 8 bytes of x and y.
TILEWRIGHT_OVERRIDABLE unsigned __byte_perm(unsigned x, unsigned y, unsigned selector) {
    const uint64_t bytes = uint64_t(y) << 32 | x;
    unsigned result = 0;
    for (int n = 0; n < 4; ++n) {
        const unsigned picked = (selector >> 4 * n) & 7;
        result |= ((bytes >> 8 * picked) & 255) << 8 * n;
    }
    return result;
}

namespace AscendC {

// For Simt::UintDiv: n / divisor is (the high half of n * magic, plus n) >> shift.
template <class T>
void GetUintDivMagicAndShift(T& magic, T& shift, tilewright::NonDeduced<T> divisor) {
    using Wide = unsigned __int128;
    shift = 0;
    while ((Wide(1) << shift) < divisor) ++shift;
    const Wide excess = (Wide(1) << shift) - divisor;
    magic = divisor ? (excess << tilewright::simt::kBits<T>) / divisor + 1 : 0;
}

}  // namespace AscendC
