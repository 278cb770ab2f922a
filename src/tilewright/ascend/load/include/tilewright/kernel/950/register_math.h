// The register API's arithmetic, casts and operations across lanes, under old and new names.
// A call may spell out its types, but the runtime takes them from the registers.
#pragma once

#include "register_types.h"

namespace tilewright::reg {

// A mode is a MaskMergeMode, or the address of a struct such as DivSpecificMode.
constexpr Options OptionsOf(MaskMergeMode mode) { return {mode == MaskMergeMode::MERGING}; }
template <class Mode> constexpr Options OptionsOf(const Mode* mode) {
    return {mode->mrgMode == MaskMergeMode::MERGING, KeepsSubnormals(mode->algo)};
}

inline constexpr CastTrait kNoTrait;

}  // namespace tilewright::reg

namespace AscendC::Reg {

#define TILEWRIGHT_ONE_TYPE template <class = DefaultType, auto kMode = MaskMergeMode::ZEROING, class...>
#define TILEWRIGHT_TWO_TYPES \
    template <class = DefaultType, class = DefaultType, auto kMode = MaskMergeMode::ZEROING, class...>
#define TILEWRIGHT_MASKED const MaskReg &mask, TILEWRIGHT_SITE

#define TILEWRIGHT_REG_UNARY(Name, op)                                                          \
    TILEWRIGHT_ONE_TYPE void Name(unit::Operand dst, unit::Operand src, TILEWRIGHT_MASKED) {    \
        unit::Compute(#Name, unit::Op::op, dst, src, {}, {}, &mask, unit::OptionsOf(kMode), site); \
    }
TILEWRIGHT_REG_UNARY(Abs, Abs)
TILEWRIGHT_REG_UNARY(Exp, Exp)
TILEWRIGHT_REG_UNARY(Ln, Ln)
TILEWRIGHT_REG_UNARY(Log, Ln)
TILEWRIGHT_REG_UNARY(Log2, Log2)
TILEWRIGHT_REG_UNARY(Log10, Log10)
TILEWRIGHT_REG_UNARY(Neg, Neg)
TILEWRIGHT_REG_UNARY(Not, Not)
TILEWRIGHT_REG_UNARY(Relu, Relu)
TILEWRIGHT_REG_UNARY(Sqrt, Sqrt)

#define TILEWRIGHT_REG_BINARY(head, Name, op)                                                \
    head void Name(unit::Operand dst, unit::Operand a, unit::Operand b, TILEWRIGHT_MASKED) { \
        unit::Compute(#Name, unit::Op::op, dst, a, b, {}, &mask, unit::OptionsOf(kMode), site); \
    }
TILEWRIGHT_REG_BINARY(TILEWRIGHT_ONE_TYPE, Add, Add)
TILEWRIGHT_REG_BINARY(TILEWRIGHT_ONE_TYPE, Sub, Sub)
TILEWRIGHT_REG_BINARY(TILEWRIGHT_ONE_TYPE, Mul, Mul)
TILEWRIGHT_REG_BINARY(TILEWRIGHT_ONE_TYPE, Div, Div)
TILEWRIGHT_REG_BINARY(TILEWRIGHT_ONE_TYPE, Max, Max)
TILEWRIGHT_REG_BINARY(TILEWRIGHT_ONE_TYPE, Min, Min)
TILEWRIGHT_REG_BINARY(TILEWRIGHT_ONE_TYPE, And, And)
TILEWRIGHT_REG_BINARY(TILEWRIGHT_ONE_TYPE, Or, Or)
TILEWRIGHT_REG_BINARY(TILEWRIGHT_ONE_TYPE, Xor, Xor)
TILEWRIGHT_REG_BINARY(TILEWRIGHT_ONE_TYPE, Prelu, Prelu)
TILEWRIGHT_REG_BINARY(TILEWRIGHT_ONE_TYPE, AbsSub, AbsSub)
TILEWRIGHT_REG_BINARY(TILEWRIGHT_ONE_TYPE, FusedAbsSub, AbsSub)
TILEWRIGHT_REG_BINARY(TILEWRIGHT_ONE_TYPE, MulAddDst, MulAddDst)
TILEWRIGHT_REG_BINARY(TILEWRIGHT_ONE_TYPE, Mula, MulAddDst)
TILEWRIGHT_REG_BINARY(TILEWRIGHT_ONE_TYPE, MulDstAdd, MulDstAdd)
TILEWRIGHT_REG_BINARY(TILEWRIGHT_ONE_TYPE, FusedMulDstAdd, MulDstAdd)
TILEWRIGHT_REG_BINARY(TILEWRIGHT_TWO_TYPES, ShiftLeft, ShiftLeft)
TILEWRIGHT_REG_BINARY(TILEWRIGHT_TWO_TYPES, ShiftRight, ShiftRight)

#define TILEWRIGHT_REG_SCALAR(Name, op)                                                      \
    TILEWRIGHT_TWO_TYPES void Name(unit::Operand dst, unit::Operand src, unit::Number scalar, \
                                   TILEWRIGHT_MASKED) {                                      \
        unit::Compute(#Name, unit::Op::op, dst, src, {}, scalar, &mask, unit::OptionsOf(kMode), \
                      site);                                                                 \
    }
TILEWRIGHT_REG_SCALAR(Adds, Add)
TILEWRIGHT_REG_SCALAR(Muls, Mul)
TILEWRIGHT_REG_SCALAR(Maxs, Max)
TILEWRIGHT_REG_SCALAR(Mins, Min)
TILEWRIGHT_REG_SCALAR(Axpy, MulAddDst)
TILEWRIGHT_REG_SCALAR(LeakyRelu, Prelu)
TILEWRIGHT_REG_SCALAR(ShiftLefts, ShiftLeft)
TILEWRIGHT_REG_SCALAR(ShiftRights, ShiftRight)

#define TILEWRIGHT_REG_MOVE(Name)                                                         \
    TILEWRIGHT_ONE_TYPE void Name(unit::Operand dst, unit::Operand src, TILEWRIGHT_MASKED) { \
        unit::Compute(#Name, unit::Op::Move, dst, src, {}, {}, &mask, {true}, site);      \
    }                                                                                     \
    template <class...> void Name(unit::Operand dst, unit::Operand src, TILEWRIGHT_SITE) { \
        unit::Compute(#Name, unit::Op::Move, dst, src, {}, {}, nullptr, {}, site);        \
    }
TILEWRIGHT_REG_MOVE(Move)
TILEWRIGHT_REG_MOVE(Copy)

template <class = DefaultType, RoundMode kRound = RoundMode::CAST_NONE,
          MaskMergeMode kMode = MaskMergeMode::ZEROING, class...>
void Truncate(unit::Operand dst, unit::Operand src, TILEWRIGHT_MASKED) {
    const unit::Options options{kMode == MaskMergeMode::MERGING, false, int(kRound)};
    unit::Compute("Truncate", unit::Op::Truncate, dst, src, {}, {}, &mask, options, site);
}

#define TILEWRIGHT_REG_CARRY(Name, subtracts)                                                  \
    template <class...>                                                                        \
    void Name(MaskReg& carry, unit::Operand dst, unit::Operand a, unit::Operand b,             \
              TILEWRIGHT_MASKED) {                                                             \
        unit::Carry(subtracts, carry, dst, a, b, nullptr, mask, site);                         \
    }                                                                                          \
    template <class...>                                                                        \
    void Name##C(MaskReg& carry, unit::Operand dst, unit::Operand a, unit::Operand b,          \
                 const MaskReg& carried, TILEWRIGHT_MASKED) {                                  \
        unit::Carry(subtracts, carry, dst, a, b, &carried, mask, site);                        \
    }
TILEWRIGHT_REG_CARRY(Add, false)
TILEWRIGHT_REG_CARRY(Sub, true)

template <class...>
void Mull(unit::Operand low, unit::Operand high, unit::Operand a, unit::Operand b, TILEWRIGHT_MASKED) {
    unit::MultiplyWide(low, high, a, b, mask, site);
}

template <class = DefaultType, CMPMODE kMode = CMPMODE::EQ, class...>
void Compare(MaskReg& dst, unit::Operand a, unit::Operand b, TILEWRIGHT_MASKED) {
    unit::Compare(int(kMode), dst, a, b, {}, mask, site);
}
#define TILEWRIGHT_REG_COMPARE_SCALAR(Name)                                          \
    template <class = DefaultType, CMPMODE kMode = CMPMODE::EQ, class...>            \
    void Name(MaskReg& dst, unit::Operand a, unit::Number scalar, TILEWRIGHT_MASKED) { \
        unit::Compare(int(kMode), dst, a, {}, scalar, mask, site);                   \
    }
TILEWRIGHT_REG_COMPARE_SCALAR(Compares)
TILEWRIGHT_REG_COMPARE_SCALAR(CompareScalar)

template <class...>
void Select(unit::Operand dst, unit::Operand a, unit::Operand b, TILEWRIGHT_MASKED) {
    unit::Select(dst, a, b, mask, site);
}

template <class = DefaultType, class = DefaultType, TILEWRIGHT_CONFIG(CastTrait) kTrait = unit::kNoTrait, class...>
void Cast(unit::Operand dst, unit::Operand src, TILEWRIGHT_MASKED) {
    unit::Convert(dst, src, kTrait, mask, site);
}

#define TILEWRIGHT_REG_FUSED(prefix)                                                              \
    template <class = DefaultType, class = DefaultType, class = DefaultType,                      \
              RegLayout kLayout = RegLayout::ZERO, class...>                                      \
    void prefix##MulsCast(unit::Operand dst, unit::Operand src, unit::Number scalar,              \
                          TILEWRIGHT_MASKED) {                                                    \
        RegTensor<float> product;                                                                 \
        Muls(product, src, scalar, mask, site);                                                   \
        unit::Convert(dst, product, {kLayout, SatMode::NO_SAT, {}, RoundMode::CAST_ROUND}, mask,  \
                      site);                                                                      \
    }                                                                                             \
    template <class = DefaultType, class = DefaultType, RegLayout kLayout = RegLayout::ZERO,      \
              MaskMergeMode = MaskMergeMode::ZEROING, class...>                                   \
    void prefix##ExpSub(unit::Operand dst, unit::Operand a, unit::Operand b, TILEWRIGHT_MASKED) { \
        RegTensor<float> wide[2];                                                                 \
        const bool widens = a.size < dst.size;                                                    \
        if (widens) {                                                                             \
            unit::Convert(wide[0], a, {kLayout}, mask, site), a = wide[0];                        \
            unit::Convert(wide[1], b, {kLayout}, mask, site), b = wide[1];                        \
        }                                                                                         \
        unit::Compute("ExpSub", unit::Op::ExpSub, dst, a, b, {}, &mask, {}, site);                \
    }
TILEWRIGHT_REG_FUSED()
TILEWRIGHT_REG_FUSED(Fused)

template <class...> void Duplicate(unit::Operand dst, unit::Number scalar, TILEWRIGHT_SITE) {
    unit::Spread(dst, {}, false, scalar, nullptr, false, site);
}
template <class = DefaultType, MaskMergeMode kMode = MaskMergeMode::ZEROING, class...>
void Duplicate(unit::Operand dst, unit::Number scalar, TILEWRIGHT_MASKED) {
    unit::Spread(dst, {}, false, scalar, &mask, kMode == MaskMergeMode::MERGING, site);
}
template <class = DefaultType, HighLowPart kPart = HighLowPart::LOWEST,
          MaskMergeMode kMode = MaskMergeMode::ZEROING, class...>
void Duplicate(unit::Operand dst, unit::Operand src, TILEWRIGHT_MASKED) {
    unit::Spread(dst, src, kPart == HighLowPart::HIGHEST, {}, &mask, kMode == MaskMergeMode::MERGING,
                 site);
}

template <class = DefaultType, IndexOrder kOrder = IndexOrder::INCREASE_ORDER, class...>
void Arange(unit::Operand dst, unit::Number start, TILEWRIGHT_SITE) {
    unit::Count(dst, start, kOrder == IndexOrder::DECREASE_ORDER, site);
}

// Reductions. A call may name one type or two before its mode.
#define TILEWRIGHT_REG_FOLD(Name, type, groupBytes, ...)                                     \
    template <__VA_ARGS__ class...>                                                          \
    void Name(unit::Operand dst, unit::Operand src, TILEWRIGHT_MASKED) {                     \
        unit::Fold(#Name, int(type), groupBytes, dst, src, mask, site);                      \
    }                                                                                        \
    template <__VA_ARGS__ class, MaskMergeMode, class...>                                    \
    void Name(unit::Operand dst, unit::Operand src, TILEWRIGHT_MASKED) {                     \
        unit::Fold(#Name, int(type), groupBytes, dst, src, mask, site);                      \
    }                                                                                        \
    template <__VA_ARGS__ class, class, MaskMergeMode, class...>                             \
    void Name(unit::Operand dst, unit::Operand src, TILEWRIGHT_MASKED) {                     \
        unit::Fold(#Name, int(type), groupBytes, dst, src, mask, site);                      \
    }
TILEWRIGHT_REG_FOLD(Reduce, kType, 0, ReduceType kType = ReduceType::SUM, )
TILEWRIGHT_REG_FOLD(ReduceDataBlock, kType, 32, ReduceType kType = ReduceType::SUM, )
TILEWRIGHT_REG_FOLD(PairReduceElem, ReduceType::SUM, -1, PairReduce = PairReduce::SUM, )
TILEWRIGHT_REG_FOLD(ReduceSum, ReduceType::SUM, 0, )
TILEWRIGHT_REG_FOLD(ReduceMax, ReduceType::MAX, 0, )
TILEWRIGHT_REG_FOLD(ReduceMin, ReduceType::MIN, 0, )
TILEWRIGHT_REG_FOLD(ReduceSumWithDataBlock, ReduceType::SUM, 32, )
TILEWRIGHT_REG_FOLD(ReduceMaxWithDataBlock, ReduceType::MAX, 32, )
TILEWRIGHT_REG_FOLD(ReduceMinWithDataBlock, ReduceType::MIN, 32, )
TILEWRIGHT_REG_FOLD(PairReduceSum, ReduceType::SUM, -1, )

#define TILEWRIGHT_REG_REPACK(Name)                                                            \
    template <class = DefaultType, class = DefaultType, HighLowPart kPart = HighLowPart::LOWEST, \
              class...>                                                                        \
    void Name(unit::Operand dst, unit::Operand src, TILEWRIGHT_SITE) {                         \
        unit::Repack(dst, src, kPart == HighLowPart::HIGHEST, site);                           \
    }
TILEWRIGHT_REG_REPACK(Pack)
TILEWRIGHT_REG_REPACK(UnPack)

#define TILEWRIGHT_REG_ZIP(Name, unzips)                                                 \
    template <class...>                                                                  \
    void Name(unit::Operand first, unit::Operand second, unit::Operand a, unit::Operand b, \
              TILEWRIGHT_SITE) {                                                         \
        unit::Zip(unzips, first, second, a, b, site);                                    \
    }
TILEWRIGHT_REG_ZIP(Interleave, false)
TILEWRIGHT_REG_ZIP(DeInterleave, true)

template <class...>
void Gather(unit::Operand dst, unit::Operand src, unit::Operand indices, TILEWRIGHT_SITE) {
    unit::Permute(dst, src, indices, site);
}

#define TILEWRIGHT_REG_SQUEEZE(Together, Apart)                                                \
    template <class = DefaultType, GatherMaskMode kMode = GatherMaskMode::NO_STORE_REG, class...> \
    void Together(unit::Operand dst, unit::Operand src, TILEWRIGHT_MASKED) {                   \
        unit::Squeeze(dst, src, mask, kMode == GatherMaskMode::STORE_REG, site);               \
    }                                                                                          \
    template <class...> void Apart(unit::Operand dst, TILEWRIGHT_MASKED) {                     \
        unit::CountLanes(dst, mask, site);                                                     \
    }
TILEWRIGHT_REG_SQUEEZE(Squeeze, Unsqueeze)
TILEWRIGHT_REG_SQUEEZE(GatherMask, PrefixSum)

template <class, class, HistogramsBinType kBin, HistogramsType kType, class...>
void Histograms(unit::Operand dst, unit::Operand src, TILEWRIGHT_MASKED) {
    unit::Histogram(dst, src, kBin == HistogramsBinType::BIN1, kType == HistogramsType::ACCUMULATE,
                    mask, site);
}

}  // namespace AscendC::Reg
