// DataCopy and DataCopyPad. The fields of their parameter structs are as narrow as the hardware's,
// and report a value that does not fit when a copy uses it; see Field in arguments.h.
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
#if __NPU_ARCH__ == 3510
    using Gap = int64_t;
#define TILEWRIGHT_GIVEN_GAP int64_t
#else
    using Gap = uint32_t;
#define TILEWRIGHT_GIVEN_GAP tilewright::for_uint32_t  // the compiler's warnings must show this name
#endif
    tilewright::Field<uint16_t> blockCount;
    tilewright::Field<uint32_t> blockLen;
    tilewright::Field<Gap> srcStride, dstStride;
    uint32_t rsv;

    constexpr DataCopyExtParams() : DataCopyExtParams(1, 0, 0, 0, 0) {}
    constexpr DataCopyExtParams(tilewright::for_uint16_t count, tilewright::for_uint32_t length,
                                TILEWRIGHT_GIVEN_GAP src, TILEWRIGHT_GIVEN_GAP dst,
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

// The same tensor, starting `bytes` later.
template <class T> AscendC::LocalTensor<T> Further(AscendC::LocalTensor<T> tensor, int64_t bytes) {
    tensor.place.address += bytes;
    return tensor;
}
template <class T> AscendC::GlobalTensor<T> Further(AscendC::GlobalTensor<T> tensor, int64_t bytes) {
    tensor.offset += bytes / int64_t(sizeof(T));
    return tensor;
}

// In the 950's loop mode, one call to or from GM makes many copies.
template <class Dst, class Src, class... Args>
void SendCopy(const char* name, Site site, const Dst& dst, const Src& src, const Args&... args) {
    if constexpr (__NPU_ARCH__ != 3510 || std::is_same_v<Dst, Src>) {
        Send(name, site, dst, src, args...);
    } else {
        constexpr bool kLoads = std::is_same_v<Dst, AscendC::LocalTensor<typename Dst::PrimType>>;
        const auto [_, sizes, from, to] = core->copyLoops[kLoads];
        for (int64_t outer = 0; outer < sizes[1]; ++outer) {
            for (int64_t inner = 0; inner < sizes[0]; ++inner) {
                Send(name, site, Further(dst, inner * to[0] + outer * to[1]),
                     Further(src, inner * from[0] + outer * from[1]), args...);
            }
        }
    }
}

}  // namespace tilewright

namespace AscendC {

enum class PaddingMode { Normal, Compact };

#define TILEWRIGHT_DATA_COPY(Dst, Src)                                                     \
    template <class T>                                                                     \
    void DataCopy(const Dst<T>& dst, const Src<T>& src, uint32_t count, TILEWRIGHT_SITE) { \
        SendCopy("DataCopy", site, dst, src, tilewright::kIsInt4<T> ? count / 2 : count);  \
    }                                                                                      \
    template <class T>                                                                     \
    void DataCopy(const Dst<T>& dst, const Src<T>& src, const DataCopyParams& params,      \
                  TILEWRIGHT_SITE) {                                                       \
        SendCopy("DataCopy", site, dst, src, tilewright::Blocks("DataCopyParams", params));\
    }
TILEWRIGHT_DATA_COPY(LocalTensor, GlobalTensor)
TILEWRIGHT_DATA_COPY(GlobalTensor, LocalTensor)
TILEWRIGHT_DATA_COPY(LocalTensor, LocalTensor)

#define TILEWRIGHT_DATA_COPY_PAD(Params, PadParams)                                              \
    template <class T, PaddingMode kMode = PaddingMode::Normal>                                  \
    void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Params& params, \
                     const PadParams& padding, TILEWRIGHT_SITE) {                                \
        SendCopy(kMode == PaddingMode::Normal ? "DataCopyPad" : "DataCopyCompact", site, dst, src, \
                 tilewright::Blocks("DataCopyExtParams", params),                                \
                 tilewright::Padding::Of<T>(padding));                                           \
    }                                                                                            \
    template <class T, PaddingMode kMode = PaddingMode::Normal>                                  \
    void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const Params& params, \
                     TILEWRIGHT_SITE) {                                                          \
        SendCopy(kMode == PaddingMode::Normal ? "DataCopyPad" : "DataCopyCompact", site, dst, src, \
                 tilewright::Blocks("DataCopyExtParams", params));                               \
    }
TILEWRIGHT_DATA_COPY_PAD(DataCopyExtParams, DataCopyPadExtParams<T>)
TILEWRIGHT_DATA_COPY_PAD(DataCopyParams, DataCopyPadParams)

template <class T, TPosition = TPosition::MAX> void SetPadValue(T value) {
    tilewright::core->hasPadValue = true;
    tilewright::core->padBits = tilewright::ToBits(value);
}

}  // namespace AscendC
