// Cast between registers. It neither packs nor unpacks: a narrow value lies within its wide lane.
#pragma once

#include "arithmetic.h"

namespace tilewright::reg {
namespace {

bool IsNibbles(int code) { return code == kInt4 || code == kFloat4E2M1 || code == kFloat4E1M2; }

// One side of a cast. Its value `k` lies in lane `k * step + first`. Nibbles go two to a lane.
struct Side {
    int step = 1, first = 0;
    bool isNibbles = false;

    int Lane(int k) const { return (isNibbles ? k / 2 : k) * step + first; }
    int Shift(int k) const { return isNibbles ? k % 2 * 4 : 0; }
};

// Rounded to odd, so that the one rounding that follows is right.
double ToDouble(__int128 value) {
    const uint64_t size = value < 0 ? -value : value;
    const uint64_t kept = size >> 53 ? (size & ~uint64_t(0x7ff)) | uint64_t(size % 0x800 != 0) << 11 : size;
    return value < 0 ? -double(kept) : double(kept);
}

struct Conversion {
    int from, to, toSize, rounding;
    bool saturates;
    bool overflows = false;  // whether the last finite value became infinite or NaN in 8 bits

    uint64_t OfInteger(__int128 value) {
        if (!IsInteger(to) && to != kInt4) return OfReal(ToDouble(value));
        if (to == kInt4) return (saturates ? (value > 7 ? 7 : value < -8 ? -8 : value) : value) & 15;
        const bool dropsSign = from == DTypeCode<int16_t>() && to == DTypeCode<uint32_t>();
        return saturates || dropsSign ? Clamped(value, to, toSize) : value;
    }

    uint64_t OfReal(double value) {
        if (const Format* format = FormatOf(to)) {
            if (value != value && format->bits == 8 && core->keepsNanInFloat8) return format->nan;
            const uint32_t bits = Encode(value, *format, rounding, saturates);
            overflows = format->bits == 8 && __builtin_isfinite(value) && (bits & 0x7f) > format->largest;
            return bits;
        }
        if (to == kE8M0) {  // the exponent of a float, and no more
            const uint32_t bits = ToBits(float(value)) & 0x7fffffff;
            return (bits >> 23) + (rounding == kCeil && bits < 0x7f800000 && bits % (1 << 23));
        }
        if (value != value) return 0;
        if (__builtin_isinf(value)) return Clamped(__int128(value > 0 ? 1 : -1) << 100, to, toSize);
        const double whole = ToWhole(value, rounding);
        if (__builtin_fabs(whole) < 0x1p62) return OfInteger(int64_t(whole));
        return OfInteger(__int128(whole > 0x1p100 ? 0x1p100 : whole < -0x1p100 ? -0x1p100 : whole));
    }

    uint64_t Of(const Lanes& source, int lane, int shift) {
        const uint64_t bits = source.Bits(lane) >> shift;
        if (from == kInt4) return OfInteger(int8_t(bits << 4) >> 4);
        if (from == kE8M0) return OfReal(bits == 0xff ? __builtin_nan("") : PowerOfTwo(int(bits) - 127));
        if (from == kFloat) return OfReal(FromBits<float>(bits));
        if (const Format* format = FormatOf(from)) return OfReal(Decode(bits, *format));
        return OfInteger(Whole(source, lane));
    }
};

// The trait decides only while control bit 60 is 0.
bool Saturates(int to, SatMode mode) {
    if (to == kFloat) return false;
    if (core->castsChooseSaturation) return mode == SatMode::SAT;
    return FormatOf(to) ? core->saturatesHalves : !core->wrapsCasts;
}

}  // namespace

void Convert(Operand dst, Operand src, const CastTrait& trait, const Predicate& mask, Site site) {
    Step step("Cast", site);
    if (dst.code == kHiFloat8 || src.code == kHiFloat8) Missing("casts of hifloat8_t");
    effort.paired += IsReal(dst.code) && IsReal(src.code) ? 1 : 2;
    const Lanes source = step.Read(src), on = step.Read(mask);
    Lanes result(dst);
    Side from{1, 0, IsNibbles(src.code)}, to{1, 0, IsNibbles(dst.code)};
    const bool widens = source.count > result.count;
    const int count = widens ? result.count : source.count;
    Side& narrow = widens ? from : to;
    narrow.step = (widens ? source.count : result.count) / count * (narrow.isNibbles ? 2 : 1);
    narrow.first = int(trait.layoutMode) > 0 ? int(trait.layoutMode) % narrow.step : 0;
    if (trait.mrgMode == MaskMergeMode::MERGING) result = step.Read(dst);

    Conversion conversion{src.code, dst.code, dst.size, int(trait.roundMode),
                          Saturates(dst.code, trait.satMode)};
    bool isAnyOn = false;
    for (int k = 0; k < count; ++k) {
        const int lane = from.Lane(k), target = to.Lane(k), bit = lane * source.pitch;
        if (on.bytes[bit]) {
            isAnyOn = true;
            const uint64_t bits = conversion.Of(source, lane, from.Shift(k));
            if (!to.Shift(k)) result.Clear(target);
            result.Set(target, result.Bits(target) | bits << to.Shift(k));
            result.AddFlaw(target, source.FlawOf(lane));
            if (conversion.overflows && !source.FlawOf(lane)) {
                Complain(step.Here(), kBounds, true, "wrapped",
                         "for the largest value, use SatMode::SAT after SetCtrlSpr<60, 60>(0)",
                         "%s turns a number that is too large for 8 bits into infinity or NaN", "Cast");
            }
        }
        result.AddFlaw(target, on.flaws[bit]);
    }
    if (!isAnyOn && from.first && mask.width > src.size && !mask.isSpent) {
        Complain(step.Here(), kLanes, true, "mask-misuse", "make the mask for the source's type",
                 "Cast gives only zeros: it reads its mask at the source's width of %d bytes, and "
                 "the mask is made for %d", src.size, mask.width);
    }
    step.Write(dst, result);
}

}  // namespace tilewright::reg
