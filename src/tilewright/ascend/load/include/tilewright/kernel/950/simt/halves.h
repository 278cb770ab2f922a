// The maths of half and bfloat16_t, and of their pairs. Each computes in float, and rounds once.
#pragma once

#include "maths.h"

namespace tilewright::simt {

template <class T>
using IfShort = std::enable_if_t<std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>, T>;

// Unlike fmaxf and fminf, these put -0 below +0.
inline float Maximum(float x, float y) { return x == y && signbit(x) ? y : Larger(x, y); }
inline float Minimum(float x, float y) { return x == y && signbit(y) ? y : Smaller(x, y); }

}  // namespace tilewright::simt

#define TILEWRIGHT_SHORT template <class T, class = tilewright::simt::IfShort<T>>
#define TILEWRIGHT_PAIR tilewright::simt::Vector<T, 2>

#define TILEWRIGHT_SHORT_UNARY(name, pair_name, result)                       \
    TILEWRIGHT_SHORT T name(T given) { const float x = given; return result; } \
    TILEWRIGHT_SHORT TILEWRIGHT_PAIR pair_name(TILEWRIGHT_PAIR a) { return {name(a.x), name(a.y)}; }
#define TILEWRIGHT_SHORT_LIBM(name) TILEWRIGHT_SHORT_UNARY(h##name, h2##name, name##f(x))
TILEWRIGHT_SHORT_LIBM(sin) TILEWRIGHT_SHORT_LIBM(cos) TILEWRIGHT_SHORT_LIBM(tanh)
TILEWRIGHT_SHORT_LIBM(exp) TILEWRIGHT_SHORT_LIBM(exp2) TILEWRIGHT_SHORT_LIBM(exp10)
TILEWRIGHT_SHORT_LIBM(log) TILEWRIGHT_SHORT_LIBM(log2) TILEWRIGHT_SHORT_LIBM(log10)
TILEWRIGHT_SHORT_LIBM(sqrt) TILEWRIGHT_SHORT_LIBM(rsqrt) TILEWRIGHT_SHORT_LIBM(rint)
TILEWRIGHT_SHORT_LIBM(floor) TILEWRIGHT_SHORT_LIBM(ceil) TILEWRIGHT_SHORT_LIBM(trunc)
TILEWRIGHT_SHORT_UNARY(hrcp, h2rcp, 1 / x)
TILEWRIGHT_SHORT_UNARY(__habs, __habsx2, fabsf(x))
TILEWRIGHT_SHORT_UNARY(__hneg, __hnegx2, -x)

#define TILEWRIGHT_SHORT_BINARY(name, suffix, result)                                         \
    TILEWRIGHT_SHORT T name##suffix(T a, tilewright::NonDeduced<T> b) {                       \
        const float x = a, y = b;                                                             \
        return result;                                                                        \
    }                                                                                         \
    TILEWRIGHT_SHORT TILEWRIGHT_PAIR name##x2##suffix(TILEWRIGHT_PAIR a, TILEWRIGHT_PAIR b) { \
        return {name##suffix(a.x, b.x), name##suffix(a.y, b.y)};                              \
    }
TILEWRIGHT_SHORT_BINARY(__hadd, , x + y)
TILEWRIGHT_SHORT_BINARY(__hsub, , x - y)
TILEWRIGHT_SHORT_BINARY(__hmul, , x * y)
TILEWRIGHT_SHORT_BINARY(__hdiv, , x / y)
TILEWRIGHT_SHORT_BINARY(__hmax, , tilewright::simt::Maximum(x, y))
TILEWRIGHT_SHORT_BINARY(__hmin, , tilewright::simt::Minimum(x, y))
TILEWRIGHT_SHORT_BINARY(__hmax, _nan, x != x || y != y ? x + y : tilewright::simt::Maximum(x, y))
TILEWRIGHT_SHORT_BINARY(__hmin, _nan, x != x || y != y ? x + y : tilewright::simt::Minimum(x, y))

TILEWRIGHT_SHORT T __hfma(T x, tilewright::NonDeduced<T> y, tilewright::NonDeduced<T> z) {
    return double(x) * double(y) + double(z);
}
TILEWRIGHT_SHORT T __hfma_relu(T x, tilewright::NonDeduced<T> y, tilewright::NonDeduced<T> z) {
    return __hmax_nan(__hfma(x, y, z), 0);
}
TILEWRIGHT_SHORT TILEWRIGHT_PAIR __hfmax2(TILEWRIGHT_PAIR a, TILEWRIGHT_PAIR b, TILEWRIGHT_PAIR c) {
    return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};
}
TILEWRIGHT_SHORT TILEWRIGHT_PAIR __hfmax2_relu(TILEWRIGHT_PAIR a, TILEWRIGHT_PAIR b, TILEWRIGHT_PAIR c) {
    return {__hfma_relu(a.x, b.x, c.x), __hfma_relu(a.y, b.y, c.y)};
}
// a * b + c, of complex numbers.
TILEWRIGHT_SHORT TILEWRIGHT_PAIR __hcmadd(TILEWRIGHT_PAIR a, TILEWRIGHT_PAIR b, TILEWRIGHT_PAIR c) {
    return {__hfma(T(-a.y), b.y, __hfma(a.x, b.x, c.x)), __hfma(a.y, b.x, __hfma(a.x, b.y, c.y))};
}

// A comparison of pairs gives whether both hold, or 1 and 0 for each, or 16 bits for each.
#define TILEWRIGHT_SHORT_COMPARISON(name, result, of_pairs)                                \
    TILEWRIGHT_SHORT bool __h##name(T x, tilewright::NonDeduced<T> y) { return result; }   \
    TILEWRIGHT_SHORT unsigned __h##name##x2_mask(TILEWRIGHT_PAIR a, TILEWRIGHT_PAIR b) {   \
        const auto holds = [](float x, float y) { return of_pairs; };                      \
        return holds(a.x, b.x) * 0xFFFFu | holds(a.y, b.y) * 0xFFFF0000u;                  \
    }                                                                                      \
    TILEWRIGHT_SHORT bool __hb##name##x2(TILEWRIGHT_PAIR a, TILEWRIGHT_PAIR b) {           \
        return __h##name##x2_mask(a, b) == ~0u;                                            \
    }                                                                                      \
    TILEWRIGHT_SHORT TILEWRIGHT_PAIR __h##name##x2(TILEWRIGHT_PAIR a, TILEWRIGHT_PAIR b) { \
        const unsigned mask = __h##name##x2_mask(a, b);                                    \
        return {T(mask & 1), T(mask >> 31)};                                               \
    }
// The forms that end in "u" are true for NaN.
#define TILEWRIGHT_SHORT_ORDER(name, op)               \
    TILEWRIGHT_SHORT_COMPARISON(name, x op y, x op y) \
    TILEWRIGHT_SHORT_COMPARISON(name##u, x op y || x != x || y != y, x op y || x != x || y != y)
TILEWRIGHT_SHORT_ORDER(eq, ==)
TILEWRIGHT_SHORT_ORDER(lt, <) TILEWRIGHT_SHORT_ORDER(le, <=)
TILEWRIGHT_SHORT_ORDER(gt, >) TILEWRIGHT_SHORT_ORDER(ge, >=)
TILEWRIGHT_SHORT_COMPARISON(ne, x != y, x < y || x > y)  // as documented, they differ for NaN
TILEWRIGHT_SHORT_COMPARISON(neu, x != y, x != y)

TILEWRIGHT_SHORT bool __hisnan(T x) { return isnan(x); }
TILEWRIGHT_SHORT bool __hisinf(T x) { return isinf(x); }
TILEWRIGHT_SHORT TILEWRIGHT_PAIR __isnanx2(TILEWRIGHT_PAIR a) { return {T(isnan(a.x)), T(isnan(a.y))}; }

#define ASCRT_INF_FP16 half(ASCRT_INF_F)
#define ASCRT_NAN_FP16 half(ASCRT_NAN_F)
#define ASCRT_MAX_NORMAL_FP16 half(65504)
#define ASCRT_ZERO_FP16 half(0)
#define ASCRT_ONE_FP16 half(1)
#define ASCRT_INF_BF16 bfloat16_t(ASCRT_INF_F)
#define ASCRT_NAN_BF16 bfloat16_t(ASCRT_NAN_F)
#define ASCRT_MAX_NORMAL_BF16 bfloat16_t(0x1.FEp127)
#define ASCRT_ZERO_BF16 bfloat16_t(0)
#define ASCRT_ONE_BF16 bfloat16_t(1)
