// Instructions that work across lanes.
#pragma once

#include "arithmetic.h"

namespace tilewright::reg {
namespace {

enum Folding { kSum, kMax, kMin };  // as ReduceType

// Reduces `count` lanes from `first` into lane `target`. Gives the lane of the first extreme.
int FoldReals(int type, Lanes& result, int target, Reals& values, const bool* isOn, int first,
              int count) {
    float* x = values.at + first;
    const float neutral = type == kSum ? 0 : type == kMax ? -__builtin_inff() : __builtin_inff();
    for (int n = 0; n < count; ++n) x[n] = isOn[first + n] ? x[n] : neutral;
    int best = 0;
    if (type == kSum) {  // a tree of neighbours, rounded at each level
        for (int width = count / 2; width; width /= 2) {
            for (int n = 0; n < width; ++n) {
                x[n] = x[2 * n] + x[2 * n + 1];
                if (result.code == kHalf) x[n] = ShortFloat<10>(x[n]);
            }
        }
    } else {
        for (int n = 1; n < count && x[best] == x[best]; ++n) {
            const float extreme = type == kMax ? Greater(x[best], x[n]) : Lesser(x[best], x[n]);
            if (ToBits(extreme) != ToBits(x[best])) best = n;
        }
    }
    SetReal(result, target, x[best]);
    return best;
}

int FoldIntegers(int type, Lanes& result, int target, const Lanes& values, const bool* isOn,
                 int first, int count) {
    const __int128 far = __int128(type == kMax ? -1 : 1) << 100;
    __int128 total = type == kSum ? 0 : far;
    int best = 0;
    for (int n = 0; n < count; ++n) {
        if (!isOn[first + n]) continue;
        const __int128 x = Whole(values, first + n);
        if (type == kSum) total += x;
        else if (type == kMax ? x > total : x < total) total = x, best = n;
    }
    result.Set(target, type == kSum ? total : Clamped(total, result.code, result.size));
    return best;
}

// A reduction is where unused lanes do harm, so it takes the blame for them.
void BlameFold(Step& step, const Lanes& source, const bool* isOn) {
    int firstJunk = -1;
    bool hasWritten = false, hasWiped = false;
    for (int lane = 0; lane < source.count; ++lane) {
        if (!isOn[lane]) continue;
        const uint8_t flaw = source.FlawOf(lane);
        hasWritten |= !(flaw & kUnwritten), hasWiped |= flaw & kWiped;
        if (flaw & kUnwritten && firstJunk < 0) firstJunk = lane;
    }
    Line *junk = step.history.junkFrom, *fault = step.history.faultFrom;
    if (firstJunk >= 0 && hasWritten && junk && !junk->junkFrom) {
        Line& here = step.Here();
        here.junkAt = firstJunk * source.size, here.junkFrom = junk == &here ? nullptr : junk;
        step.history.junkFrom = &here;
    }
    if (hasWiped && fault && !fault->rival) {
        Complain(*fault, kLanes, true, "mask-misuse", "pass MaskMergeMode::MERGING, which keeps them",
                 "%s under a tail mask clears the other lanes of its running total, and %s at line "
                 "%d takes those in", fault->name, step.name, step.site.line);
    }
}

void ZipLanes(bool unzips, Lanes (&results)[2], const Lanes& a, const Lanes& b) {
    const Lanes* const sources[] = {&a, &b};
    const int count = results[0].count;
    for (int k = 0; k < 2 * count; ++k) {
        if (unzips) results[k % 2].TakeLane(k / 2, *sources[k / count], k % count);
        else results[k / count].TakeLane(k % count, *sources[k % 2], k / 2);
    }
}

int64_t squeezed;  // the bytes that the last counting Squeeze has kept

}  // namespace

void Spread(Operand dst, Operand src, bool fromTop, Number scalar, const Predicate* mask,
            bool merges, Site site) {
    Step step("Duplicate", site);
    effort.paired += dst.count;
    Lanes result = Filled(dst, scalar);
    if (src.registers) {
        const Lanes source = step.Read(src);
        for (int n = 0; n < result.count; ++n) result.TakeLane(n, source, fromTop ? source.count - 1 : 0);
    }
    step.WriteMasked(dst, result, mask, merges);
}

void Count(Operand dst, Number start, bool descends, Site site) {
    Step step("Arange", site);
    effort.paired += dst.count;
    Lanes result = Filled(dst, start);
    const double first = IsReal(dst.code) ? Reals(result).at[0] : 0;
    for (int lane = 0; lane < result.count; ++lane) {
        const int distance = descends ? result.count - 1 - lane : lane;
        if (IsReal(dst.code)) SetReal(result, lane, first + distance);
        else result.Set(lane, result.Bits(lane) + distance);
    }
    step.Write(dst, result);
}

void Fold(const char* name, int type, int groupBytes, Operand dst, Operand src,
          const Predicate& mask, Site site) {
    Step step(name, site);
    effort.alone += src.count;
    if (src.code == kBrain || src.size == 1) step.RefuseType("lanes of this type");
    const Lanes source = step.Read(src), on = step.Read(mask);
    Lanes result(dst);
    bool isOn[kRegisterBytes];
    for (int lane = 0; lane < source.count; ++lane) isOn[lane] = on.bytes[lane * source.pitch];
    const int group = groupBytes < 0 ? 2 : groupBytes ? groupBytes / source.pitch : source.count;
    const bool hasFlaws = AnyOf(source.flaws, source.Total()) | AnyOf(on.flaws, kRegisterBytes);
    Reals reals(IsReal(src.code) ? source : Lanes(4));
    for (int first = 0, target = 0; first < source.count; first += group, ++target) {
        const int best = IsReal(src.code) ? FoldReals(type, result, target, reals, isOn, first, group)
                                          : FoldIntegers(type, result, target, source, isOn, first, group);
        for (int lane = first; hasFlaws && lane < first + group; ++lane) {
            const uint8_t flaw = (isOn[lane] ? source.FlawOf(lane) : 0) | on.flaws[lane * source.pitch];
            result.AddFlaw(target, flaw & ~kWiped);
        }
        if (!groupBytes && type != kSum) result.Set(1, best), result.AddFlaw(1, result.FlawOf(0));
    }
    if (hasFlaws) BlameFold(step, source, isOn);
    step.Write(dst, result);
}

// Pack if the destination's lanes are the narrower, else UnPack.
void Repack(Operand dst, Operand src, bool isHigh, Site site) {
    const bool packs = dst.size < src.size;
    Step step(packs ? "Pack" : "UnPack", site);
    ++effort.alone;
    const Lanes source = step.Read(src);
    Lanes result(dst);
    const int count = packs ? source.count : result.count;
    const int first = isHigh ? (packs ? result.count : source.count) - count : 0;
    for (int k = 0; k < count; ++k) {
        if (packs) result.Take((first + k) * dst.size, source, k * src.size, dst.size);
        else result.Set(k, source.Integer(first + k)), result.AddFlaw(k, source.FlawOf(first + k));
    }
    step.Write(dst, result);
}

void Zip(bool unzips, Operand first, Operand second, Operand a, Operand b, Site site) {
    Step step(unzips ? "DeInterleave" : "Interleave", site);
    effort.alone += a.count;
    Lanes results[] = {Lanes(first), Lanes(first)};
    ZipLanes(unzips, results, step.Read(a), step.Read(b));
    step.Write(first, results[0]), step.Write(second, results[1]);
}

void Permute(Operand dst, Operand src, Operand indices, Site site) {
    Step step("Gather", site);
    effort.alone += 4;
    const Lanes source = step.Read(src), where = step.Read(indices);
    Lanes result(dst);
    for (int lane = 0; lane < result.count && lane < where.count; ++lane) {
        result.TakeLane(lane, source, where.Bits(lane) % source.count);
        result.AddFlaw(lane, where.FlawOf(lane));
    }
    step.Write(dst, result);
}

void Squeeze(Operand dst, Operand src, const Predicate& mask, bool isCounted, Site site) {
    Step step("Squeeze", site);
    effort.alone += 5;
    const Lanes source = step.Read(src), on = step.Read(mask);
    Lanes result(dst);
    int kept = 0;
    uint8_t doubt = 0;  // after a bit that cannot be trusted, no place can
    for (int lane = 0; lane < source.count; ++lane) {
        doubt |= on.flaws[lane * source.pitch];
        if (on.bytes[lane * source.pitch]) result.TakeLane(kept, source, lane), result.AddFlaw(kept++, doubt);
    }
    if (isCounted) squeezed = kept * source.size;
    step.Write(dst, result);
}

void CountLanes(Operand dst, const Predicate& mask, Site site) {
    Step step("Unsqueeze", site);
    effort.alone += 4;
    const Lanes on = step.Read(mask);
    Lanes result(dst);
    for (int lane = 1; lane < result.count; ++lane) {
        const int bit = (lane - 1) * result.pitch;
        result.Set(lane, result.Bits(lane - 1) + on.bytes[bit]);
        result.AddFlaw(lane, result.FlawOf(lane - 1) | on.flaws[bit]);
    }
    step.Write(dst, result);
}

void Histogram(Operand dst, Operand src, bool isHigh, bool accumulates, const Predicate& mask,
               Site site) {
    Step step("Histograms", site);
    effort.alone += 4;  // assumed
    const Lanes source = step.Read(src), on = step.Read(mask);
    Lanes result = step.Read(dst);
    int counts[256] = {};
    uint8_t flaw = 0;
    for (int lane = 0; lane < source.count; ++lane) {
        if (on.bytes[lane]) ++counts[source.bytes[lane]], flaw |= source.flaws[lane];
    }
    for (int bin = 1; accumulates && bin < 256; ++bin) counts[bin] += counts[bin - 1];
    for (int lane = 0; lane < result.count; ++lane) {
        result.Set(lane, result.Bits(lane) + counts[isHigh * result.count + lane]);
        result.AddFlaw(lane, flaw);
    }
    step.Write(dst, result);
}

}  // namespace tilewright::reg
