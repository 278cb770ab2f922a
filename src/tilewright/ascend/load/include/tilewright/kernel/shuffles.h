// Instructions that rearrange elements within UB.
#pragma once

#include "masks.h"

namespace AscendC {

struct BrcbRepeatParams {
    uint16_t dstBlkStride = 1, dstRepStride = 8;

    BrcbRepeatParams() {}
    BrcbRepeatParams(uint16_t dstBlk, uint16_t dstRep)
        : dstBlkStride(dstBlk), dstRepStride(dstRep) {}
};

template <class T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t repeat,
          const BrcbRepeatParams& params, TILEWRIGHT_SITE) {
    Send("Brcb", site, dst, src, repeat, params.dstBlkStride, params.dstRepStride);
}

template <class T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
            const LocalTensor<uint32_t>& offsets, uint32_t base, uint32_t count, TILEWRIGHT_SITE) {
    Send("Gather", site, dst, src, offsets, base, tilewright::Count(count));
}

template <class T>
void CreateVecIndex(const LocalTensor<T>& dst, tilewright::Given<T> first, uint32_t count,
                    TILEWRIGHT_SITE) {
    Send("CreateVecIndex", site, dst, first, tilewright::Count(count));
}

// In these two repeat forms, offsets and indices run on through whole repeats.

template <class T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
            const LocalTensor<uint32_t>& offsets, uint32_t base, uint64_t lanes, uint8_t repeat,
            uint16_t dstRepStride, TILEWRIGHT_SITE) {
    for (uint32_t done = 0; done < repeat; ++done) {
        Gather(dst[done * dstRepStride * ONE_BLK_SIZE / sizeof(T)], src,
               offsets[done * ONE_REPEAT_BYTE_SIZE / sizeof(T)], base, lanes, site);
    }
}

template <class T>
void CreateVecIndex(const LocalTensor<T>& dst, tilewright::Given<T> first, uint64_t lanes,
                    uint8_t repeat, uint16_t dstBlkStride, uint8_t dstRepStride, TILEWRIGHT_SITE) {
    if (dstBlkStride != 1) tilewright::Missing("CreateVecIndex with a block stride");
    for (int32_t done = 0; done < repeat; ++done) {
        CreateVecIndex(dst[done * dstRepStride * ONE_BLK_SIZE / sizeof(T)],
                       first + done * int32_t(ONE_REPEAT_BYTE_SIZE / sizeof(T)), lanes, site);
    }
}

struct GatherMaskParams {
    uint8_t src0BlockStride = 1;
    uint16_t repeatTimes = 0, src0RepeatStride = 8;
    uint8_t src1RepeatStride = 8;

    GatherMaskParams() {}
    GatherMaskParams(uint8_t src0Block, uint16_t times, uint16_t src0Repeat, uint8_t src1Repeat)
        : src0BlockStride(src0Block),
          repeatTimes(times),
          src0RepeatStride(src0Repeat),
          src1RepeatStride(src1Repeat) {}
};

#define TILEWRIGHT_GATHER_MASK(Pattern, pattern)                                                 \
    void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, Pattern, bool counts,  \
                    uint32_t mask, const GatherMaskParams& p, uint64_t& kept, TILEWRIGHT_SITE) { \
        const uint32_t lanes =                                                                   \
            tilewright::Count(counts ? mask : ONE_REPEAT_BYTE_SIZE / sizeof(T));                 \
        Send("GatherMask", site, dst, src, pattern, lanes, p.repeatTimes, p.src0BlockStride,     \
             p.src0RepeatStride, p.src1RepeatStride);                                            \
        kept = tilewright::ReceiveWord();                                                        \
    }
template <class T, class U>
TILEWRIGHT_GATHER_MASK(const LocalTensor<U>& bits, LocalTensor<uint8_t>(bits.place))
template <class T>
TILEWRIGHT_GATHER_MASK(uint8_t number, number)

// Of one matrix of 16 by 16 two-byte elements.
template <class T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, TILEWRIGHT_SITE) {
    Send("Transpose", site, dst, src);
}

constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16;

struct TransDataTo5HDParams {
    bool dstHighHalf = false, srcHighHalf = false;
    uint8_t repeatTimes = 1;
    uint16_t dstRepStride = 0, srcRepStride = 0;
};

// Each list names 16 blocks, as tensors or by their addresses.
template <class T>
void TransDataTo5HD(const LocalTensor<T>* dst, const LocalTensor<T>* src,
                    const TransDataTo5HDParams& p, TILEWRIGHT_SITE) {
    const tilewright::Wire wire;
    wire.Begin("TransDataTo5HD", site);
    Put(wire, p.dstHighHalf), Put(wire, p.srcHighHalf), Put(wire, p.repeatTimes);
    Put(wire, p.dstRepStride), Put(wire, p.srcRepStride);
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
