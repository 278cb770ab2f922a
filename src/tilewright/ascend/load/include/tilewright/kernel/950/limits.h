// NumericLimits: the extreme and the special values of each dtype.
#pragma once

#include "../vector.h"

namespace tilewright {

template <class T> struct Limits : std::numeric_limits<T> {};

template <class T, int kFractionBits, int kHighestExponent> struct ShortLimits {
    static constexpr double Power(int exponent) {  // of two
        return __builtin_bit_cast(double, uint64_t(exponent + 1023) << 52);
    }
    static constexpr T max() { return Power(kHighestExponent) * (2 - Power(-kFractionBits)); }
    static constexpr T lowest() { return -max(); }
    static constexpr T min() { return Power(1 - kHighestExponent); }
    static constexpr T denorm_min() { return Power(1 - kHighestExponent - kFractionBits); }
    static constexpr T infinity() { return __builtin_inff(); }
    static constexpr T quiet_NaN() { return __builtin_nanf(""); }
    static constexpr T signaling_NaN() {
        return __builtin_bit_cast(T, uint16_t(0x8000 - (3 << (kFractionBits - 2))));
    }
};
template <> struct Limits<Half> : ShortLimits<Half, 10, 15> {};
template <> struct Limits<BFloat16> : ShortLimits<BFloat16, 7, 127> {};

}  // namespace tilewright

namespace AscendC {

// Each gives the value, or fills a tensor with it.
template <class T> struct NumericLimits {
#define TILEWRIGHT_LIMIT(Name, value)                                               \
    static constexpr T Name() { return value; }                                     \
    static void Name(const LocalTensor<T>& dst, uint32_t count, TILEWRIGHT_SITE) {  \
        Send("Duplicate", site, dst, Name(), tilewright::Count(count));             \
    }
    TILEWRIGHT_LIMIT(Max, tilewright::Limits<T>::max())
    TILEWRIGHT_LIMIT(Min, tilewright::Limits<T>::min())
    TILEWRIGHT_LIMIT(Lowest, tilewright::Limits<T>::lowest())
    TILEWRIGHT_LIMIT(DeNormMin, tilewright::Limits<T>::denorm_min())
    TILEWRIGHT_LIMIT(Infinity, tilewright::Limits<T>::infinity())
    TILEWRIGHT_LIMIT(NegativeInfinity, -Infinity())
    TILEWRIGHT_LIMIT(QuietNaN, tilewright::Limits<T>::quiet_NaN())
    TILEWRIGHT_LIMIT(SignalingNaN, tilewright::Limits<T>::signaling_NaN())
};

}  // namespace AscendC
