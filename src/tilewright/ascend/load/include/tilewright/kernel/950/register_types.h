// Registers, masks and vector functions.
#pragma once

#include "../addresses.h"
#include "../reductions.h"
#include "../vector.h"
#include "register_unit.h"

// A build defines __simd_vf__ as a mark, and opens a Scope in each function that has it.
#ifndef __simd_vf__
#define __simd_vf__
#endif
#define __simd_callee__
#define __no_simd_vf_fusion__
#define __local_mem__
#define __VEC_SCOPE__ if (const ::tilewright::reg::Scope tilewright_scope; true)

struct dim3;

namespace tilewright {
template <class... Args> constexpr bool kStartsThreads = false;
template <class First, class... Rest>
constexpr bool kStartsThreads<First, Rest...> = std::is_same_v<std::decay_t<First>, dim3>;

// An argument such as tensor(i) is read by the scalar pipe, before the function starts.
template <class T> decltype(auto) Evaluated(T& argument) {
    using Value = typename Plain<T>::type;
    if constexpr (std::is_same_v<Value, T>) return argument;
    else return Value(argument);
}

template <auto kFunction, class... Args> void CallVectorFunction(Site site, Args&&... args) {
    const reg::Scope scope(site);  // older code does not mark the function itself
    kFunction(args...);
}
}  // namespace tilewright

#define TILEWRIGHT_VF_CALL(Name)                                             \
    template <auto kFunction, class... Args,                                 \
              std::enable_if_t<!tilewright::kStartsThreads<Args...>, int> = 0> \
    void Name(Args&&... args) {                                              \
        using namespace tilewright;                                          \
        CallVectorFunction<kFunction>(TILEWRIGHT_CALLER, Evaluated(args)...); \
    }
TILEWRIGHT_VF_CALL(asc_vf_call)

namespace AscendC {

using ::asc_vf_call;
TILEWRIGHT_VF_CALL(VF_CALL)

constexpr uint32_t VECTOR_REG_WIDTH = 256, VECTOR_REG_WIDTH_2XVL = 512;
constexpr uint32_t GetVecLen() { return VECTOR_REG_WIDTH; }

// The bytes that Squeeze and StoreUnAlign have appended. To know them, the scalar pipe must wait
// for the vector pipe.
template <SpecialPurposeReg> int64_t GetSpr(TILEWRIGHT_SITE) {
    Send("GetSpr", site);
    return tilewright::core->squeezedBytes;
}
template <SpecialPurposeReg> void ClearSpr() { tilewright::core->squeezedBytes = 0; }

namespace Reg {

namespace unit = tilewright::reg;
using AscendC::ClearSpr, AscendC::GetSpr;

template <class T, const RegTrait& kTrait = RegTraitNumOne> struct RegTensor {
    using ActualT = T;
    using RegType = unit::Register;
    static constexpr RegTrait trait = kTrait;
    static constexpr int REG_NUM = kTrait.REG_NUM;

    RegType reg[REG_NUM];
};

struct MaskReg : unit::Predicate {};
struct UnalignReg : unit::PartialBlock {};
using UnalignRegForLoad = UnalignReg;
using UnalignRegForStore = UnalignReg;

struct AddrReg {
    int64_t bytes = 0;
};

template <class T>
AddrReg CreateAddrReg(uint16_t i0, uint32_t stride0, uint16_t i1 = 0, uint32_t stride1 = 0,
                      uint16_t i2 = 0, uint32_t stride2 = 0, uint16_t i3 = 0, uint32_t stride3 = 0) {
    const int32_t elements = i0 * stride0 + i1 * stride1 + i2 * stride2 + i3 * stride3;
    return {tilewright::BytesOf<T>(elements)};
}

template <class T, const RegTrait& kTrait = RegTraitNumOne>
MaskReg UpdateMask(uint32_t& remaining, TILEWRIGHT_SITE) {
    MaskReg mask;
    unit::MakeTailMask(mask, remaining, sizeof(T) / kTrait.REG_NUM, site);
    return mask;
}

template <class T, MaskPattern kPattern = MaskPattern::ALL, const RegTrait& kTrait = RegTraitNumOne>
MaskReg CreateMask(TILEWRIGHT_SITE) {
    MaskReg mask;
    unit::MakeMask(mask, kPattern, sizeof(T) / kTrait.REG_NUM, site);
    return mask;
}

// From the register that SetVectorMask writes.
template <class T> MaskReg MoveMask(TILEWRIGHT_SITE) {
    MaskReg mask;
    unit::MaskFromBits(mask, {}, 0, sizeof(T), site);
    return mask;
}

template <class, int16_t kRun, class...>
void MaskGenWithRegTensor(MaskReg& dst, unit::Operand src, TILEWRIGHT_SITE) {
    unit::MaskFromBits(dst, src, kRun, src.size, site);
}

// The calls on masks. Each has an old name too, which starts with Mask.
#define TILEWRIGHT_MASK_LOGIC(Name, op)                                                     \
    inline void Name(MaskReg& dst, const MaskReg& a, const MaskReg& b, const MaskReg& mask, \
                     TILEWRIGHT_SITE) {                                                     \
        unit::CombineMasks(unit::Op::op, dst, a, b, &mask, site);                           \
    }
#define TILEWRIGHT_MASK_ZIP(Name, unzips)                                               \
    template <class T>                                                                  \
    void Name(MaskReg& first, MaskReg& second, const MaskReg& a, const MaskReg& b,      \
              TILEWRIGHT_SITE) {                                                        \
        unit::ZipMasks(unzips, sizeof(T), first, second, a, b, site);                   \
    }
#define TILEWRIGHT_MASK_REPACK(Name, packs)                                     \
    template <HighLowPart kPart = HighLowPart::LOWEST>                          \
    void Name(MaskReg& dst, const MaskReg& src, TILEWRIGHT_SITE) {              \
        unit::RepackMask(packs, dst, src, kPart == HighLowPart::HIGHEST, site); \
    }
#define TILEWRIGHT_MASK_CALLS(prefix, Moving, Select)                                          \
    TILEWRIGHT_MASK_LOGIC(prefix##And, And)                                                    \
    TILEWRIGHT_MASK_LOGIC(prefix##Or, Or)                                                      \
    TILEWRIGHT_MASK_LOGIC(prefix##Xor, Xor)                                                    \
    TILEWRIGHT_MASK_ZIP(prefix##Interleave, false)                                             \
    TILEWRIGHT_MASK_ZIP(prefix##DeInterleave, true)                                            \
    TILEWRIGHT_MASK_REPACK(prefix##Pack, true)                                                 \
    TILEWRIGHT_MASK_REPACK(prefix##UnPack, false)                                              \
    inline void prefix##Not(MaskReg& dst, const MaskReg& src, const MaskReg& mask,             \
                            TILEWRIGHT_SITE) {                                                 \
        unit::CombineMasks(unit::Op::Not, dst, src, src, &mask, site);                         \
    }                                                                                          \
    inline void Moving(MaskReg& dst, const MaskReg& src, const MaskReg& mask, TILEWRIGHT_SITE) { \
        unit::CombineMasks(unit::Op::Move, dst, src, src, &mask, site);                        \
    }                                                                                          \
    inline void Moving(MaskReg& dst, const MaskReg& src, TILEWRIGHT_SITE) {                    \
        unit::CombineMasks(unit::Op::Move, dst, src, src, nullptr, site);                      \
    }                                                                                          \
    inline void Select(MaskReg& dst, const MaskReg& a, const MaskReg& b, const MaskReg& mask,  \
                       TILEWRIGHT_SITE) {                                                      \
        unit::SelectMasks(dst, a, b, mask, site);                                              \
    }
TILEWRIGHT_MASK_CALLS(, Move, Select)
TILEWRIGHT_MASK_CALLS(Mask, MaskMov, MaskSel)

template <MemType kEarlier, MemType kLater> void LocalMemBar(TILEWRIGHT_SITE) {
    unit::Fence(kEarlier, kLater, site);
}

}  // namespace Reg
}  // namespace AscendC

// The compiler's own names for UpdateMask.
using vector_bool = AscendC::Reg::MaskReg;
inline constexpr struct PostUpdate {} POST_UPDATE;
inline constexpr struct AllLanes {} PAT_ALL;
#define TILEWRIGHT_PLT(bits)                                                     \
    inline vector_bool plt_b##bits(uint32_t& count, PostUpdate, TILEWRIGHT_SITE) { \
        return AscendC::Reg::UpdateMask<uint##bits##_t>(count, site);            \
    }                                                                            \
    inline vector_bool pset_b##bits(AllLanes) { return AscendC::Reg::CreateMask<uint##bits##_t>(); }
TILEWRIGHT_PLT(8)
TILEWRIGHT_PLT(16)
TILEWRIGHT_PLT(32)
