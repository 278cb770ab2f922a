// Instructions that make and combine masks. Lane j of an s-byte type is on when bit j * s is.
#pragma once

#include "shuffles.h"

namespace tilewright::reg {
namespace {

void WriteLeading(Step& step, Predicate& mask, int count, int width, int every = 1) {
    ++effort.paired;
    Lanes bits(1);
    const bool isFull = every == 1 && count * width >= kRegisterBytes;
    if (isFull) FillRegister(bits.bytes, Repeated(1, width));
    for (int lane = 0; !isFull && lane < count && lane * width < kRegisterBytes; lane += every) {
        bits.bytes[lane * width] = 1;
    }
    step.Write(mask, bits);
    mask.fullFor = isFull ? width : 0;
}

}  // namespace

// Kernels make masks outside vector functions too, and the compiler moves that inside.
void MakeMask(Predicate& mask, MaskPattern pattern, int width, Site site) {
    ++depth;
    Step step("CreateMask", site);
    --depth;
    const int all = kRegisterBytes / width;
    const int counts[] = {all, 1, 2, 3, 4, 8, 16, 32, 64, 128, all, all, all / 2, all / 4, 0};
    const int every = pattern == MaskPattern::M3 ? 3 : pattern == MaskPattern::M4 ? 4 : 1;
    WriteLeading(step, mask, counts[int(pattern)], width, every);
}

void MakeTailMask(Predicate& mask, uint32_t& remaining, int width, Site site) {
    Step step("UpdateMask", site);
    const uint32_t all = kRegisterBytes / width, count = remaining < all ? remaining : all;
    WriteLeading(step, mask, count, width);
    mask.width = width, mask.isSpent = !count, mask.madeAt = site;
    remaining -= count;
}

// Each bit fills a lane: the `run`th so many of `src`, or else those that SetVectorMask has set.
void MaskFromBits(Predicate& mask, Operand src, int run, int width, Site site) {
    Step step("MaskGenWithRegTensor", site);
    ++effort.paired;
    Lanes source = src.registers ? step.Read(src) : Lanes(1), bits(1);
    if (!src.registers) memcpy(source.bytes, core->mask, sizeof core->mask);
    const int count = kRegisterBytes / width;
    for (int n = 0; n < kRegisterBytes; ++n) {
        const int bit = (run * count + n / width) % (8 * kRegisterBytes);
        bits.bytes[n] = source.bytes[bit / 8] >> bit % 8 & 1, bits.flaws[n] = source.flaws[bit / 8];
    }
    step.Write(mask, bits);
}

void CombineMasks(Op op, Predicate& dst, const Predicate& a, const Predicate& b,
                  const Predicate* mask, Site site) {
    Step step("a call on masks", site);
    ++effort.paired;
    Lanes combined(1), bits(1);
    ComputeBits(op, combined, step.Read(a), step.Read(b));
    if (mask) ComputeBits(Op::And, bits, combined, step.Read(*mask));
    step.Write(dst, mask ? bits : combined);
}

void SelectMasks(Predicate& dst, const Predicate& a, const Predicate& b, const Predicate& mask,
                 Site site) {
    Step step("Select", site);
    ++effort.paired;
    const Lanes x = step.Read(a), y = step.Read(b), on = step.Read(mask);
    Lanes bits(1);
    for (int n = 0; n < kRegisterBytes; ++n) {
        bits.TakeLane(n, on.bytes[n] ? x : y, n), bits.AddFlaw(n, on.flaws[n]);
    }
    step.Write(dst, bits);
}

void RepackMask(bool packs, Predicate& dst, const Predicate& src, bool isHigh, Site site) {
    Step step(packs ? "Pack" : "UnPack", site);
    ++effort.alone;
    const Lanes source = step.Read(src);
    Lanes bits(1);
    const int half = kRegisterBytes / 2;
    for (int k = 0; k < half; ++k) {
        if (packs) bits.TakeLane(isHigh * half + k, source, 2 * k);
        else bits.TakeLane(2 * k, source, isHigh * half + k);
    }
    step.Write(dst, bits);
}

void ZipMasks(bool unzips, int width, Predicate& first, Predicate& second, const Predicate& a,
              const Predicate& b, Site site) {
    Step step(unzips ? "DeInterleave" : "Interleave", site);
    ++effort.alone;
    Lanes results[] = {Lanes(width), Lanes(width)};
    ZipLanes(unzips, results, step.Read(a), step.Read(b));
    step.Write(first, results[0]), step.Write(second, results[1]);
}

}  // namespace tilewright::reg
