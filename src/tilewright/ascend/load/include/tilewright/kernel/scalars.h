// Scalar helpers, and printing.
#pragma once

#include "vector.h"

namespace AscendC {

constexpr uint32_t DivCeil(tilewright::Fallback<uint32_t> a, tilewright::Fallback<uint32_t> b) {
    return (a.value + b.value - 1) / b.value;
}
constexpr uint32_t AlignUp(tilewright::Fallback<uint32_t> a, tilewright::Fallback<uint32_t> b) {
    return DivCeil(a, b) * b.value;
}
constexpr int32_t CeilDivision(tilewright::Fallback<int32_t> a, tilewright::Fallback<int32_t> b) {
    return b.value == 0 ? 0 : (a.value + b.value - 1) / b.value;
}
template <class A, std::enable_if_t<std::is_convertible_v<A, int64_t>, int> = 0>
constexpr auto Ceil(A a, tilewright::Fallback<int64_t> b) {
    return typename tilewright::Plain<A>::type(b.value == 0 ? 0 : (a + b.value - 1) / b.value);
}

template <class = void> float ToFloat(tilewright::Fallback<float> given) { return given.value; }
inline bfloat16_t ToBfloat16(tilewright::Fallback<float> given) { return given.value; }

template <class From, class To, RoundMode kMode> To ScalarCast(From value, TILEWRIGHT_SITE) {
    Send("ScalarCast", site, value, tilewright::DType<From>(), tilewright::DType<To>(), kMode);
    return tilewright::FromBits<To>(tilewright::ReceiveWord());
}
template <class From, class To, RoundMode kMode> To Cast(From value, TILEWRIGHT_SITE) {
    return ScalarCast<From, To, kMode>(value, site);
}
inline float Cast(bfloat16_t value) { return value; }
inline bfloat16_t Cast(float value) { return value; }

template <class T> auto GetScalarBitcodeValue(T value) {
    return uint64_t(tilewright::ToBits(value));
}
template <class From, class To> To GetScalarBitcodeValue(From value) {
    return tilewright::FromBits<To>(tilewright::ToBits(value));
}
template <int kBit> int64_t ScalarGetCountOfValue(uint64_t word) {
    return __builtin_popcountll(kBit ? word : ~word);
}
template <int kBit> int64_t ScalarGetSFFValue(uint64_t word) {
    return __builtin_ffsll(kBit ? word : ~word) - 1;
}
inline int64_t ScalarCountLeadingZero(uint64_t word) { return word ? __builtin_clzll(word) : 64; }
inline int64_t CountBitsCntSameAsSignBit(int64_t word) {
    return word == 0 || word == -1 ? -1 : __builtin_clrsbll(word);
}

// The names of CANN 9.1.
template <int kBit> int64_t GetBitCount(uint64_t word) { return ScalarGetCountOfValue<kBit>(word); }
template <int kBit> int64_t GetSFFValue(uint64_t word) { return ScalarGetSFFValue<kBit>(word); }
inline int64_t CountLeadingZero(uint64_t word) { return ScalarCountLeadingZero(word); }

// Marks for the device's profiler.
inline void MetricsProfStart() {}
inline void MetricsProfStop() {}
inline void PrintTimeStamp(uint32_t) {}

// Time is estimated only after the run, so this clock ticks once for each of the core's events.
// It also ticks when it is read, or a loop that waits for it would never end.
inline int64_t GetSystemCycle(TILEWRIGHT_SITE) {
    static int64_t readings = 0;
    Send("GetSystemCycle", site);
    return tilewright::ReceiveWord() + readings++;
}

template <class... Args> void PRINTF(const char* format, Args... args) { printf(format, args...); }

// Prints the elements as they are. It is not an access that the sanitizer sees.
template <class Tensor>
void DumpTensor(const Tensor& tensor, uint32_t label, uint32_t count, TILEWRIGHT_SITE) {
    Send("DumpTensor", site, tensor, label, count);
}
template <class Tensor>
void DumpAccChkPoint(const Tensor& tensor, uint32_t label, uint32_t start, uint32_t count,
                     TILEWRIGHT_SITE) {
    DumpTensor(tensor[start], label, count, site);
}

}  // namespace AscendC
