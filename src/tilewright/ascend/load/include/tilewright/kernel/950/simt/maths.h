// The maths of float. Results are those of the host's C library, and a device's may be an ulp or
// two away. The compiler's built-ins stand in for <cmath>, which is slow to compile.
#pragma once

#include "warps.h"

namespace tilewright::simt {

constexpr double kPi = 3.14159265358979323846, kRootTwo = 1.41421356237309504880;

// sin(pi * x), exact at the multiples of a half.
inline double SinPi(double x) {
    const double turn = __builtin_remainder(x, 2), side = __builtin_copysign(1, turn);
    return __builtin_sin(kPi * (turn * side > 0.5 ? side - turn : turn));
}
inline double CosPi(double x) { return SinPi(0.5 - __builtin_fabs(__builtin_remainder(x, 2))); }

// The x at which a monotonic function reaches `y`, by bisection from 0 to 16. Beyond that, erfc is
// below the smallest float.
template <class Function> double Solve(Function function, double y) {
    const bool rises = function(1) > function(0);
    uint64_t low = 0, high = ToBits(16.0);  // positive doubles are ordered like their bits
    while (high - low > 1 << 20) {          // far finer than a float, whose last bit is 1 << 29
        const uint64_t middle = low + (high - low) / 2;
        const bool isBelow = function(FromBits<double>(middle)) < y;
        if (isBelow == rises) low = middle;
        else high = middle;
    }
    return FromBits<double>(low);
}
inline double ErfInverse(double y) {
    const double size = __builtin_fabs(y);
    if (!(size < 1)) return size == 1 ? y * __builtin_inf() : __builtin_nan("");
    return __builtin_copysign(Solve([](double x) { return __builtin_erf(x); }, size), y);
}
inline double ErfcInverse(double y) {
    if (!(0 < y && y < 0.5)) return ErfInverse(1 - y);
    return Solve([](double x) { return __builtin_erfc(x); }, y);
}

inline double ScaledErfc(double x) {
    if (x < 25) return __builtin_exp(x * x) * __builtin_erfc(x);
    const double r = 0.5 / (x * x);  // the asymptotic series, where the factors leave the range
    return (1 - r + 3 * r * r) / (x * __builtin_sqrt(kPi));
}

// The modified Bessel function of order 0 or 1, by its series. Past 100, no float holds it.
inline double BesselI(int order, double x) {
    if (__builtin_fabs(x) > 100) return __builtin_inf() * (order ? x : 1);
    double term = order ? x / 2 : 1, sum = term;
    for (int k = 1; k < 200; ++k) {
        term *= x * x / (4.0 * k * (k + order));
        sum += term;
    }
    return sum;
}

inline double Norm(int count, const float* values) {
    double norm = 0;
    for (int n = 0; n < count; ++n) norm = __builtin_hypot(norm, values[n]);
    return norm;
}

}  // namespace tilewright::simt

#define TILEWRIGHT_LIBM(name) \
    template <class..., class... Args> auto name(Args... args) { return __builtin_##name(args...); }
#define TILEWRIGHT_LIBM4(a, b, c, d) \
    TILEWRIGHT_LIBM(a) TILEWRIGHT_LIBM(b) TILEWRIGHT_LIBM(c) TILEWRIGHT_LIBM(d)
TILEWRIGHT_LIBM4(sinf, cosf, tanf, sincosf)
TILEWRIGHT_LIBM4(asinf, acosf, atanf, atan2f)
TILEWRIGHT_LIBM4(sinhf, coshf, tanhf, hypotf)
TILEWRIGHT_LIBM4(asinhf, acoshf, atanhf, powf)
TILEWRIGHT_LIBM4(expf, exp2f, exp10f, expm1f)
TILEWRIGHT_LIBM4(logf, log2f, log10f, log1pf)
TILEWRIGHT_LIBM4(sqrtf, cbrtf, fabsf, copysignf)
TILEWRIGHT_LIBM4(floorf, ceilf, truncf, roundf)
TILEWRIGHT_LIBM4(rintf, nearbyintf, lrintf, llrintf)
TILEWRIGHT_LIBM4(lroundf, llroundf, modff, nextafterf)
TILEWRIGHT_LIBM4(fmodf, remainderf, remquof, fdimf)
TILEWRIGHT_LIBM4(frexpf, ldexpf, scalbnf, scalblnf)
TILEWRIGHT_LIBM4(logbf, ilogbf, fmaxf, fminf)
TILEWRIGHT_LIBM4(erff, erfcf, lgammaf, tgammaf)
TILEWRIGHT_LIBM4(j0f, j1f, jnf, fmaf)
TILEWRIGHT_LIBM(y0f) TILEWRIGHT_LIBM(y1f) TILEWRIGHT_LIBM(ynf)

#define TILEWRIGHT_OF_FLOAT(name, result) \
    TILEWRIGHT_OVERRIDABLE float name(float x) { using namespace tilewright::simt; return result; }
TILEWRIGHT_OF_FLOAT(rsqrtf, 1 / __builtin_sqrt(x))
TILEWRIGHT_OF_FLOAT(rcbrtf, 1 / __builtin_cbrt(x))
TILEWRIGHT_OF_FLOAT(sinpif, SinPi(x))
TILEWRIGHT_OF_FLOAT(cospif, CosPi(x))
TILEWRIGHT_OF_FLOAT(tanpif, SinPi(x) / CosPi(x))
TILEWRIGHT_OF_FLOAT(erfinvf, ErfInverse(x))
TILEWRIGHT_OF_FLOAT(erfcinvf, ErfcInverse(x))
TILEWRIGHT_OF_FLOAT(erfcxf, ScaledErfc(x))
TILEWRIGHT_OF_FLOAT(normcdff, __builtin_erfc(-x / kRootTwo) / 2)
TILEWRIGHT_OF_FLOAT(normcdfinvf, -kRootTwo * ErfcInverse(2.0 * x))
TILEWRIGHT_OF_FLOAT(cyl_bessel_i0f, BesselI(0, x))
TILEWRIGHT_OF_FLOAT(cyl_bessel_i1f, BesselI(1, x))
TILEWRIGHT_OF_FLOAT(__saturatef, x > 1 ? 1 : x > 0 ? x : 0)

TILEWRIGHT_OVERRIDABLE void sincospif(float x, float* sine, float* cosine) {
    *sine = sinpif(x);
    *cosine = cospif(x);
}
TILEWRIGHT_OVERRIDABLE float fdividef(float x, float y) { return x / y; }
TILEWRIGHT_OVERRIDABLE float rhypotf(float x, float y) { return 1 / __builtin_hypot(x, y); }
TILEWRIGHT_OVERRIDABLE float normf(int count, const float* x) {
    return tilewright::simt::Norm(count, x);
}
TILEWRIGHT_OVERRIDABLE float rnormf(int count, const float* x) {
    return 1 / tilewright::simt::Norm(count, x);
}
TILEWRIGHT_OVERRIDABLE float norm4df(float a, float b, float c, float d) {
    const float values[] = {a, b, c, d};
    return normf(4, values);
}
TILEWRIGHT_OVERRIDABLE float norm3df(float a, float b, float c) { return norm4df(a, b, c, 0); }
TILEWRIGHT_OVERRIDABLE float rnorm3df(float a, float b, float c) { return 1 / norm3df(a, b, c); }
TILEWRIGHT_OVERRIDABLE float rnorm4df(float a, float b, float c, float d) {
    return 1 / norm4df(a, b, c, d);
}

TILEWRIGHT_OVERRIDABLE bool isnan(float x) { return __builtin_isnan(x); }
TILEWRIGHT_OVERRIDABLE bool isinf(float x) { return __builtin_isinf(x); }
TILEWRIGHT_OVERRIDABLE bool isfinite(float x) { return __builtin_isfinite(x); }
TILEWRIGHT_OVERRIDABLE int signbit(float x) { return __builtin_signbit(x) != 0; }

// The compiler's own names.
TILEWRIGHT_ALIAS(__expf, expf)
TILEWRIGHT_ALIAS(__logf, logf)
TILEWRIGHT_ALIAS(__powf, powf)
TILEWRIGHT_ALIAS(__sqrtf, sqrtf)
TILEWRIGHT_ALIAS(__fabsf, fabsf)
TILEWRIGHT_ALIAS(__floorf, floorf)
TILEWRIGHT_ALIAS(__ceilf, ceilf)
TILEWRIGHT_ALIAS(__rintf, rintf)
TILEWRIGHT_ALIAS(__roundf, roundf)
TILEWRIGHT_ALIAS(__fdividef, fdividef)

#define ASCRT_INF_F __builtin_inff()
#define ASCRT_NAN_F __builtin_nanf("")
#define ASCRT_MAX_NORMAL_F __FLT_MAX__
#define ASCRT_MIN_DENORM_F __FLT_DENORM_MIN__
#define ASCRT_ZERO_F 0.0f
#define ASCRT_NEG_ZERO_F (-0.0f)
#define ASCRT_ONE_F 1.0f
#define ASCRT_PI_F float(::tilewright::simt::kPi)
#define ASCRT_PIO2_F (ASCRT_PI_F / 2)
#define ASCRT_PIO4_F (ASCRT_PI_F / 4)
#define ASCRT_SQRT_TWO_F float(::tilewright::simt::kRootTwo)
#define ASCRT_SQRT_HALF_F (ASCRT_SQRT_TWO_F / 2)
#define ASCRT_LN2_F 0.693147181f
#define ASCRT_L2E_F 1.442695041f
