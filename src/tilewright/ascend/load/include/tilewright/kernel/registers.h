// The vector unit's registers: the comparison mask, the results of reductions, and saturation.
#pragma once

#include "internals.h"

namespace AscendC {

template <class T, bool kSetMask = true>
void Compare(const LocalTensor<T>& a, const LocalTensor<T>& b, CMPMODE mode, tilewright::Mask mask,
             const BinaryRepeatParams& p, TILEWRIGHT_SITE) {
    const tilewright::Repeat once{mask.InForce(kSetMask), 1, 2,
                                  {p.src0BlkStride.Use("src0BlkStride"),
                                   p.src1BlkStride.Use("src1BlkStride")}};
    Send("CompareToRegister", site, a, b, mode, once);
}

template <class T> void SetCmpMask(const LocalTensor<T>& src, TILEWRIGHT_SITE) {
    Send("SetCmpMask", site, src);
}
template <class T> void GetCmpMask(const LocalTensor<T>& dst, TILEWRIGHT_SITE) {
    Send("GetCmpMask", site, dst);
}

// The register holds the bits themselves, or else their address.
template <class T, SELMODE kMode>
void Select(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b,
            int64_t repeat, const BinaryRepeatParams& params, TILEWRIGHT_SITE) {
    const auto extent = tilewright::Repeat::Of(tilewright::Mask(0).InForce(false), repeat, params, site);
    if (kMode == SELMODE::VSEL_CMPMASK_SPR) return Send("SelectByRegister", site, dst, a, b, extent);
    Send("ReadCmpMask", site);
    const int64_t address = tilewright::UbAddress(uint32_t(tilewright::ReceiveWord()));
    const LocalTensor<uint8_t> bits(tilewright::Place{tilewright::Place::kByAddress, address});
    Send("Select", site, dst, bits, a, b, kMode, extent);
}

// The register holds the scalar.
template <class T, class U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src,
            int64_t repeat, const BinaryRepeatParams& params, TILEWRIGHT_SITE) {
    Send("ReadCmpMask", site);
    Select<T, U, false>(dst, bits, src, tilewright::FromBits<T>(tilewright::ReceiveWord()),
                        SELMODE::VSEL_TENSOR_SCALAR_MODE, MASK_PLACEHOLDER, repeat, params, site);
}

// Without a type it gives the register's bits.
template <class T = int64_t> T GetAccVal(TILEWRIGHT_SITE) {
    Send("GetAccVal", site);
    return tilewright::FromBits<T>(tilewright::ReceiveWord());
}
template <class T> T GetReduceRepeatSumSpr(TILEWRIGHT_SITE) { return GetAccVal<T>(site); }

// The index is an integer's bits.
template <class T> void GetReduceMaxMinCount(T& value, T& index, TILEWRIGHT_SITE) {
    Send("GetReduceMaxMinCount", site);
    const int64_t word = tilewright::ReceiveWord();
    value = tilewright::FromBits<T>(word);
    index = tilewright::FromBits<T>(word >> 32);
}
template <class T> void GetReduceRepeatMaxMinSpr(T& value, T& index, TILEWRIGHT_SITE) {
    GetReduceMaxMinCount(value, index, site);
}

// A kernel starts with casts to integers that saturate, and floats that do not.
enum class SaturationMode : uint8_t { FLOAT, CAST };
template <SaturationMode kMode> bool GetSaturationFlag() {
    return kMode == SaturationMode::FLOAT ? tilewright::core->saturatesHalves
                                          : !tilewright::core->wrapsCasts;
}
template <SaturationMode kMode> void SetSaturationFlag(bool saturates, TILEWRIGHT_SITE) {
    if (kMode == SaturationMode::FLOAT) tilewright::core->saturatesHalves = saturates;
    else tilewright::core->wrapsCasts = !saturates;
    Send("SetSaturationFlag", site, tilewright::core->saturatesHalves, !tilewright::core->wrapsCasts);
}
inline void AscendCUtils::SetOverflow(uint64_t givesInfinity, tilewright::Site site) {
    SetSaturationFlag<SaturationMode::FLOAT>(givesInfinity != 1, site);
}

// The flag of Core behind one bit of the control register. Flags start false, so a bit that starts
// set (StartsSet) is its flag's opposite. A 910B has only bit 48.
template <int kFirst, int kLast> bool& ControlFlag() {
    tilewright::Core& core = *tilewright::core;
    constexpr bool kExists = kFirst == kLast && (kFirst == 48 || __NPU_ARCH__ == 3510);
    switch (kExists ? kFirst : 0) {
        case 48: return core.saturatesHalves;
        case 50: return core.keepsNanInFloat8;
        case 53: return core.saturatesIntegers;
        case 59: return core.wrapsCasts;
        case 60: return core.castsChooseSaturation;
        default: tilewright::Missing("these bits of the control register");
    }
}
constexpr bool StartsSet(int bit) { return bit == 48 || bit == 60; }

template <int8_t kFirst, int8_t kLast> void SetCtrlSpr(int64_t value, TILEWRIGHT_SITE) {
    ControlFlag<kFirst, kLast>() = bool(value) != StartsSet(kFirst);
    SetSaturationFlag<SaturationMode::FLOAT>(tilewright::core->saturatesHalves, site);
}
template <int8_t kFirst, int8_t kLast> int64_t GetCtrlSpr() {
    return ControlFlag<kFirst, kLast>() != StartsSet(kFirst);
}
template <int8_t kFirst, int8_t kLast> void ResetCtrlSpr(TILEWRIGHT_SITE) {
    SetCtrlSpr<kFirst, kLast>(StartsSet(kFirst), site);
}

}  // namespace AscendC
