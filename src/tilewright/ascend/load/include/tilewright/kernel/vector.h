// Elementwise instructions, casts, comparisons and selection, in count and repeat forms.
// Dtypes are checked when a call runs: a plain `if` on the type also instantiates its other arm.
#pragma once

#include "masks.h"

namespace AscendC {

enum class RoundMode {
    CAST_NONE,
    CAST_RINT,
    CAST_FLOOR,
    CAST_CEIL,
    CAST_ROUND,
    CAST_TRUNC,
    CAST_ODD
};
enum class CMPMODE { LT, GT, EQ, LE, GE, NE };
enum class SELMODE { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };
inline void Put(tilewright::Wire wire, RoundMode mode) { wire.Token("RoundMode", {int(mode)}); }
inline void Put(tilewright::Wire wire, CMPMODE mode) { wire.Token("CMPMODE", {int(mode)}); }
inline void Put(tilewright::Wire wire, SELMODE mode) { wire.Token("SELMODE", {int(mode)}); }

#define TILEWRIGHT_LIST(...) __VA_ARGS__

// Defines both forms of `Name`. The lists come in parentheses.
#define TILEWRIGHT_FORMS(Name, row, Params, types, parameters, arguments)     \
    template <TILEWRIGHT_LIST types, bool kSetMask = true>                    \
    void Name(TILEWRIGHT_LIST parameters, int32_t count, TILEWRIGHT_SITE) {   \
        Send(row, site, TILEWRIGHT_LIST arguments, tilewright::Count(count)); \
    }                                                                         \
    template <TILEWRIGHT_LIST types, bool kSetMask = true>                    \
    void Name(TILEWRIGHT_LIST parameters, TILEWRIGHT_REPEATS(Params)) {       \
        Send(row, site, TILEWRIGHT_LIST arguments, TILEWRIGHT_REPEAT);        \
    }

#define TILEWRIGHT_UNARY(Name)                                  \
    TILEWRIGHT_FORMS(Name, #Name, UnaryRepeatParams, (class T), \
                     (const LocalTensor<T>& dst, const LocalTensor<T>& src), (dst, src))
TILEWRIGHT_UNARY(Abs)
TILEWRIGHT_UNARY(Exp)
TILEWRIGHT_UNARY(Ln)
TILEWRIGHT_UNARY(Not)
TILEWRIGHT_UNARY(Reciprocal)
TILEWRIGHT_UNARY(Relu)
TILEWRIGHT_UNARY(Rsqrt)
TILEWRIGHT_UNARY(Sqrt)

#define TILEWRIGHT_BINARY(Name)                                                        \
    TILEWRIGHT_FORMS(                                                                  \
        Name, #Name, BinaryRepeatParams, (class T),                                    \
        (const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b), \
        (dst, a, b))
TILEWRIGHT_BINARY(Add)
TILEWRIGHT_BINARY(AddRelu)
TILEWRIGHT_BINARY(Div)
TILEWRIGHT_BINARY(FusedMulAdd)
TILEWRIGHT_BINARY(FusedMulAddRelu)
TILEWRIGHT_BINARY(Max)
TILEWRIGHT_BINARY(Min)
TILEWRIGHT_BINARY(Mul)
TILEWRIGHT_BINARY(Sub)
TILEWRIGHT_BINARY(SubRelu)

// These work on 16-bit lanes, whatever the tensors' type is.
#define TILEWRIGHT_BITWISE(Name)                                                       \
    TILEWRIGHT_FORMS(                                                                  \
        Name, #Name, BinaryRepeatParams, (class T),                                    \
        (const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b), \
        (LocalTensor<uint16_t>(dst.place), LocalTensor<uint16_t>(a.place),             \
         LocalTensor<uint16_t>(b.place)))
TILEWRIGHT_BITWISE(And)
TILEWRIGHT_BITWISE(Or)

// A call may also spell out the scalar's type: Adds<half, half>.
#define TILEWRIGHT_WITH_SCALAR(Name)                                                         \
    TILEWRIGHT_FORMS(                                                                        \
        Name, #Name, UnaryRepeatParams, (class T, class U),                                  \
        (const LocalTensor<T>& dst, const LocalTensor<T>& src, tilewright::Given<U> scalar), \
        (dst, src, T(scalar)))                                                               \
    TILEWRIGHT_FORMS(                                                                        \
        Name, #Name, UnaryRepeatParams, (class T),                                           \
        (const LocalTensor<T>& dst, const LocalTensor<T>& src, tilewright::Given<T> scalar), \
        (dst, src, scalar))
TILEWRIGHT_WITH_SCALAR(Adds)
TILEWRIGHT_WITH_SCALAR(LeakyRelu)
TILEWRIGHT_WITH_SCALAR(Maxs)
TILEWRIGHT_WITH_SCALAR(Mins)
TILEWRIGHT_WITH_SCALAR(Muls)
TILEWRIGHT_WITH_SCALAR(ShiftLeft)
TILEWRIGHT_WITH_SCALAR(ShiftRight)

template <class T, bool kSetMask = true>
void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& src, tilewright::Given<T> bits,
                tilewright::Mask mask, uint8_t repeat, const UnaryRepeatParams& params, bool rounds,
                TILEWRIGHT_SITE) {
    if (rounds) tilewright::Missing("ShiftRight with rounding");
    ShiftRight<T, kSetMask>(dst, src, bits, mask, repeat, params, site);
}

TILEWRIGHT_FORMS(Axpy, "Axpy", UnaryRepeatParams, (class T, class U),
                 (const LocalTensor<T>& dst, const LocalTensor<U>& src,
                  tilewright::Given<U> scalar),
                 (dst, src, scalar))
TILEWRIGHT_FORMS(MulAddDst, "MulAddDst", BinaryRepeatParams, (class T, class U),
                 (const LocalTensor<T>& dst, const LocalTensor<U>& a, const LocalTensor<U>& b),
                 (dst, a, b))

// The cast from int32 to half multiplies by the scale that SetDeqScale has set.
inline void SetDeqScale(half scale) { tilewright::core->deqScale = scale; }

template <class T, class U, class Extent>
void CastWithin(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode,
                const Extent& extent, tilewright::Site site) {
    if (std::is_same_v<T, half> && std::is_same_v<U, int32_t>) {
        const float scale = __CCE_AICORE__ == 220 ? tilewright::core->deqScale : 1;
        Send("CastDeq", site, dst, src, scale, extent);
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

// A tensor of mask bits may be declared with any type.
#define TILEWRIGHT_BITS LocalTensor<uint8_t>(bits.place)

TILEWRIGHT_FORMS(Compare, "Compare", BinaryRepeatParams, (class T, class U),
                 (const LocalTensor<U>& bits, const LocalTensor<T>& a, const LocalTensor<T>& b,
                  CMPMODE mode),
                 (TILEWRIGHT_BITS, a, b, mode))

#define TILEWRIGHT_COMPARE_SCALAR(Name)                                            \
    TILEWRIGHT_FORMS(Name, "CompareScalar", UnaryRepeatParams, (class T, class U), \
                     (const LocalTensor<U>& bits, const LocalTensor<T>& src,       \
                      tilewright::Given<T> scalar, CMPMODE mode),                  \
                     (TILEWRIGHT_BITS, src, scalar, mode))
TILEWRIGHT_COMPARE_SCALAR(CompareScalar)
TILEWRIGHT_COMPARE_SCALAR(Compares)

TILEWRIGHT_FORMS(Select, "Select", BinaryRepeatParams, (class T, class U),
                 (const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& a,
                  const LocalTensor<T>& b, SELMODE mode),
                 (dst, TILEWRIGHT_BITS, a, b, mode))

template <class T, class U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src,
            tilewright::Given<T> scalar, SELMODE mode, uint32_t count, TILEWRIGHT_SITE) {
    Send("Select", site, dst, TILEWRIGHT_BITS, src, scalar, mode, tilewright::Count(count));
}
template <class T, class U, bool kSetMask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src,
            tilewright::Given<T> scalar, SELMODE mode, TILEWRIGHT_REPEATS(BinaryRepeatParams)) {
    Send("Select", site, dst, TILEWRIGHT_BITS, src, scalar, mode,
         tilewright::Repeat::Of(mask.InForce(kSetMask), repeat, params, 2));
}

template <class T>
void Duplicate(const LocalTensor<T>& dst, tilewright::Given<T> value, int32_t count,
               TILEWRIGHT_SITE) {
    Send("Duplicate", site, dst, value, tilewright::Count(count));
}
template <class T, bool kSetMask = true>
void Duplicate(const LocalTensor<T>& dst, tilewright::Given<T> value, tilewright::Mask mask,
               uint8_t repeat, uint16_t dstBlkStride, uint8_t dstRepStride, TILEWRIGHT_SITE) {
    Send("Duplicate", site, dst, value,
         tilewright::Repeat{mask.InForce(kSetMask), repeat, 1, {dstBlkStride}, {dstRepStride}});
}

struct CopyRepeatParams {
    uint16_t dstStride = 1, srcStride = 1, dstRepeatSize = 8, srcRepeatSize = 8;
};

template <class T, bool kSetMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src,
          TILEWRIGHT_REPEATS(CopyRepeatParams)) {
    Send("Copy", site, dst, src,
         tilewright::Repeat{mask.InForce(kSetMask),
                            repeat,
                            2,
                            {params.dstStride, params.srcStride},
                            {params.dstRepeatSize, params.srcRepeatSize}});
}

}  // namespace AscendC
