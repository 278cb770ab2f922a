// APIs that change a tensor's layout: slice copies, padding, transposes and the cube's formats.
#pragma once

#include "library.h"

namespace AscendC {

// One axis, the innermost first. Pieces are `stride` apart: `burstLen` blocks, or else one row.
struct SliceInfo {
    uint32_t startIndex = 0, endIndex = 31, stride = 0, burstLen = 1, shapeValue = 0;

    SliceInfo() {}
    SliceInfo(uint32_t start, uint32_t end, uint32_t gap, uint32_t burst, uint32_t size = 0)
        : startIndex(start), endIndex(end), stride(gap), burstLen(burst), shapeValue(size) {}
};

}  // namespace AscendC

namespace tilewright {

// One side of a slice copy, as a numbered row of pieces.
struct Slice {
    const AscendC::SliceInfo* axes;
    uint32_t rank, length;  // of a piece, in elements
    AscendC::ShapeInfo shape;

    uint64_t Step(uint32_t axis) const { return (axis ? 1 : length) + axes[axis].stride; }
    uint64_t Span(uint32_t axis) const {
        return axes[axis].endIndex - axes[axis].startIndex + 1 + axes[axis].stride;
    }
    uint64_t Pieces() const {
        uint64_t count = 1;
        for (uint32_t axis = 0; axis < rank; ++axis) count *= Span(axis) / Step(axis);
        return count;
    }
    uint64_t Start(uint64_t piece) const {
        uint64_t start = 0, pitch = 1;
        for (uint32_t axis = 0; axis < rank; ++axis) {
            const uint64_t count = Span(axis) / Step(axis);
            start += (axes[axis].startIndex + piece % count * Step(axis)) * pitch;
            piece /= count;
            pitch *= axes[axis].shapeValue ? axes[axis].shapeValue : shape.shape[axis];
        }
        return start;
    }
    bool IsValid() const {
        for (uint32_t axis = 0; axis < rank; ++axis) {
            if (axes[axis].endIndex < axes[axis].startIndex) return false;
        }
        return rank > 0 && length > 0 && Span(0) % Step(0) == 0;
    }
};

template <class Dst, class Src>
void CopySlices(const Dst& dst, const Src& src, const AscendC::SliceInfo* to,
                const AscendC::SliceInfo* from, uint32_t rank, Site site) {
    const uint32_t length = from->burstLen * AscendC::ONE_BLK_SIZE / sizeof(typename Dst::PrimType);
    const Slice target{to, rank, length, dst.GetShapeInfo()};
    const Slice source{from, rank, length, src.GetShapeInfo()};
    if (rank > AscendC::K_MAX_DIM || to->burstLen != from->burstLen || !target.IsValid() ||
        !source.IsValid() || target.Pieces() != source.Pieces()) {
        Report(site, "bad-argument",
               "give both the same burstLen and number of pieces, and end each row with a piece",
               "%s", "the two slices of DataCopy do not match");
        return;
    }
    for (uint64_t piece = 0; piece < source.Pieces(); ++piece) {
        DataCopy(dst[target.Start(piece)], src[source.Start(piece)], length, site);
    }
}

// What MakeShape gives. Only TransData reads one.
struct Extents {
    int64_t sizes[AscendC::K_MAX_DIM];
};

}  // namespace tilewright

namespace AscendC {

#define TILEWRIGHT_SLICE_COPY(Dst, Src)                                                       \
    template <class T>                                                                        \
    void DataCopy(const Dst<T>& dst, const Src<T>& src, const SliceInfo* to,                  \
                  const SliceInfo* from, uint32_t rank = 1, TILEWRIGHT_SITE) {                \
        tilewright::CopySlices(dst, src, to, from, rank, site);                               \
    }
TILEWRIGHT_SLICE_COPY(LocalTensor, GlobalTensor)
TILEWRIGHT_SLICE_COPY(GlobalTensor, LocalTensor)

struct PadParams {
    uint16_t leftPad = 0, rightPad = 0;
    int32_t padValue = 0;

    PadParams() {}
    PadParams(uint16_t left, uint16_t right, int32_t value)
        : leftPad(left), rightPad(right), padValue(value) {}
};
TILEWRIGHT_MAYBE_TMP(Pad, (class T),
                     (const LocalTensor<T>& dst, const LocalTensor<T>& src, const PadParams& p),
                     (const PadTiling& t, TILEWRIGHT_SITE), "Pad", site, dst, src, t.srcHeight,
                     t.srcWidth, t.srcOriWidth, p.leftPad, p.rightPad, p.padValue)

struct UnPadParams {
    uint16_t leftPad = 0, rightPad = 0;

    UnPadParams() {}
    UnPadParams(uint16_t left, uint16_t right) : leftPad(left), rightPad(right) {}
};
TILEWRIGHT_MAYBE_TMP(UnPad, (class T),
                     (const LocalTensor<T>& dst, const LocalTensor<T>& src, const UnPadParams& p),
                     (const UnPadTiling& t, TILEWRIGHT_SITE), "UnPad", site, dst, src, t.srcHeight,
                     t.srcWidth, p.rightPad)

enum class TransposeType : uint8_t {
    TRANSPOSE_TYPE_NONE,
    TRANSPOSE_NZ2ND_0213,
    TRANSPOSE_NZ2NZ_0213,
    TRANSPOSE_NZ2NZ_012_WITH_N,
    TRANSPOSE_NZ2ND_012_WITH_N,
    TRANSPOSE_NZ2ND_012_WITHOUT_N,
    TRANSPOSE_NZ2NZ_012_WITHOUT_N,
    TRANSPOSE_ND2ND_ONLY,
    TRANSPOSE_ND_UB_GM,
    TRANSPOSE_GRAD_ND_UB_GM,
    TRANSPOSE_ND2ND_B16,
    TRANSPOSE_NCHW2NHWC,
    TRANSPOSE_NHWC2NCHW
};

struct TransposeParamsExt {
    uint16_t nSize = 0, cSize = 0, hSize = 0, wSize = 0;
    TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;

    TransposeParamsExt() {}
    TransposeParamsExt(uint16_t n, uint16_t c, uint16_t h, uint16_t w, TransposeType type)
        : nSize(n), cSize(c), hSize(h), wSize(w), transposeType(type) {}
};

template <class T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& tmp,
               const TransposeParamsExt& p, TILEWRIGHT_SITE) {
    if (p.transposeType == TransposeType::TRANSPOSE_TYPE_NONE) return;
    if (p.transposeType == TransposeType::TRANSPOSE_ND2ND_B16) return Transpose(dst, src, site);
    const uint32_t plane = p.hSize * p.wSize, channels = p.cSize;
    const bool toLast = p.transposeType == TransposeType::TRANSPOSE_NCHW2NHWC;
    if (p.transposeType < TransposeType::TRANSPOSE_NCHW2NHWC || plane * sizeof(T) % ONE_BLK_SIZE) {
        Report(site, "bad-argument", "use NCHW2NHWC or NHWC2NCHW, on planes of whole blocks",
               "Transpose has the type %d and planes of %u elements", int(p.transposeType), plane);
    }
    tilewright::Scratch{&tmp}.Run("TransposeBatches", site, dst, src, p.nSize,
                                  toLast ? channels : plane, toLast ? plane : channels);
}

#define TILEWRIGHT_TRANSPOSE(Name)                                                                 \
    TILEWRIGHT_WITH_SCRATCH(                                                                       \
        Name, (class T), (const LocalTensor<T>& dst, const LocalTensor<T>& src),                   \
        (TransposeType type, const ConfusionTransposeTiling& t, TILEWRIGHT_SITE), {                \
            if (type == TransposeType::TRANSPOSE_ND2ND_ONLY)                                       \
                scratch.Run("TransposeBatches", site, dst, src, 1, t.rows, t.columns);             \
            else                                                                                   \
                scratch.Run("TransposeHeads", site, dst, src, int(type), t.batches, t.heads,       \
                            t.rows, t.columns);                                                    \
        })
TILEWRIGHT_TRANSPOSE(Transpose)
TILEWRIGHT_TRANSPOSE(ConfusionTranspose)

template <class... Sizes> tilewright::Extents MakeShape(Sizes... sizes) { return {{int64_t(sizes)...}}; }
template <class... Sizes> tilewright::Extents MakeStride(Sizes... sizes) { return MakeShape(sizes...); }
template <class Sizes, class Strides> struct Layout {
    Sizes shape;
    Strides stride;
};
template <class Sizes, class Strides> Layout<Sizes, Strides> MakeLayout(Sizes shape, Strides stride) {
    return {shape, stride};
}

template <class From, class To> struct TransDataParams {
    From srcLayout;
    To dstLayout;
};
TILEWRIGHT_WITH_SCRATCH(
    TransData, (const TransDataConfig& kConfig, class T, class From, class To),
    (const LocalTensor<T>& dst, const LocalTensor<T>& src),
    (const TransDataParams<From, To>& p, TILEWRIGHT_SITE), {
        constexpr bool kToPlain = kConfig.dstFormat == DataFormat::NCDHW;
        constexpr DataFormat kBlocked = kToPlain ? kConfig.srcFormat : kConfig.dstFormat;
        static_assert(kBlocked == DataFormat::FRACTAL_Z_3D || kBlocked == DataFormat::NDC1HWC0);
        const int64_t* ncdhw = (kToPlain ? p.dstLayout.shape : p.srcLayout.shape).sizes;
        scratch.Run("TransData", site, dst, src, kBlocked == DataFormat::FRACTAL_Z_3D, kToPlain,
                    ncdhw[0], ncdhw[1], ncdhw[2], ncdhw[3] * ncdhw[4]);
    })

}  // namespace AscendC
