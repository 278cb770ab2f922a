// The float formats, and rounding to them.
#pragma once

#include "lanes.h"

namespace tilewright::reg {
namespace {

enum Rounding { kNone, kNearest, kFloor, kCeil, kAway, kTruncate, kOdd };  // as RoundMode

constexpr int kE5M2 = 35, kE4M3 = 36, kE8M0 = 37;

// Bit patterns are without the sign. 0 stands for one that the format lacks.
struct Format {
    int bits, fractionBits, leastExponent;
    uint32_t largest, infinity, nan;
};

const Format* FormatOf(int code) {
    static constexpr Format single{32, 23, -126, 0x7f7fffff, 0x7f800000, 0x7fc00000},
        half{16, 10, -14, 0x7bff, 0x7c00, 0x7e00}, brain{16, 7, -126, 0x7f7f, 0x7f80, 0x7fc0},
        e5m2{8, 2, -14, 0x7b, 0x7c, 0x7f}, e4m3{8, 3, -6, 0x7e, 0, 0x7f}, e2m1{4, 1, 0, 7, 0, 0},
        e1m2{4, 2, 0, 7, 0, 0};
    switch (code) {
        case kFloat: return &single;
        case kHalf: return &half;
        case kBrain: return &brain;
        case kE5M2: return &e5m2;
        case kE4M3: return &e4m3;
        case kFloat4E2M1: return &e2m1;
        case kFloat4E1M2: return &e1m2;
        default: return nullptr;
    }
}

double PowerOfTwo(int exponent) { return FromBits<double>(int64_t(exponent + 1023) << 52); }

double ToWhole(double value, int rounding) {
    switch (rounding) {
        case kFloor: return __builtin_floor(value);
        case kCeil: return __builtin_ceil(value);
        case kAway: return __builtin_round(value);
        case kTruncate: return __builtin_trunc(value);
        case kOdd: {
            const double whole = __builtin_trunc(value);
            return whole == value || int64_t(whole) % 2 ? whole : whole + (value > 0 ? 1 : -1);
        }
        default: return __builtin_rint(value);
    }
}

double Decode(uint32_t bits, const Format& format) {
    const uint32_t sign = 1u << (format.bits - 1), size = bits & (sign - 1);
    const uint32_t one = 1u << format.fractionBits, exponent = size / one;
    double value = size == format.infinity ? __builtin_inf() : __builtin_nan("");
    if (size <= format.largest) {
        const int scale = format.leastExponent - format.fractionBits + (exponent ? exponent - 1 : 0);
        value = (exponent ? size % one + one : size) * PowerOfTwo(scale);
    }
    return bits & sign ? -value : value;
}

// Saturation gives the largest number for infinity too, and 0 for NaN.
uint32_t Encode(double value, const Format& format, int rounding, bool saturates) {
    saturates |= !format.nan;
    if (value != value) return saturates ? 0 : format.nan;
    const bool isNegative = __builtin_signbit(value);
    int exponent = int(ToBits(value) >> 52 & 0x7ff) - 1023;
    if (exponent < format.leastExponent) exponent = format.leastExponent;
    int64_t size = INT64_MAX;
    if (exponent < 256) {  // a carry out of the fraction moves into the exponent
        const double steps = ToWhole(value * PowerOfTwo(format.fractionBits - exponent), rounding);
        size = (int64_t(exponent - format.leastExponent) << format.fractionBits) +
               int64_t(__builtin_fabs(steps));
    }
    if (size > format.largest) {
        const bool turnsBack = rounding >= kTruncate || rounding == (isNegative ? kCeil : kFloor);
        const uint32_t beyond = format.infinity ? format.infinity : format.nan;
        size = saturates || (turnsBack && !__builtin_isinf(value)) ? format.largest : beyond;
    }
    return uint32_t(isNegative) << (format.bits - 1) | size;
}

// The lanes of a half, bfloat16 or float register, each as a float.
struct Reals {
    alignas(16) float at[kRegisterBytes / 2];

    explicit Reals(const Lanes& lanes) {
        if (lanes.code == kFloat) {
            CopyRegister(at, lanes.bytes);
        } else if (lanes.code == kHalf) {
            for (int n = 0; n < lanes.count; ++n) at[n] = lanes.As<ShortFloat<10>>()[n];
        } else {
            for (int n = 0; n < lanes.count; ++n) at[n] = FromBits<float>(lanes.Bits(n) << 16);
        }
    }
};

// Rounds to the nearest, in the lanes' type.
void SetReal(Lanes& lanes, int lane, double value) {
    if (lanes.code == kFloat) lanes.As<float>()[lane] = value;
    else lanes.Set(lane, Encode(value, *FormatOf(lanes.code), kNearest, core->saturatesHalves));
}

// A word that is full of lanes of `size` bytes, each with these bits.
uint64_t Repeated(uint64_t bits, int size) {
    bits &= ~uint64_t(0) >> (64 - 8 * size);
    for (int width = 8 * size; width < 64; width *= 2) bits |= bits << width;
    return bits;
}

// Every lane holds `number`.
Lanes Filled(Operand like, Number number) {
    Lanes lanes(like);
    const double real = number.isReal ? number.real : number.integer;
    uint64_t bits = number.isReal ? int64_t(real) : number.integer;
    if (IsReal(like.code) || (number.isReal && FormatOf(like.code))) {
        bits = Encode(real, *FormatOf(like.code), kNearest, false);
    }
    for (int at = 0; at < lanes.Total(); at += kRegisterBytes) {
        FillRegister(lanes.bytes + at, Repeated(bits, like.size));
    }
    return lanes;
}

}  // namespace
}  // namespace tilewright::reg
