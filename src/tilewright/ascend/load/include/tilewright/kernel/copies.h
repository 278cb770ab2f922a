// DataCopy and DataCopyPad. Fields have the hardware's widths, so that values wrap as they do
// there.
#pragma once

#include "tensors.h"

namespace AscendC {

struct DataCopyParams {
    uint16_t blockCount = 1, blockLen = 0;
    union {
        uint16_t srcStride = 0, srcGap;
    };
    union {
        uint16_t dstStride = 0, dstGap;
    };

    constexpr DataCopyParams() {}
    constexpr DataCopyParams(uint16_t count, uint16_t length, uint16_t src, uint16_t dst)
        : blockCount(count), blockLen(length), srcStride(src), dstStride(dst) {}
};

struct DataCopyExtParams {
    uint16_t blockCount = 1;
    uint32_t blockLen = 0, srcStride = 0, dstStride = 0, rsv = 0;

    constexpr DataCopyExtParams() {}
    constexpr DataCopyExtParams(uint16_t count, uint32_t length, uint32_t src, uint32_t dst,
                                uint32_t rsv)
        : blockCount(count), blockLen(length), srcStride(src), dstStride(dst), rsv(rsv) {}
};

template <class T> struct DataCopyPadExtParams {
    bool isPad = false;
    uint8_t leftPadding = 0, rightPadding = 0;
    T paddingValue{};

    constexpr DataCopyPadExtParams() {}
    constexpr DataCopyPadExtParams(bool pads, uint8_t left, uint8_t right, T value)
        : isPad(pads), leftPadding(left), rightPadding(right), paddingValue(value) {}
};

// Its value is the raw bits of an element.
struct DataCopyPadParams {
    bool isPad = false;
    uint8_t leftPadding = 0, rightPadding = 0;
    uint64_t paddingValue = 0;

    constexpr DataCopyPadParams() {}
    constexpr DataCopyPadParams(bool pads, uint8_t left, uint8_t right, uint64_t value)
        : isPad(pads), leftPadding(left), rightPadding(right), paddingValue(value) {}
};

inline void Put(tilewright::Wire wire, const DataCopyParams& p) {
    wire.Token("DataCopyParams", {p.blockCount, p.blockLen, p.srcStride, p.dstStride});
}
inline void Put(tilewright::Wire wire, const DataCopyExtParams& p) {
    wire.Token("DataCopyExtParams", {p.blockCount, p.blockLen, p.srcStride, p.dstStride});
}
template <class T> void Put(tilewright::Wire wire, const DataCopyPadExtParams<T>& p) {
    const tilewright::Core& core = *tilewright::core;
    wire.Token("Padding", {p.isPad || core.hasPadValue, p.leftPadding, p.rightPadding,
                           tilewright::DTypeCode<T>(),
                           p.isPad ? tilewright::ToBits(p.paddingValue) : core.padBits});
}

#define TILEWRIGHT_DATA_COPY(Dst, Src)                                                     \
    template <class T>                                                                     \
    void DataCopy(const Dst<T>& dst, const Src<T>& src, uint32_t count, TILEWRIGHT_SITE) { \
        Send("DataCopy", site, dst, src, count);                                           \
    }                                                                                      \
    template <class T>                                                                     \
    void DataCopy(const Dst<T>& dst, const Src<T>& src, const DataCopyParams& params,      \
                  TILEWRIGHT_SITE) {                                                       \
        Send("DataCopy", site, dst, src, params);                                          \
    }
TILEWRIGHT_DATA_COPY(LocalTensor, GlobalTensor)
TILEWRIGHT_DATA_COPY(GlobalTensor, LocalTensor)
TILEWRIGHT_DATA_COPY(LocalTensor, LocalTensor)

template <class T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                 const DataCopyExtParams& params, const DataCopyPadExtParams<T>& padding,
                 TILEWRIGHT_SITE) {
    Send("DataCopyPad", site, dst, src, params, padding);
}

template <class T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                 const DataCopyExtParams& params, TILEWRIGHT_SITE) {
    Send("DataCopyPad", site, dst, src, params);
}

template <class T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& p,
                 const DataCopyPadParams& pad, TILEWRIGHT_SITE) {
    const T value = tilewright::FromBits<T>(pad.paddingValue);
    DataCopyPad(dst, src, {p.blockCount, p.blockLen, p.srcStride, p.dstStride, 0},
                DataCopyPadExtParams<T>(pad.isPad, pad.leftPadding, pad.rightPadding, value), site);
}

template <class T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& p,
                 TILEWRIGHT_SITE) {
    DataCopyPad(dst, src, {p.blockCount, p.blockLen, p.srcStride, p.dstStride, 0}, site);
}

template <class T, TPosition = TPosition::MAX> void SetPadValue(T value) {
    tilewright::core->hasPadValue = true;
    tilewright::core->padBits = tilewright::ToBits(value);
}

}  // namespace AscendC
