// DataCopy and DataCopyPad.
#pragma once

#include "tensors.h"

namespace AscendC {

struct DataCopyParams {
    tilewright::Field<uint16_t> blockCount, blockLen;
    union {
        tilewright::Field<uint16_t> srcStride, srcGap;
    };
    union {
        tilewright::Field<uint16_t> dstStride, dstGap;
    };

    constexpr DataCopyParams() : DataCopyParams(1, 0, 0, 0) {}
    constexpr DataCopyParams(tilewright::for_uint16_t count, tilewright::for_uint16_t length,
                             tilewright::for_uint16_t src, tilewright::for_uint16_t dst,
                             TILEWRIGHT_SITE)
        : blockCount(count, site), blockLen(length, site), srcStride(src, site), dstStride(dst, site) {}
};

struct DataCopyExtParams {
    tilewright::Field<uint16_t> blockCount;
    tilewright::Field<uint32_t> blockLen, srcStride, dstStride;
    uint32_t rsv;

    constexpr DataCopyExtParams() : DataCopyExtParams(1, 0, 0, 0, 0) {}
    constexpr DataCopyExtParams(tilewright::for_uint16_t count, tilewright::for_uint32_t length,
                                tilewright::for_uint32_t src, tilewright::for_uint32_t dst,
                                uint32_t rsv, TILEWRIGHT_SITE)
        : blockCount(count, site),
          blockLen(length, site),
          srcStride(src, site),
          dstStride(dst, site),
          rsv(rsv) {}
};

template <class T> struct DataCopyPadExtParams {
    bool isPad;
    tilewright::Field<uint8_t> leftPadding, rightPadding;
    T paddingValue;

    constexpr DataCopyPadExtParams() : DataCopyPadExtParams(false, 0, 0, T{}) {}
    constexpr DataCopyPadExtParams(bool pads, tilewright::for_uint8_t left,
                                   tilewright::for_uint8_t right, T value, TILEWRIGHT_SITE)
        : isPad(pads), leftPadding(left, site), rightPadding(right, site), paddingValue(value) {}
};

// Its value is the raw bits of an element.
struct DataCopyPadParams {
    bool isPad;
    tilewright::Field<uint8_t> leftPadding, rightPadding;
    uint64_t paddingValue;

    constexpr DataCopyPadParams() : DataCopyPadParams(false, 0, 0, 0) {}
    constexpr DataCopyPadParams(bool pads, tilewright::for_uint8_t left,
                                tilewright::for_uint8_t right, uint64_t value, TILEWRIGHT_SITE)
        : isPad(pads), leftPadding(left, site), rightPadding(right, site), paddingValue(value) {}
};

}  // namespace AscendC

namespace tilewright {

// The checked numbers of a copy. `tag` names the simulator's operand.
struct Blocks {
    const char* tag;
    int64_t count, length, srcStride, dstStride;

    template <class Params>
    Blocks(const char* tag, const Params& p)
        : tag(tag),
          count(p.blockCount.Use("blockCount")),
          length(p.blockLen.Use("blockLen")),
          srcStride(p.srcStride.Use("srcStride", count > 1)),
          dstStride(p.dstStride.Use("dstStride", count > 1)) {}
};
inline void Put(Wire wire, const Blocks& b) {
    wire.Token(b.tag, {b.count, b.length, b.srcStride, b.dstStride});
}

// Without isPad, the value is that of SetPadValue, if there was one.
struct Padding {
    int64_t pads, left, right, dtype, bits;

    template <class T, class Params> static Padding Of(const Params& p) {
        return {p.isPad || core->hasPadValue, p.leftPadding.Use("leftPadding"),
                p.rightPadding.Use("rightPadding"), DTypeCode<T>(),
                p.isPad ? ToBits(FromBits<T>(ToBits(p.paddingValue))) : core->padBits};
    }
};
inline void Put(Wire wire, const Padding& p) {
    wire.Token("Padding", {p.pads, p.left, p.right, p.dtype, p.bits});
}

}  // namespace tilewright

namespace AscendC {

#define TILEWRIGHT_DATA_COPY(Dst, Src)                                                     \
    template <class T>                                                                     \
    void DataCopy(const Dst<T>& dst, const Src<T>& src, uint32_t count, TILEWRIGHT_SITE) { \
        Send("DataCopy", site, dst, src, tilewright::kIsInt4<T> ? count / 2 : count);      \
    }                                                                                      \
    template <class T>                                                                     \
    void DataCopy(const Dst<T>& dst, const Src<T>& src, const DataCopyParams& params,      \
                  TILEWRIGHT_SITE) {                                                       \
        Send("DataCopy", site, dst, src, tilewright::Blocks("DataCopyParams", params));    \
    }
TILEWRIGHT_DATA_COPY(LocalTensor, GlobalTensor)
TILEWRIGHT_DATA_COPY(GlobalTensor, LocalTensor)
TILEWRIGHT_DATA_COPY(LocalTensor, LocalTensor)

#define TILEWRIGHT_DATA_COPY_PAD(Params, PadParams)                                              \
    template <class T>                                                                           \
    void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Params& params, \
                     const PadParams& padding, TILEWRIGHT_SITE) {                                \
        Send("DataCopyPad", site, dst, src, tilewright::Blocks("DataCopyExtParams", params),     \
             tilewright::Padding::Of<T>(padding));                                               \
    }                                                                                            \
    template <class T>                                                                           \
    void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const Params& params, \
                     TILEWRIGHT_SITE) {                                                          \
        Send("DataCopyPad", site, dst, src, tilewright::Blocks("DataCopyExtParams", params));    \
    }
TILEWRIGHT_DATA_COPY_PAD(DataCopyExtParams, DataCopyPadExtParams<T>)
TILEWRIGHT_DATA_COPY_PAD(DataCopyParams, DataCopyPadParams)

template <class T, TPosition = TPosition::MAX> void SetPadValue(T value) {
    tilewright::core->hasPadValue = true;
    tilewright::core->padBits = tilewright::ToBits(value);
}

}  // namespace AscendC
