// Instructions that rearrange elements within UB.
#pragma once

#include "vector.h"

namespace AscendC {

struct BrcbRepeatParams {
    tilewright::Field<uint16_t> dstBlkStride, dstRepStride;

    constexpr BrcbRepeatParams() : BrcbRepeatParams(1, 8) {}
    constexpr BrcbRepeatParams(tilewright::for_uint16_t dstBlk, tilewright::for_uint16_t dstRep,
                               TILEWRIGHT_SITE)
        : dstBlkStride(dstBlk, site), dstRepStride(dstRep, site) {}
};

template <class T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, int64_t repeat,
          const BrcbRepeatParams& params, TILEWRIGHT_SITE) {
    const uint8_t times = tilewright::Narrowed<uint8_t>(repeat, "repeatTime", site);
    Send("Brcb", site, dst, src, times, params.dstBlkStride.Use("dstBlkStride"),
         params.dstRepStride.Use("dstRepStride", times > 1));
}

template <class T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
            const LocalTensor<uint32_t>& offsets, uint32_t base, uint32_t count, TILEWRIGHT_SITE) {
    Send("Gather", site, dst, src, offsets, base, tilewright::Count(count));
}

struct GatherRepeatParams {
    tilewright::Field<uint8_t> dstBlkStride, dstRepStride;

    constexpr GatherRepeatParams() : GatherRepeatParams(1, 8) {}
    constexpr GatherRepeatParams(tilewright::for_uint8_t dstBlk, tilewright::for_uint8_t dstRep,
                                 TILEWRIGHT_SITE)
        : dstBlkStride(dstBlk, site), dstRepStride(dstRep, site) {}
};

template <class T>
void Gatherb(const LocalTensor<T>& dst, const LocalTensor<T>& src,
             const LocalTensor<uint32_t>& offsets, int64_t repeat, const GatherRepeatParams& params,
             TILEWRIGHT_SITE) {
    const uint8_t times = tilewright::Narrowed<uint8_t>(repeat, "repeatTime", site);
    Send("Gatherb", site, dst, src, offsets, times, params.dstBlkStride.Use("dstBlkStride"),
         params.dstRepStride.Use("dstRepStride", times > 1));
}

template <class Named = void, class T>
void CreateVecIndex(const LocalTensor<T>& dst, TILEWRIGHT_SCALAR first, uint32_t count,
                    TILEWRIGHT_SITE) {
    Send("CreateVecIndex", site, dst, first.Use("CreateVecIndex", site), tilewright::Count(count));
}

// In these two repeat forms, offsets and indices run on through whole repeats.

template <class T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
            const LocalTensor<uint32_t>& offsets, uint32_t base, uint64_t lanes, int64_t repeat,
            int64_t dstRepStride, TILEWRIGHT_SITE) {
    repeat = tilewright::Narrowed<uint8_t>(repeat, "repeatTime", site);
    dstRepStride = tilewright::Narrowed<uint16_t>(dstRepStride, "dstRepStride", site, repeat > 1);
    for (uint32_t done = 0; done < repeat; ++done) {
        Gather(dst[done * dstRepStride * ONE_BLK_SIZE / sizeof(T)], src,
               offsets[done * ONE_REPEAT_BYTE_SIZE / sizeof(T)], base, lanes, site);
    }
}

template <class Named = void, class T>
void CreateVecIndex(const LocalTensor<T>& dst, TILEWRIGHT_SCALAR start, uint64_t lanes,
                    int64_t repeat, int64_t dstBlkStride, int64_t dstRepStride, TILEWRIGHT_SITE) {
    const T first = start.Use("CreateVecIndex", site);
    repeat = tilewright::Narrowed<uint8_t>(repeat, "repeatTime", site);
    dstRepStride = tilewright::Narrowed<uint8_t>(dstRepStride, "dstRepStride", site, repeat > 1);
    if (dstBlkStride != 1) tilewright::Missing("CreateVecIndex with a block stride");
    for (int32_t done = 0; done < repeat; ++done) {
        CreateVecIndex<T>(dst[done * dstRepStride * ONE_BLK_SIZE / sizeof(T)],
                          first + done * int32_t(ONE_REPEAT_BYTE_SIZE / sizeof(T)), lanes, site);
    }
}

struct GatherMaskParams {
    tilewright::Field<uint8_t> src0BlockStride;
    tilewright::Field<uint16_t> repeatTimes, src0RepeatStride;
    tilewright::Field<uint8_t> src1RepeatStride;

    constexpr GatherMaskParams() : GatherMaskParams(1, 0, 8, 8) {}
    constexpr GatherMaskParams(tilewright::for_uint8_t src0Block, tilewright::for_uint16_t times,
                               tilewright::for_uint16_t src0Repeat,
                               tilewright::for_uint8_t src1Repeat, TILEWRIGHT_SITE)
        : src0BlockStride(src0Block, site),
          repeatTimes(times, site),
          src0RepeatStride(src0Repeat, site),
          src1RepeatStride(src1Repeat, site) {}
};

#define TILEWRIGHT_GATHER_MASK(Pattern, pattern)                                                 \
    void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, Pattern, bool counts,  \
                    uint32_t mask, const GatherMaskParams& p, uint64_t& kept, TILEWRIGHT_SITE) { \
        const uint32_t lanes =                                                                   \
            tilewright::Count(counts ? mask : ONE_REPEAT_BYTE_SIZE / sizeof(T));                 \
        const uint16_t times = p.repeatTimes.Use("repeatTimes");                                 \
        Send("GatherMask", site, dst, src, pattern, lanes, times,                                \
             p.src0BlockStride.Use("src0BlockStride"),                                           \
             p.src0RepeatStride.Use("src0RepeatStride", times > 1),                              \
             p.src1RepeatStride.Use("src1RepeatStride", times > 1));                             \
        kept = tilewright::ReceiveWord();                                                        \
    }
template <class T, class U>
TILEWRIGHT_GATHER_MASK(const LocalTensor<U>& bits, bits)
template <class T>
TILEWRIGHT_GATHER_MASK(int64_t number, tilewright::Narrowed<uint8_t>(number, "src1Pattern", site))

// Of one matrix of 16 by 16 two-byte elements.
template <class T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, TILEWRIGHT_SITE) {
    Send("Transpose", site, dst, src);
}

constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16;

struct TransDataTo5HDParams {
    bool dstHighHalf, srcHighHalf;
    tilewright::Field<uint8_t> repeatTimes;
    tilewright::Field<uint16_t> dstRepStride, srcRepStride;

    constexpr TransDataTo5HDParams() : TransDataTo5HDParams(false, false, 1, 0, 0) {}
    constexpr TransDataTo5HDParams(bool dstHigh, bool srcHigh, tilewright::for_uint8_t times,
                                   tilewright::for_uint16_t dstRep, tilewright::for_uint16_t srcRep,
                                   TILEWRIGHT_SITE)
        : dstHighHalf(dstHigh),
          srcHighHalf(srcHigh),
          repeatTimes(times, site),
          dstRepStride(dstRep, site),
          srcRepStride(srcRep, site) {}
};

// Each list names 16 blocks, as tensors or by their addresses.
template <class T>
void TransDataTo5HD(const LocalTensor<T>* dst, const LocalTensor<T>* src,
                    const TransDataTo5HDParams& p, TILEWRIGHT_SITE) {
    const uint8_t times = p.repeatTimes.Use("repeatTimes");
    const uint16_t dstStride = p.dstRepStride.Use("dstRepStride");
    const uint16_t srcStride = p.srcRepStride.Use("srcRepStride");
    const tilewright::Wire wire;
    wire.Begin("TransDataTo5HD", site);
    Put(wire, p.dstHighHalf), Put(wire, p.srcHighHalf), Put(wire, times);
    Put(wire, dstStride), Put(wire, srcStride);
    for (int n = 0; n < NCHW_CONV_ADDR_LIST_SIZE; ++n) Put(wire, dst[n]), Put(wire, src[n]);
    wire.End();
}
template <class T>
void TransDataTo5HD(const uint64_t* dst, const uint64_t* src, const TransDataTo5HDParams& params,
                    TILEWRIGHT_SITE) {
    LocalTensor<T> to[NCHW_CONV_ADDR_LIST_SIZE], from[NCHW_CONV_ADDR_LIST_SIZE];
    for (int n = 0; n < NCHW_CONV_ADDR_LIST_SIZE; ++n) {
        to[n].place = {tilewright::Place::kByAddress, int64_t(dst[n])};
        from[n].place = {tilewright::Place::kByAddress, int64_t(src[n])};
    }
    TransDataTo5HD(to, from, params, site);
}

}  // namespace AscendC
