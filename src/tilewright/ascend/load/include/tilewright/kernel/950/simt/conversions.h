// Conversions with a stated rounding, such as __float2half_rz, and those of pairs and of bits.
#pragma once

#include "halves.h"

namespace tilewright::simt {

using AscendC::RoundMode;

// To a whole number. A long double holds every source type exactly.
inline long double Whole(long double x, RoundMode mode) {
    const long double cut = __builtin_truncl(x);
    switch (mode) {
        case RoundMode::CAST_FLOOR: return __builtin_floorl(x);
        case RoundMode::CAST_CEIL: return __builtin_ceill(x);
        case RoundMode::CAST_ROUND: return __builtin_roundl(x);
        case RoundMode::CAST_TRUNC: return cut;
        case RoundMode::CAST_ODD:
            return cut == x || __builtin_fmodl(cut, 2) ? cut : cut + __builtin_copysignl(1, x);
        default: return __builtin_rintl(x);
    }
}

// To a float format with `digits` bits of significand, and normal exponents up to `highest`. The
// value is scaled so that the format's last bit is 1, rounded to a whole number, and scaled back.
inline float ToDigits(long double x, RoundMode mode, int digits, int highest, bool saturates) {
    const long double largest = __builtin_ldexpl((1 << digits) - 1, highest + 1 - digits);
    const float limit = __builtin_copysignl(largest, x);
    if (x != x) return saturates ? 0 : x;
    if (x == 0 || __builtin_isinf(x)) return x && saturates ? limit : x;
    const int step = max(__builtin_ilogbl(x), 1 - highest) + 1 - digits;
    const long double result = __builtin_ldexpl(Whole(__builtin_ldexpl(x, -step), mode), step);
    if (__builtin_fabsl(result) <= largest) return result;
    const bool is_inward = mode == RoundMode::CAST_TRUNC || mode == RoundMode::CAST_ODD ||
                           mode == (x > 0 ? RoundMode::CAST_FLOOR : RoundMode::CAST_CEIL);
    return saturates || is_inward ? limit : limit * __builtin_inff();
}

// An integer always saturates. Within one float type, the result is a whole number.
template <class To, class From> To Convert(From given, RoundMode mode, bool saturates = false) {
    const long double x = std::conditional_t<std::is_class_v<From>, float, From>(given);
    if constexpr (std::is_integral_v<To>) {
        constexpr long double low = std::numeric_limits<To>::min(), high = std::numeric_limits<To>::max();
        return x != x ? 0 : min(max(Whole(x, mode), low), high);
    } else if constexpr (std::is_same_v<To, From>) {
        return float(Whole(x, mode));
    } else if constexpr (std::is_same_v<To, Half>) {
        return ToDigits(x, mode, 11, 15, saturates);
    } else {
        return ToDigits(x, mode, std::is_same_v<To, float> ? 24 : 8, 127, saturates);
    }
}

template <class To, class T> To Convert(Vector<T, 2> pair, RoundMode mode, bool saturates = false) {
    using Part = decltype(To::x);
    return {Convert<Part>(pair.x, mode, saturates), Convert<Part>(pair.y, mode, saturates)};
}

}  // namespace tilewright::simt

// There are hundreds. Each is a template, so that g++ compiles only those that a kernel uses.
#define TILEWRIGHT_CONVERSION(name, From, To, mode, saturates)                                  \
    template <class Result = To> Result name(From x) {                                         \
        return tilewright::simt::Convert<Result>(x, AscendC::RoundMode::CAST_##mode, saturates); \
    }
#define TILEWRIGHT_ROUNDINGS(name, From, To, suffix, saturates)        \
    TILEWRIGHT_CONVERSION(name##_rn##suffix, From, To, RINT, saturates)  \
    TILEWRIGHT_CONVERSION(name##_rz##suffix, From, To, TRUNC, saturates) \
    TILEWRIGHT_CONVERSION(name##_rd##suffix, From, To, FLOOR, saturates) \
    TILEWRIGHT_CONVERSION(name##_ru##suffix, From, To, CEIL, saturates)  \
    TILEWRIGHT_CONVERSION(name##_rna##suffix, From, To, ROUND, saturates)
#define TILEWRIGHT_CONVERSIONS(name, From, To) TILEWRIGHT_ROUNDINGS(name, From, To, , false)
#define TILEWRIGHT_NARROWINGS(name, From, To) \
    TILEWRIGHT_CONVERSIONS(name, From, To) TILEWRIGHT_ROUNDINGS(name, From, To, _sat, true)
#define TILEWRIGHT_WITH_INTEGER(name, T, integer, Integer)  \
    TILEWRIGHT_CONVERSIONS(__##name##2##integer, T, Integer) \
    TILEWRIGHT_CONVERSIONS(__##integer##2##name, Integer, T)
#define TILEWRIGHT_WITH_INTEGERS(name, T)                                                    \
    TILEWRIGHT_CONVERSIONS(__##name##2##name, T, T)                                          \
    TILEWRIGHT_WITH_INTEGER(name, T, int, int) TILEWRIGHT_WITH_INTEGER(name, T, uint, unsigned) \
    TILEWRIGHT_WITH_INTEGER(name, T, ll, long long)                                          \
    TILEWRIGHT_WITH_INTEGER(name, T, ull, unsigned long long)

TILEWRIGHT_WITH_INTEGERS(float, float)
TILEWRIGHT_WITH_INTEGERS(half, half)
TILEWRIGHT_WITH_INTEGERS(bfloat16, bfloat16_t)
TILEWRIGHT_NARROWINGS(__float2half, float, half)
TILEWRIGHT_NARROWINGS(__float2bfloat16, float, bfloat16_t)
TILEWRIGHT_NARROWINGS(__bfloat162half, bfloat16_t, half)
TILEWRIGHT_NARROWINGS(__float22half2, float2, half2)
TILEWRIGHT_NARROWINGS(__float22bfloat162, float2, bfloat16x2_t)
TILEWRIGHT_CONVERSIONS(__half2bfloat16, half, bfloat16_t)
TILEWRIGHT_ROUNDINGS(__int2half, int, half, _sat, true)
TILEWRIGHT_ROUNDINGS(__uint2half, unsigned, half, _sat, true)
TILEWRIGHT_CONVERSION(__float2half_ro, float, half, ODD, false)
TILEWRIGHT_CONVERSION(__float2half_ro_sat, float, half, ODD, true)
TILEWRIGHT_CONVERSION(__float22half2_ro, float2, half2, ODD, false)
TILEWRIGHT_CONVERSION(__float22half2_ro_sat, float2, half2, ODD, true)

#define TILEWRIGHT_PAIR_PARTS(name, T, Pair)                                                       \
    TILEWRIGHT_OVERRIDABLE T __float2##name(float x) { return x; }                                 \
    TILEWRIGHT_OVERRIDABLE float __##name##2float(T x) { return x; }                               \
    TILEWRIGHT_OVERRIDABLE T __ushort_as_##name(uint16_t x) { return tilewright::FromBits<T>(x); } \
    TILEWRIGHT_OVERRIDABLE float2 __##name##22float2(Pair a) { return {a.x, a.y}; }                \
    TILEWRIGHT_OVERRIDABLE Pair __floats2##name##2_rn(float x, float y) { return {x, y}; }         \
    TILEWRIGHT_OVERRIDABLE Pair __float2##name##2_rn(float x) { return {x, x}; }                   \
    TILEWRIGHT_OVERRIDABLE Pair __##name##2##name##2(T x) { return {x, x}; }                       \
    TILEWRIGHT_OVERRIDABLE Pair __halves2##name##2(T x, T y) { return {x, y}; }                    \
    TILEWRIGHT_OVERRIDABLE T __low2##name(Pair a) { return a.x; }                                  \
    TILEWRIGHT_OVERRIDABLE T __high2##name(Pair a) { return a.y; }                                 \
    TILEWRIGHT_OVERRIDABLE float __low2float(Pair a) { return a.x; }                               \
    TILEWRIGHT_OVERRIDABLE float __high2float(Pair a) { return a.y; }                              \
    TILEWRIGHT_OVERRIDABLE Pair __low2##name##2(Pair a) { return {a.x, a.x}; }                     \
    TILEWRIGHT_OVERRIDABLE Pair __high2##name##2(Pair a) { return {a.y, a.y}; }                    \
    TILEWRIGHT_OVERRIDABLE Pair __lows2##name##2(Pair a, Pair b) { return {a.x, b.x}; }            \
    TILEWRIGHT_OVERRIDABLE Pair __highs2##name##2(Pair a, Pair b) { return {a.y, b.y}; }           \
    TILEWRIGHT_OVERRIDABLE Pair __lowhigh2highlow(Pair a) { return {a.y, a.x}; }
TILEWRIGHT_PAIR_PARTS(half, half, half2)
TILEWRIGHT_PAIR_PARTS(bfloat16, bfloat16_t, bfloat16x2_t)

TILEWRIGHT_OVERRIDABLE int __float_as_int(float x) { return tilewright::ToBits(x); }
TILEWRIGHT_OVERRIDABLE unsigned __float_as_uint(float x) { return tilewright::ToBits(x); }
TILEWRIGHT_OVERRIDABLE float __int_as_float(int x) { return tilewright::FromBits<float>(x); }
TILEWRIGHT_OVERRIDABLE float __uint_as_float(unsigned x) { return tilewright::FromBits<float>(x); }
