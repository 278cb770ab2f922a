// SoftMax and its relatives.
#pragma once

#include "library.h"

namespace AscendC {

struct SoftMaxShapeInfo {
    uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0;
};
struct SoftMaxParams {
    uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0, loopCnt = 1, splitMeanCnt = 8;
    float alpha = 0.9375;
};
enum class SoftmaxMode { SOFTMAX_NORMAL, SOFTMAX_OUTPUT_WITHOUT_BRC };
struct SoftmaxConfig {
    bool isCheckTiling = true;
    uint32_t oriSrcM = 0, oriSrcK = 0;
    SoftmaxMode mode = SoftmaxMode::SOFTMAX_NORMAL;
};
constexpr SoftmaxConfig SOFTMAX_DEFAULT_CFG;

template <class... Options>
constexpr SoftMaxTiling SoftMaxFlashV2TilingFunc(const SoftMaxShapeInfo& shape, Options...) {
    return {shape.srcM, shape.srcK};
}

}  // namespace AscendC

namespace tilewright {

// The shape is that of the call, or else the source's own, or else the tiling's.
template <bool kIsNz>
Matrix SoftmaxShape(const AscendC::SoftMaxShapeInfo& given, const HasShape& src,
                    const SoftMaxTiling& tiling) {
    if (kIsNz) Missing("SoftMax and its relatives in the NZ format");
    if (given.srcM && given.srcK) return {given.srcM, given.srcK, given.oriSrcK};
    const AscendC::ShapeInfo own = src.GetShapeInfo();
    if (!own.shapeDim) return {tiling.srcM, tiling.srcK, tiling.srcK};
    const uint32_t pitch = own.shape[own.shapeDim - 1];
    return {GetShapeSize(own) / pitch, pitch, own.originalShape[own.originalShapeDim - 1]};
}

}  // namespace tilewright

namespace AscendC {

#define TILEWRIGHT_SOFTMAX_OPTIONS \
    bool = false, bool = false, bool kIsNz = false, const SoftmaxConfig &kConfig = SOFTMAX_DEFAULT_CFG
#define TILEWRIGHT_SOFTMAX_TAIL \
    const SoftMaxTiling &tiling, const SoftMaxShapeInfo &shape = {}, TILEWRIGHT_SITE
#define TILEWRIGHT_SOFTMAX_SHAPE tilewright::SoftmaxShape<kIsNz>(shape, src, tiling)

TILEWRIGHT_MAYBE_TMP(SoftMax,
                     (class T, bool = false, bool = false, const SoftmaxConfig& = SOFTMAX_DEFAULT_CFG),
                     (const LocalTensor<T>& dst, const LocalTensor<T>& src),
                     (TILEWRIGHT_SOFTMAX_TAIL), "SoftMax", site, dst, src,
                     tilewright::SoftmaxShape<false>(shape, src, tiling))

// The statistics of half may be float. A call may name either type first.
#define TILEWRIGHT_WITH_STATISTICS(Name, options)                                               \
    TILEWRIGHT_MAYBE_TMP(Name, (class = void, TILEWRIGHT_LIST options, class T, class U),       \
                         (const LocalTensor<T>& dst, const LocalTensor<U>& sums,                \
                          const LocalTensor<U>& maxima, const LocalTensor<T>& src),             \
                         (TILEWRIGHT_SOFTMAX_TAIL), #Name, site, dst, src,                      \
                         TILEWRIGHT_SOFTMAX_SHAPE, sums, maxima)
TILEWRIGHT_WITH_STATISTICS(SoftMax, (TILEWRIGHT_SOFTMAX_OPTIONS))
TILEWRIGHT_WITH_STATISTICS(SimpleSoftMax, (TILEWRIGHT_SOFTMAX_OPTIONS))
TILEWRIGHT_WITH_STATISTICS(LogSoftMax, (bool = false, bool kIsNz = false))

#define TILEWRIGHT_SOFTMAX_GRAD(Name, after, isFront)                                         \
    TILEWRIGHT_MAYBE_TMP(                                                                     \
        Name, (class T, bool = false, bool kIsNz = false),                                    \
        (const LocalTensor<T>& dst, const LocalTensor<T>& grad, const LocalTensor<T>& src),   \
        after, "SoftmaxGrad", site, dst, grad, src, TILEWRIGHT_SOFTMAX_SHAPE, isFront)
TILEWRIGHT_SOFTMAX_GRAD(SoftmaxGrad,
                        (const SoftMaxTiling& tiling, bool isFront = false,
                         const SoftMaxShapeInfo& shape = {}, TILEWRIGHT_SITE),
                        isFront)
TILEWRIGHT_SOFTMAX_GRAD(SoftmaxGradFront, (TILEWRIGHT_SOFTMAX_TAIL), true)

template <class T, class U, bool kIsNz = false, uint8_t kStepMode = 0>
bool AdjustSoftMaxRes(const LocalTensor<T>& src, const LocalTensor<U>& maxima, uint32_t from,
                      tilewright::NonDeduced<T> to, const SoftMaxShapeInfo& shape, TILEWRIGHT_SITE) {
    Send("AdjustSoftMaxRes", site, src, maxima, tilewright::SoftmaxShape<kIsNz>(shape, src, {}),
         kStepMode == 0, from, to);
    return tilewright::ReceiveWord();
}

// `last` is what only an update uses.
#define TILEWRIGHT_FLASH_V2(own, last)                                                            \
    TILEWRIGHT_WITH_SCRATCH(                                                                      \
        SoftmaxFlashV2,                                                                           \
        (class = void, bool kUpdates = false, TILEWRIGHT_SOFTMAX_OPTIONS, class T, class U),      \
        (const LocalTensor<T>& dst, TILEWRIGHT_LIST own const LocalTensor<U>& sums,               \
         const LocalTensor<U>& maxima, const LocalTensor<T>& src, const LocalTensor<T>& rescale,  \
         const LocalTensor<U>& oldSums, const LocalTensor<U>& oldMaxima),                         \
        (TILEWRIGHT_SOFTMAX_TAIL), {                                                              \
            const auto run = [&](const auto&... more) {                                           \
                scratch.Run("SoftmaxFlashV2", site, dst, src, TILEWRIGHT_SOFTMAX_SHAPE,           \
                            kConfig.mode == SoftmaxMode::SOFTMAX_NORMAL, sums, maxima, more...);  \
            };                                                                                    \
            kUpdates ? run(rescale, oldSums, TILEWRIGHT_LIST last) : run();                       \
        })
TILEWRIGHT_FLASH_V2((), (oldMaxima))
TILEWRIGHT_FLASH_V2((const LocalTensor<U>& ownMaxima, ), (oldMaxima, ownMaxima))

TILEWRIGHT_WITH_SCRATCH(
    SoftmaxFlashV3, (class T, class U, bool kUpdates = false, TILEWRIGHT_SOFTMAX_OPTIONS),
    (const LocalTensor<T>& dst, const LocalTensor<U>& means, const LocalTensor<U>& sums,
     const LocalTensor<U>& maxima, const LocalTensor<T>& src, const LocalTensor<T>& rescale,
     const LocalTensor<U>& oldMeans, const LocalTensor<U>& oldSums, const LocalTensor<U>& oldMaxima),
    (const SoftMaxTiling&, const SoftMaxParams& p, TILEWRIGHT_SITE), {
        const auto run = [&](const auto&... more) {
            scratch.Run("SoftmaxFlashV3", site, dst, src, p.srcM, p.srcK, p.alpha, p.loopCnt, means,
                        sums, maxima, more...);
        };
        kUpdates ? run(rescale, oldMeans, oldSums, oldMaxima) : run();
    })

}  // namespace AscendC
