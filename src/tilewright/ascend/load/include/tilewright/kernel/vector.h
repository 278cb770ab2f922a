// Elementwise instructions, casts, comparisons and selection, in count and repeat forms.
// Dtypes are checked when a call runs: a plain `if` on the type also instantiates its other arm.
#pragma once

#include "masks.h"
#include "rows.h"

namespace AscendC {

enum class RoundMode {
    UNKNOWN = -1,
    CAST_NONE,
    CAST_RINT,
    CAST_FLOOR,
    CAST_CEIL,
    CAST_ROUND,
    CAST_TRUNC,
    CAST_ODD,
    CAST_HYBRID,
    CAST_EVEN = CAST_RINT,  // SIMT's names
    CAST_ZERO = CAST_TRUNC
};
enum class CMPMODE { LT, GT, EQ, LE, GE, NE };
enum class SELMODE { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };
inline void Put(tilewright::Wire wire, RoundMode mode) { wire.Token("RoundMode", {int(mode)}); }
inline void Put(tilewright::Wire wire, CMPMODE mode) { wire.Token("CMPMODE", {int(mode)}); }
inline void Put(tilewright::Wire wire, SELMODE mode) { wire.Token("SELMODE", {int(mode)}); }

#define TILEWRIGHT_LIST(...) __VA_ARGS__

// Defines the count form and the repeat form of `Name`, which send `arguments` to the instruction
// table's `row`. A call may spell out the template parameters in `named`; those in `deduced` always
// come from its tensors.
#define TILEWRIGHT_FORMS_WITH(Name, row, Params, named, deduced, parameters, arguments) \
    template <TILEWRIGHT_LIST named, bool kSetMask = true, TILEWRIGHT_LIST deduced>     \
    void Name(TILEWRIGHT_LIST parameters, int32_t count, TILEWRIGHT_SITE) {             \
        Send(row, site, TILEWRIGHT_LIST arguments, tilewright::Count(count));           \
    }                                                                                   \
    template <TILEWRIGHT_LIST named, bool kSetMask = true, TILEWRIGHT_LIST deduced>     \
    void Name(TILEWRIGHT_LIST parameters, TILEWRIGHT_REPEATS(Params)) {                 \
        Send(row, site, TILEWRIGHT_LIST arguments, TILEWRIGHT_REPEAT);                  \
    }
#define TILEWRIGHT_FORMS(Name, row, Params, types, parameters, arguments) \
    TILEWRIGHT_FORMS_WITH(Name, row, Params, types, (class = void), parameters, arguments)

// A scalar parameter beside tensors of T, in a template that starts with `class Named = void`.
#define TILEWRIGHT_SCALAR \
    tilewright::Scalar<tilewright::NonDeduced<T>, tilewright::IfNamed<Named, T>>

#define TILEWRIGHT_UNARY(Name)                                  \
    TILEWRIGHT_FORMS(Name, #Name, UnaryRepeatParams, (class T), \
                     (const LocalTensor<T>& dst, const LocalTensor<T>& src), (dst, src))
TILEWRIGHT_UNARY_ROWS(TILEWRIGHT_UNARY)

#define TILEWRIGHT_BINARY(Name)                                                        \
    TILEWRIGHT_FORMS(                                                                  \
        Name, #Name, BinaryRepeatParams, (class T),                                    \
        (const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b), \
        (dst, a, b))
TILEWRIGHT_BINARY_ROWS(TILEWRIGHT_BINARY)

// Before the 950 these work on 16-bit lanes, whatever the tensors' type is.
template <class T>
using BitLanes = LocalTensor<std::conditional_t<
    __NPU_ARCH__ != 3510 || sizeof(T) == 2, uint16_t,
    std::conditional_t<std::is_same_v<T, float>, uint32_t, std::conditional_t<sizeof(T) == 1, uint8_t, T>>>>;
#define TILEWRIGHT_BITWISE(Name)                                                       \
    TILEWRIGHT_FORMS(                                                                  \
        Name, #Name, BinaryRepeatParams, (class T),                                    \
        (const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b), \
        (BitLanes<T>(dst.place), BitLanes<T>(a.place), BitLanes<T>(b.place)))
TILEWRIGHT_BITWISE_ROWS(TILEWRIGHT_BITWISE)

// A call may also spell out the scalar's type: Adds<half, half>.
#define TILEWRIGHT_SCALAR_FORMS(Name, named)                                                \
    TILEWRIGHT_FORMS_WITH(                                                                  \
        Name, #Name, UnaryRepeatParams, named, (class T),                                   \
        (const LocalTensor<T>& dst, const LocalTensor<T>& src, TILEWRIGHT_SCALAR scalar),   \
        (dst, src, scalar.Use(#Name, site)))
#define TILEWRIGHT_WITH_SCALAR(Name)                    \
    TILEWRIGHT_SCALAR_FORMS(Name, (class Named = void)) \
    TILEWRIGHT_SCALAR_FORMS(Name, (class, class Named))
TILEWRIGHT_WITH_SCALAR_ROWS(TILEWRIGHT_WITH_SCALAR)

template <class Named = void, bool kSetMask = true, class T>
void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& src, TILEWRIGHT_SCALAR bits,
                tilewright::Mask mask, int64_t repeat, const UnaryRepeatParams& params, bool rounds,
                TILEWRIGHT_SITE) {
    Send(rounds && std::is_signed_v<T> ? "RoundingShiftRight" : "ShiftRight", site, dst, src,
         bits.Use("ShiftRight", site), TILEWRIGHT_REPEAT);
}

TILEWRIGHT_FORMS_WITH(Axpy, "Axpy", UnaryRepeatParams, (class U, class Named = void), (class T),
                      (const LocalTensor<U>& dst, const LocalTensor<T>& src,
                       TILEWRIGHT_SCALAR scalar),
                      (dst, src, scalar.Use("Axpy", site)))
TILEWRIGHT_FORMS(MulAddDst, "MulAddDst", BinaryRepeatParams, (class T, class U),
                 (const LocalTensor<T>& dst, const LocalTensor<U>& a, const LocalTensor<U>& b),
                 (dst, a, b))

TILEWRIGHT_FORMS(MulAddRelu, "FusedMulAddRelu", BinaryRepeatParams, (class T),
                 (const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b),
                 (dst, a, b))

#define TILEWRIGHT_COMPUTE_AND_CAST(Name)                                              \
    TILEWRIGHT_FORMS(                                                                  \
        Name, #Name, BinaryRepeatParams, (class T, class U),                           \
        (const LocalTensor<T>& dst, const LocalTensor<U>& a, const LocalTensor<U>& b), \
        (dst, a, b))
TILEWRIGHT_COMPUTE_AND_CAST(AddReluCast)
TILEWRIGHT_COMPUTE_AND_CAST(MulCast)
TILEWRIGHT_COMPUTE_AND_CAST(SubReluCast)

// The cast from int32 to half multiplies by the scale that SetDeqScale has set.
inline void SetDeqScale(half scale) { tilewright::core->deqScale = scale; }

template <class T, class U, class Extent>
void CastWithin(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode,
                const Extent& extent, tilewright::Site site) {
    if (std::is_same_v<T, half> && std::is_same_v<U, int32_t>) {
        const float scale = __CCE_AICORE__ != 300 ? tilewright::core->deqScale : 1;
        Send("CastDeq", site, dst, src, scale, extent);
    } else if (tilewright::kPackedCode<T> + tilewright::kPackedCode<U> &&
               (tilewright::DTypeCode<T>() == C_DT_UINT8 || tilewright::DTypeCode<U>() == C_DT_UINT8)) {
        tilewright::Missing("a Cast of tensors of hifloat8_t or of 4-bit floats");
    } else if (tilewright::kIsInt4<T> || tilewright::kIsInt4<U>) {
        Send("CastInt4", site, dst, src, mode, extent);
    } else {
        Send("Cast", site, dst, src, mode, extent);
    }
}
template <class T, class U>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode, uint32_t count,
          TILEWRIGHT_SITE) {
    CastWithin(dst, src, mode, tilewright::Count(count), site);
}
template <class T, class U, bool kSetMask = true>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode,
          TILEWRIGHT_REPEATS(UnaryRepeatParams)) {
    CastWithin(dst, src, mode, TILEWRIGHT_REPEAT, site);
}

#define TILEWRIGHT_CAST_DEQUANT(Name)                                                              \
    template <class T, class U, bool = true, bool = true>                                          \
    void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src, uint32_t count,                \
              TILEWRIGHT_SITE) {                                                                   \
        if (!std::is_same_v<U, int32_t>) tilewright::Missing(#Name " from int16_t");               \
        Cast(dst, src, RoundMode::CAST_NONE, count, site);                                         \
    }
TILEWRIGHT_CAST_DEQUANT(CastDeq)
TILEWRIGHT_CAST_DEQUANT(CastDequant)

TILEWRIGHT_FORMS(Compare, "Compare", BinaryRepeatParams, (class T, class U),
                 (const LocalTensor<U>& bits, const LocalTensor<T>& a, const LocalTensor<T>& b,
                  CMPMODE mode),
                 (bits, a, b, mode))

#define TILEWRIGHT_COMPARE_SCALAR(Name)                                            \
    TILEWRIGHT_FORMS_WITH(Name, "CompareScalar", UnaryRepeatParams,                \
                          (class Named = void, class U), (class T),                \
                          (const LocalTensor<U>& bits, const LocalTensor<T>& src,  \
                           TILEWRIGHT_SCALAR scalar, CMPMODE mode),                \
                          (bits, src, scalar.Use(#Name, site), mode))
TILEWRIGHT_COMPARE_SCALAR(CompareScalar)
TILEWRIGHT_COMPARE_SCALAR(Compares)

TILEWRIGHT_FORMS(Select, "Select", BinaryRepeatParams, (class T, class U),
                 (const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& a,
                  const LocalTensor<T>& b, SELMODE mode),
                 (dst, bits, a, b, mode))

template <class Named = void, class U, class T>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src,
            TILEWRIGHT_SCALAR scalar, SELMODE mode, uint32_t count, TILEWRIGHT_SITE) {
    Send("Select", site, dst, bits, src, scalar.Use("Select", site), mode,
         tilewright::Count(count));
}
template <class Named = void, class U, bool kSetMask = true, class T>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src,
            TILEWRIGHT_SCALAR scalar, SELMODE mode, TILEWRIGHT_REPEATS(BinaryRepeatParams)) {
    Send("Select", site, dst, bits, src, scalar.Use("Select", site), mode,
         tilewright::Repeat::Of(mask.InForce(kSetMask), repeat, params, site, 2));
}

template <class Named = void, class T>
void Duplicate(const LocalTensor<T>& dst, TILEWRIGHT_SCALAR value, int32_t count, TILEWRIGHT_SITE) {
    Send("Duplicate", site, dst, value.Use("Duplicate", site), tilewright::Count(count));
}
template <class Named = void, bool kSetMask = true, class T>
void Duplicate(const LocalTensor<T>& dst, TILEWRIGHT_SCALAR value, tilewright::Mask mask,
               int64_t repeat, int64_t dstBlkStride, int64_t dstRepStride, TILEWRIGHT_SITE) {
    using tilewright::Narrowed;
    auto extent = tilewright::Repeat::Begin(mask.InForce(kSetMask), repeat, 1, site);
    extent.blocks[0] = Narrowed<uint16_t>(dstBlkStride, "dstBlockStride", site);
    extent.repeats[0] = Narrowed<uint8_t>(dstRepStride, "dstRepeatStride", site, extent.TakesSteps());
    Send("Duplicate", site, dst, value.Use("Duplicate", site), extent);
}

struct CopyRepeatParams {
    tilewright::Field<uint16_t> dstStride, srcStride, dstRepeatSize, srcRepeatSize;

    constexpr CopyRepeatParams() : CopyRepeatParams(1, 1, 8, 8) {}
    constexpr CopyRepeatParams(tilewright::for_uint16_t dstBlk, tilewright::for_uint16_t srcBlk,
                               tilewright::for_uint16_t dstRep, tilewright::for_uint16_t srcRep,
                               TILEWRIGHT_SITE)
        : dstStride(dstBlk, site),
          srcStride(srcBlk, site),
          dstRepeatSize(dstRep, site),
          srcRepeatSize(srcRep, site) {}
};

template <class T, bool kSetMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src,
          TILEWRIGHT_REPEATS(CopyRepeatParams)) {
    const uint8_t times = tilewright::Narrowed<uint8_t>(repeat, "repeatTime", site);
    Send("Copy", site, dst, src,
         tilewright::Repeat{mask.InForce(kSetMask),
                            times,
                            2,
                            {params.dstStride.Use("dstStride"), params.srcStride.Use("srcStride")},
                            {params.dstRepeatSize.Use("dstRepeatSize", times > 1),
                             params.srcRepeatSize.Use("srcRepeatSize", times > 1)}});
}

}  // namespace AscendC
