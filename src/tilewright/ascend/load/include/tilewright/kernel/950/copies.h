// The 950's copies over several dimensions: NDDMA, and the loop mode of the usual ones.
#pragma once

#include "../copies.h"

namespace AscendC {

struct NdDmaConfig {
    static constexpr uint16_t unsetPad = 0xffff;
    bool isNearestValueMode = false;
    uint16_t loopLpSize = unsetPad, loopRpSize = unsetPad;
    bool ascOptimize = false;
};
inline constexpr NdDmaConfig kDefaultNdDmaConfig, kDefaultMultiCopyConfig;

// All count elements. Index 0 is the innermost loop.
template <uint8_t kRank> struct NdDmaLoopInfo {
    uint64_t loopSrcStride[kRank] = {};
    uint32_t loopDstStride[kRank] = {}, loopSize[kRank] = {};
    uint8_t loopLpSize[kRank] = {}, loopRpSize[kRank] = {};
};

template <class T, uint8_t kRank> struct NdDmaParams {
    NdDmaLoopInfo<kRank> loopInfo;
    T constantValue;
};

using MultiCopyConfig = NdDmaConfig;
template <uint8_t kRank> using MultiCopyLoopInfo = NdDmaLoopInfo<kRank>;
template <class T, uint8_t kRank> using MultiCopyParams = NdDmaParams<T, kRank>;

template <class T, uint8_t kRank, TILEWRIGHT_CONFIG(NdDmaConfig) kConfig = kDefaultNdDmaConfig>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
              const NdDmaParams<T, kRank>& params, TILEWRIGHT_SITE) {
    const auto padding = [](uint16_t configured, uint8_t own) -> int64_t {
        return configured == NdDmaConfig::unsetPad ? own : configured;
    };
    const NdDmaLoopInfo<kRank>& loops = params.loopInfo;
    const tilewright::Wire wire;
    wire.Begin("NdDma", site);
    Put(wire, dst), Put(wire, src), Put(wire, kConfig.isNearestValueMode);
    Put(wire, uint64_t(tilewright::ToBits(params.constantValue)));
    for (int n = kRank - 1; n >= 0; --n) {
        wire.Token("CopyLoop", {loops.loopSize[n], int64_t(loops.loopSrcStride[n]), loops.loopDstStride[n],
                                padding(kConfig.loopLpSize, loops.loopLpSize[n]),
                                padding(kConfig.loopRpSize, loops.loopRpSize[n])});
    }
    wire.End();
}

inline void NdDmaDci() {}  // its cache is not simulated

enum class DataCopyMVType { UB_TO_OUT, OUT_TO_UB };

struct LoopModeParams {
    uint32_t loop1Size, loop2Size;
    uint64_t loop1SrcStride, loop1DstStride, loop2SrcStride, loop2DstStride;

    constexpr LoopModeParams() : LoopModeParams(0, 0, 0, 0, 0, 0) {}
    constexpr LoopModeParams(uint32_t inner, uint32_t outer, uint64_t innerSrc, uint64_t innerDst,
                             uint64_t outerSrc, uint64_t outerDst)
        : loop1Size(inner), loop2Size(outer), loop1SrcStride(innerSrc), loop1DstStride(innerDst),
          loop2SrcStride(outerSrc), loop2DstStride(outerDst) {}
};

inline void SetLoopModePara(const LoopModeParams& p, DataCopyMVType type, TILEWRIGHT_SITE) {
    tilewright::core->copyLoops[int(type)] = {
        site,
        {p.loop1Size, p.loop2Size},
        {int64_t(p.loop1SrcStride), int64_t(p.loop2SrcStride)},
        {int64_t(p.loop1DstStride), int64_t(p.loop2DstStride)}};
}
inline void ResetLoopModePara(DataCopyMVType type) { tilewright::core->copyLoops[int(type)] = {}; }

}  // namespace AscendC
