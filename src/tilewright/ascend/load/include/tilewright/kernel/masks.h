// The mask register, and the two ways to tell a vector instruction how far it reaches.
#pragma once

#include "sync.h"

namespace AscendC {

enum class MaskMode { NORMAL, COUNTER };
constexpr uint64_t MASK_PLACEHOLDER = 0;
constexpr uint64_t MASK_PLACEHOLDER_LIST[2] = {0, 0};

template <class T, MaskMode = MaskMode::NORMAL> void SetVectorMask(uint64_t high, uint64_t low) {
    tilewright::core->mask[0] = low, tilewright::core->mask[1] = high;
}
template <class T, MaskMode kMode = MaskMode::NORMAL> void SetVectorMask(int32_t lanes) {
    const auto ones = [](int32_t n) { return n >= 64 ? ~0ull : n > 0 ? (1ull << n) - 1 : 0; };
    if (kMode == MaskMode::COUNTER) SetVectorMask<T>(0, lanes);
    else SetVectorMask<T>(ones(lanes - 64), ones(lanes));
}
inline void SetMaskCount() { tilewright::core->maskCounts = true; }
inline void SetMaskNorm() { tilewright::core->maskCounts = false; }
inline void ResetMask() { SetVectorMask<half>(~0ull, ~0ull); }

struct AscendCUtils {
    template <class T> static void SetMask(int32_t lanes) { SetVectorMask<T>(lanes); }
    template <class T> static void SetMask(uint64_t high, uint64_t low) {
        SetVectorMask<T>(high, low);
    }
    static void ResetMask() { AscendC::ResetMask(); }
};

inline void InitSocState(TILEWRIGHT_SITE) {
    SetAtomicNone(site);
    SetMaskNorm();
    ResetMask();
}

struct UnaryRepeatParams {
    uint16_t dstBlkStride = 1, srcBlkStride = 1;
    uint8_t dstRepStride = 8, srcRepStride = 8;

    constexpr UnaryRepeatParams() {}
    constexpr UnaryRepeatParams(uint16_t dstBlk, uint16_t srcBlk, uint8_t dstRep, uint8_t srcRep)
        : dstBlkStride(dstBlk), srcBlkStride(srcBlk), dstRepStride(dstRep), srcRepStride(srcRep) {}
};

struct BinaryRepeatParams {
    uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1;
    uint8_t dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;

    constexpr BinaryRepeatParams() {}
    constexpr BinaryRepeatParams(uint8_t dstBlk, uint8_t src0Blk, uint8_t src1Blk, uint8_t dstRep,
                                 uint8_t src0Rep, uint8_t src1Rep)
        : dstBlkStride(dstBlk),
          src0BlkStride(src0Blk),
          src1BlkStride(src1Blk),
          dstRepStride(dstRep),
          src0RepStride(src0Rep),
          src1RepStride(src1Rep) {}
};

}  // namespace AscendC

namespace tilewright {

// A mask argument: a number of leading lanes, or two words with a bit for each lane.
struct Mask {
    enum Form { kLanes, kBits, kCounter } form;
    uint64_t low, high;

    Mask(uint64_t lanes) : form(kLanes), low(lanes), high(0) {}
    template <class Word> Mask(Word* bits) : form(kBits), low(bits[0]), high(bits[1]) {}

    // What the instruction sees: this mask, which goes into the register, or else the register.
    Mask InForce(bool isSetMask) const {
        using AscendC::SetVectorMask;
        if (isSetMask && form == kLanes && !core->maskCounts) {
            SetVectorMask<Half>(int32_t(low));
            return *this;
        }
        if (isSetMask) SetVectorMask<Half>(high, low);
        Mask held(core->mask);
        held.form = core->maskCounts ? kCounter : kBits;
        return held;
    }
};

// The repeat form's arguments. Each tensor has a block stride and a repeat stride.
struct Repeat {
    Mask mask;
    int64_t times, tensors, blocks[3], repeats[3];

    static Repeat Of(Mask mask, int64_t times, const AscendC::UnaryRepeatParams& p) {
        return {mask, times, 2, {p.dstBlkStride, p.srcBlkStride}, {p.dstRepStride, p.srcRepStride}};
    }
    static Repeat Of(Mask mask, int64_t times, const AscendC::BinaryRepeatParams& p,
                     int tensors = 3) {
        return {mask,
                times,
                tensors,
                {p.dstBlkStride, p.src0BlkStride, p.src1BlkStride},
                {p.dstRepStride, p.src0RepStride, p.src1RepStride}};
    }
};

inline void Put(Wire wire, const Repeat& r) {
    wire.Token("Repeat",
               {r.mask.form, int64_t(r.mask.low), int64_t(r.mask.high), r.times, r.tensors,
                r.blocks[0], r.blocks[1], r.blocks[2], r.repeats[0], r.repeats[1], r.repeats[2]});
}

// The count form's argument. It leaves the mask register in normal mode, and full.
inline int32_t Count(int32_t count) {
    AscendC::SetMaskNorm();
    AscendC::ResetMask();
    return count;
}

}  // namespace tilewright

// The parameters of a repeat form, and the one argument that they become.
#define TILEWRIGHT_REPEATS(Params) \
    ::tilewright::Mask mask, uint8_t repeat, const Params &params, TILEWRIGHT_SITE
#define TILEWRIGHT_REPEAT ::tilewright::Repeat::Of(mask.InForce(kSetMask), repeat, params)
