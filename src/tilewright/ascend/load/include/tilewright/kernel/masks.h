// The mask register, and the two ways to tell a vector instruction how far it reaches.
//
// The *count form* takes a number of elements. The *repeat form* takes a mask, a number of repeats
// and strides. The register is kept here, so each call sends the mask that is in force.
#pragma once

#include "sync.h"

namespace AscendC {

enum class MaskMode { NORMAL, COUNTER };
constexpr uint64_t MASK_PLACEHOLDER = 0;
constexpr uint64_t MASK_PLACEHOLDER_LIST[2] = {0, 0};

template <class T, MaskMode = MaskMode::NORMAL> void SetVectorMask(uint64_t high, uint64_t low) {
    tilewright::core->mask[0] = low;
    tilewright::core->mask[1] = high;
}
template <class T, MaskMode kMode = MaskMode::NORMAL> void SetVectorMask(int32_t lanes) {
    const auto ones = [](int32_t n) {  // a word with its lowest n bits set
        if (n <= 0) return 0ull;
        return n >= 64 ? ~0ull : (1ull << n) - 1;
    };
    if (kMode == MaskMode::COUNTER) SetVectorMask<T>(0, lanes);
    else SetVectorMask<T>(ones(lanes - 64), ones(lanes));
}
inline void SetMaskCount(TILEWRIGHT_SITE) {
    tilewright::core->maskCounts = true;
    tilewright::core->maskCountsSince = site;
}
inline void SetMaskNorm() { tilewright::core->maskCounts = false; }
inline void ResetMask() { SetVectorMask<half>(~0ull, ~0ull); }

struct AscendCUtils {
    static void SetOverflow(uint64_t givesInfinity, TILEWRIGHT_SITE);  // in registers.h

    template <class T> static void SetMask(int32_t lanes) { SetVectorMask<T>(lanes); }
    template <class T> static void SetMask(uint64_t high, uint64_t low) {
        SetVectorMask<T>(high, low);
    }
    static constexpr int32_t GetC0Size() { return ONE_BLK_SIZE; }
    static constexpr int32_t GetC0Count(int32_t typeSize) { return ONE_BLK_SIZE / typeSize; }
    static void ResetMask() { AscendC::ResetMask(); }
};

inline void InitSocState(TILEWRIGHT_SITE) {
    SetAtomicNone(site);
    SetMaskNorm();
    ResetMask();
}

struct UnaryRepeatParams {
    tilewright::Field<uint16_t> dstBlkStride, srcBlkStride;
    tilewright::Field<uint8_t> dstRepStride, srcRepStride;

    constexpr UnaryRepeatParams() : UnaryRepeatParams(1, 1, 8, 8) {}
    constexpr UnaryRepeatParams(tilewright::for_uint16_t dstBlk, tilewright::for_uint16_t srcBlk,
                                tilewright::for_uint8_t dstRep, tilewright::for_uint8_t srcRep,
                                TILEWRIGHT_SITE)
        : dstBlkStride(dstBlk, site),
          srcBlkStride(srcBlk, site),
          dstRepStride(dstRep, site),
          srcRepStride(srcRep, site) {}
};

struct BinaryRepeatParams {
    tilewright::Field<uint8_t> dstBlkStride, src0BlkStride, src1BlkStride;
    tilewright::Field<uint8_t> dstRepStride, src0RepStride, src1RepStride;

    constexpr BinaryRepeatParams() : BinaryRepeatParams(1, 1, 1, 8, 8, 8) {}
    constexpr BinaryRepeatParams(tilewright::for_uint8_t dstBlk, tilewright::for_uint8_t src0Blk,
                                 tilewright::for_uint8_t src1Blk, tilewright::for_uint8_t dstRep,
                                 tilewright::for_uint8_t src0Rep, tilewright::for_uint8_t src1Rep,
                                 TILEWRIGHT_SITE)
        : dstBlkStride(dstBlk, site),
          src0BlkStride(src0Blk, site),
          src1BlkStride(src1Blk, site),
          dstRepStride(dstRep, site),
          src0RepStride(src0Rep, site),
          src1RepStride(src1Rep, site) {}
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

    // In counter mode the mask says how many repeats there are, and repeatTime is not read.
    static Repeat Begin(Mask mask, int64_t times, int tensors, Site site) {
        const bool isRead = mask.form != Mask::kCounter;
        return {mask, Narrowed<uint8_t>(times, "repeatTime", site, isRead), tensors};
    }
    bool TakesSteps() const { return times > 1 || mask.form == Mask::kCounter; }

    static Repeat Of(Mask mask, int64_t times, const AscendC::UnaryRepeatParams& p, Site site) {
        Repeat r = Begin(mask, times, 2, site);
        r.blocks[0] = p.dstBlkStride.Use("dstBlkStride");
        r.blocks[1] = p.srcBlkStride.Use("srcBlkStride");
        r.repeats[0] = p.dstRepStride.Use("dstRepStride", r.TakesSteps());
        r.repeats[1] = p.srcRepStride.Use("srcRepStride", r.TakesSteps());
        return r;
    }
    static Repeat Of(Mask mask, int64_t times, const AscendC::BinaryRepeatParams& p, Site site,
                     int tensors = 3) {
        Repeat r = Begin(mask, times, tensors, site);
        r.blocks[0] = p.dstBlkStride.Use("dstBlkStride");
        r.blocks[1] = p.src0BlkStride.Use("src0BlkStride");
        r.blocks[2] = p.src1BlkStride.Use("src1BlkStride", tensors == 3);
        r.repeats[0] = p.dstRepStride.Use("dstRepStride", r.TakesSteps());
        r.repeats[1] = p.src0RepStride.Use("src0RepStride", r.TakesSteps());
        r.repeats[2] = p.src1RepStride.Use("src1RepStride", tensors == 3 && r.TakesSteps());
        return r;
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
    ::tilewright::Mask mask, int64_t repeat, const Params &params, TILEWRIGHT_SITE
#define TILEWRIGHT_REPEAT ::tilewright::Repeat::Of(mask.InForce(kSetMask), repeat, params, site)
