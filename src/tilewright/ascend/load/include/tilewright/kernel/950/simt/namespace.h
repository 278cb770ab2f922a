// AscendC::Simt, the older spelling of the same functions. Its maths keeps the argument's type.
#pragma once

#include "conversions.h"
#include "integers.h"

namespace AscendC::Simt {

using Dim3 = dim3;

template <auto kFunction, class... Args> void VF_CALL(dim3 size, Args... args) {
    tilewright::simt::Call<kFunction>(TILEWRIGHT_CALLER, size, args...);
}

template <int kAxis = 0> uint32_t GetThreadIdx() {
    return kAxis == 0 ? threadIdx.x : kAxis == 1 ? threadIdx.y : threadIdx.z;
}
template <int kAxis = 0> uint32_t GetThreadNum() {
    return kAxis == 0 ? blockDim.x : kAxis == 1 ? blockDim.y : blockDim.z;
}
TILEWRIGHT_OVERRIDABLE uint32_t GetBlockIdx() { return AscendC::GetBlockIdx(); }
TILEWRIGHT_OVERRIDABLE uint32_t GetBlockNum() { return AscendC::GetBlockNum(); }
constexpr int32_t GetWarpSize() { return warpSize; }

template <class T>
T UintDiv(T dividend, tilewright::NonDeduced<T> magic, tilewright::NonDeduced<T> shift) {
    return (tilewright::simt::HighProduct(dividend, magic) + dividend) >> shift;
}
template <class T> T MulHi(T a, T b) { return tilewright::simt::HighProduct(a, b); }
template <class T> T Max(T a, T b) { return tilewright::simt::Larger(a, b); }
template <class T> T Min(T a, T b) { return tilewright::simt::Smaller(a, b); }
template <class T> T Abs(T x) { return ::abs(x); }
template <class T> T Fma(T a, T b, T c) {
    if constexpr (std::is_integral_v<T>) return a * b + c;
    else return fmaf(a, b, c);
}

enum class SatMode { SAT, NO_SAT };
template <class To, class From, RoundMode kMode, SatMode kSaturation = SatMode::NO_SAT>
To Cast(From x) {
    return tilewright::simt::Convert<To>(x, kMode, kSaturation == SatMode::SAT);
}

#define TILEWRIGHT_KEEPS_TYPE(Name, name) \
    template <class T, class... Rest> T Name(T x, Rest... rest) { return ::name##f(x, rest...); }
#define TILEWRIGHT_KEEPS_TYPE4(A, a, B, b, C, c, D, d)      \
    TILEWRIGHT_KEEPS_TYPE(A, a) TILEWRIGHT_KEEPS_TYPE(B, b) \
    TILEWRIGHT_KEEPS_TYPE(C, c) TILEWRIGHT_KEEPS_TYPE(D, d)
TILEWRIGHT_KEEPS_TYPE4(Sin, sin, Cos, cos, Tan, tan, Atan2, atan2)
TILEWRIGHT_KEEPS_TYPE4(Asin, asin, Acos, acos, Atan, atan, Hypot, hypot)
TILEWRIGHT_KEEPS_TYPE4(Sinh, sinh, Cosh, cosh, Tanh, tanh, Rhypot, rhypot)
TILEWRIGHT_KEEPS_TYPE4(Asinh, asinh, Acosh, acosh, Atanh, atanh, Pow, pow)
TILEWRIGHT_KEEPS_TYPE4(Sinpi, sinpi, Cospi, cospi, Tanpi, tanpi, Normcdf, normcdf)
TILEWRIGHT_KEEPS_TYPE4(Exp, exp, Exp2, exp2, Exp10, exp10, Expm1, expm1)
TILEWRIGHT_KEEPS_TYPE4(Log, log, Log2, log2, Log10, log10, Log1p, log1p)
TILEWRIGHT_KEEPS_TYPE4(Sqrt, sqrt, Rsqrt, rsqrt, Cbrt, cbrt, Rcbrt, rcbrt)
TILEWRIGHT_KEEPS_TYPE4(Floor, floor, Ceil, ceil, Trunc, trunc, Round, round)
TILEWRIGHT_KEEPS_TYPE4(Rint, rint, NearbyInt, nearbyint, CopySign, copysign, NextAfter, nextafter)
TILEWRIGHT_KEEPS_TYPE4(Mod, fmod, Remainder, remainder, Fdim, fdim, Ldexp, ldexp)
TILEWRIGHT_KEEPS_TYPE4(Erf, erf, Erfc, erfc, Erfinv, erfinv, Erfcinv, erfcinv)
TILEWRIGHT_KEEPS_TYPE4(Erfcx, erfcx, Lgamma, lgamma, Tgamma, tgamma, Logb, logb)
TILEWRIGHT_KEEPS_TYPE4(J0, j0, J1, j1, Y0, y0, Y1, y1)

#define TILEWRIGHT_ALIASES(A, a, B, b, C, c) \
    TILEWRIGHT_ALIAS(A, a) TILEWRIGHT_ALIAS(B, b) TILEWRIGHT_ALIAS(C, c)
TILEWRIGHT_ALIASES(IsNan, isnan, IsInf, isinf, IsFinite, isfinite)
TILEWRIGHT_ALIASES(Popc, __popc, Clz, __clz, Ffs, __ffs)
TILEWRIGHT_ALIASES(Brev, __brev, BytePerm, __byte_perm, ThreadBarrier, asc_syncthreads)
TILEWRIGHT_ALIASES(ThreadFence, asc_threadfence, AtomicCas, asc_atomic_cas, AtomicExch, asc_atomic_exch)
TILEWRIGHT_ALIASES(AtomicAdd, asc_atomic_add, AtomicSub, asc_atomic_sub, AtomicMax, asc_atomic_max)
TILEWRIGHT_ALIASES(AtomicMin, asc_atomic_min, AtomicInc, asc_atomic_inc, AtomicDec, asc_atomic_dec)
TILEWRIGHT_ALIASES(AtomicAnd, asc_atomic_and, AtomicOr, asc_atomic_or, AtomicXor, asc_atomic_xor)
TILEWRIGHT_ALIASES(WarpAllSync, asc_all, WarpAnySync, asc_any, WarpBallotSync, asc_ballot)
TILEWRIGHT_ALIASES(WarpShflSync, asc_shfl, WarpShflUpSync, asc_shfl_up, WarpShflDownSync, asc_shfl_down)
TILEWRIGHT_ALIASES(WarpShflXorSync, asc_shfl_xor, WarpActiveMask, asc_activemask, WarpReduceAddSync, asc_reduce_add)
TILEWRIGHT_ALIAS(WarpReduceMaxSync, asc_reduce_max) TILEWRIGHT_ALIAS(WarpReduceMinSync, asc_reduce_min)

}  // namespace AscendC::Simt

// The scalar pipe's atomics on GM. They go past its cache.
namespace AscendC {

#define TILEWRIGHT_SCALAR_ATOMIC(Name, name)                                \
    template <class T, class... Values> T Name(T* address, Values... values) { \
        return asc_atomic_##name(address, values...);                       \
    }
TILEWRIGHT_SCALAR_ATOMIC(AtomicAdd, add)
TILEWRIGHT_SCALAR_ATOMIC(AtomicMax, max)
TILEWRIGHT_SCALAR_ATOMIC(AtomicMin, min)
TILEWRIGHT_SCALAR_ATOMIC(AtomicCas, cas)
TILEWRIGHT_SCALAR_ATOMIC(AtomicExch, exch)

}  // namespace AscendC
