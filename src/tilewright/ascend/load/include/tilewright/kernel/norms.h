// The high-level APIs for normalisation.
#pragma once

#include "library.h"

namespace tilewright {

template <class Tiling> Matrix NormShape(const Tiling& t) {
    return {t.bLength * t.sLength, t.hLength, t.originalHLength ? t.originalHLength : t.hLength};
}

}  // namespace tilewright

namespace AscendC {

TILEWRIGHT_MAYBE_TMP(RmsNorm, (class T, bool = false),
                     (const LocalTensor<T>& dst, const LocalTensor<T>& src,
                      const LocalTensor<T>& gamma),
                     (tilewright::NonDeduced<T> epsilon, const RmsNormTiling& tiling,
                      TILEWRIGHT_SITE),
                     "RmsNorm", site, dst, src, gamma, epsilon, tilewright::NormShape(tiling))

TILEWRIGHT_MAYBE_TMP(LayerNorm, (class T, bool = false),
                     (const LocalTensor<T>& dst, const LocalTensor<T>& means,
                      const LocalTensor<T>& variances, const LocalTensor<T>& src,
                      const LocalTensor<T>& gamma, const LocalTensor<T>& beta),
                     (tilewright::NonDeduced<T> epsilon, const LayerNormTiling& tiling,
                      TILEWRIGHT_SITE),
                     "LayerNorm", site, dst, means, variances, src, gamma, beta, epsilon,
                     tilewright::NormShape(tiling), false)

struct LayerNormPara {
    uint32_t aLength, rLength, rLengthWithPadding;
};
struct LayerNormConfig {
    bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false, isOutputRstd = true;
};
constexpr LayerNormConfig LNCFG_NORM;

#define TILEWRIGHT_WEIGHTS \
    tilewright::TensorOr<kConfig.isNoGamma>(gamma, 1), tilewright::TensorOr<kConfig.isNoBeta>(beta, 0)

TILEWRIGHT_MAYBE_TMP(LayerNorm,
                     (class U, class T, bool = false, TILEWRIGHT_CONFIG(LayerNormConfig) kConfig = LNCFG_NORM),
                     (const LocalTensor<T>& dst, const LocalTensor<float>& means,
                      const LocalTensor<float>& rstds, const LocalTensor<T>& src,
                      const LocalTensor<U>& gamma, const LocalTensor<U>& beta, float epsilon),
                     (const LayerNormPara& p, const LayerNormSeparateTiling&, TILEWRIGHT_SITE),
                     "LayerNorm", site, dst, means, rstds, src, TILEWRIGHT_WEIGHTS, epsilon,
                     p.aLength, p.rLengthWithPadding, p.rLength, kConfig.isOutputRstd)

struct NormalizePara {
    uint32_t aLength, rLength, rLengthWithPadding;
};
struct NormalizeConfig {
    ReducePattern reducePattern = ReducePattern::AR;
    int32_t aLength = -1;
    bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false;
};
constexpr NormalizeConfig NLCFG_NORM;

TILEWRIGHT_MAYBE_TMP(Normalize,
                     (class U, class T, bool = false, TILEWRIGHT_CONFIG(NormalizeConfig) kConfig = NLCFG_NORM),
                     (const LocalTensor<T>& dst, const LocalTensor<float>& rstds,
                      const LocalTensor<float>& means, const LocalTensor<float>& variances,
                      const LocalTensor<T>& src, const LocalTensor<U>& gamma,
                      const LocalTensor<U>& beta),
                     (float epsilon, const NormalizePara& p, TILEWRIGHT_SITE), "Normalize", site,
                     dst, rstds, means, variances, src, TILEWRIGHT_WEIGHTS, epsilon, p.aLength,
                     p.rLengthWithPadding, p.rLength)

TILEWRIGHT_MAYBE_TMP(DeepNorm, (class T, bool = false, bool = false),
                     (const LocalTensor<T>& dst, const LocalTensor<T>& means,
                      const LocalTensor<T>& variances, const LocalTensor<T>& src,
                      const LocalTensor<T>& sublayer, const LocalTensor<T>& beta,
                      const LocalTensor<T>& gamma),
                     (tilewright::NonDeduced<T> alpha, tilewright::NonDeduced<T> epsilon,
                      const DeepNormTiling& tiling, TILEWRIGHT_SITE),
                     "DeepNorm", site, dst, means, variances, src, sublayer, gamma, beta, alpha,
                     epsilon, tilewright::NormShape(tiling))

struct LayerNormGradShapeInfo {
    DataFormat dataFormat = DataFormat::ND;
};
TILEWRIGHT_MAYBE_TMP(LayerNormGrad, (class T, bool = false),
                     (const LocalTensor<T>& dst, const LocalTensor<T>& standardised,
                      const LocalTensor<T>& grad, const LocalTensor<T>& src,
                      const LocalTensor<T>& variances, const LocalTensor<T>& means,
                      const LocalTensor<T>& gamma),
                     (tilewright::NonDeduced<T> epsilon, const LayerNormGradTiling& tiling,
                      const LayerNormGradShapeInfo& = {}, TILEWRIGHT_SITE),
                     "LayerNormGrad", site, dst, standardised, grad, src, variances, means, gamma,
                     epsilon, tilewright::NormShape(tiling))

TILEWRIGHT_MAYBE_TMP(LayerNormGradBeta, (class T, bool = false),
                     (const LocalTensor<T>& dgamma, const LocalTensor<T>& dbeta,
                      const LocalTensor<T>& standardised, const LocalTensor<T>& grad),
                     (const LayerNormGradBetaTiling& tiling, TILEWRIGHT_SITE), "LayerNormGradBeta",
                     site, dgamma, dbeta, standardised, grad, tilewright::NormShape(tiling))

struct WelfordUpdateParam {
    uint32_t rnLength, abLength, abComputeLength;
    float nRec;
};
struct WelfordUpdateConfig {
    bool isInplace = false;
};
constexpr WelfordUpdateConfig WFUPDATE_DEFAULT_CFG;

TILEWRIGHT_MAYBE_TMP(WelfordUpdate,
                     (class T, class U, bool = false,
                      const WelfordUpdateConfig& kConfig = WFUPDATE_DEFAULT_CFG),
                     (const LocalTensor<U>& means, const LocalTensor<U>& squares,
                      const LocalTensor<U>& oldMeans, const LocalTensor<U>& oldSquares,
                      const LocalTensor<T>& src),
                     (const WelfordUpdateParam& p, TILEWRIGHT_SITE), "WelfordUpdate", site, means,
                     squares, oldMeans, oldSquares, src, p.nRec, p.abComputeLength,
                     kConfig.isInplace ? p.abLength - p.abComputeLength : 0)

struct WelfordFinalizePara {
    uint32_t rnLength, abLength, headCount, headCountLength, tailCount, tailCountLength;
    float abRec, rRec, rRecWithCorrection;
};
struct WelfordFinalizeConfig {
    bool isCorrection = false;
};
constexpr WelfordFinalizeConfig WFFINALIZE_DEFAULT_CFG;

#define TILEWRIGHT_FINALIZE_HEAD \
    (bool = false, const WelfordFinalizeConfig& = WFFINALIZE_DEFAULT_CFG)
#define TILEWRIGHT_FINALIZE_TENSORS                                      \
    const LocalTensor<float>&mean, const LocalTensor<float>&variance, \
        const LocalTensor<float>&means, const LocalTensor<float>&squares

TILEWRIGHT_MAYBE_TMP(WelfordFinalize, TILEWRIGHT_FINALIZE_HEAD,
                     (TILEWRIGHT_FINALIZE_TENSORS, const LocalTensor<int32_t>& counts),
                     (const WelfordFinalizePara& p, TILEWRIGHT_SITE), "WelfordFinalize", site, mean,
                     variance, means, squares, p.abLength, p.rRec, p.rRec, counts, 0, 0)

// Without a tail every lane has taken in rnLength elements.
TILEWRIGHT_WITH_SCRATCH(WelfordFinalize, TILEWRIGHT_FINALIZE_HEAD, (TILEWRIGHT_FINALIZE_TENSORS),
                        (const WelfordFinalizePara& p, TILEWRIGHT_SITE), {
                            const bool hasTail = p.tailCount && p.tailCountLength;
                            scratch.Run("WelfordFinalize", site, mean, variance, means, squares,
                                        p.abLength, hasTail ? p.rRec : p.abRec / p.rnLength, p.rRec,
                                        hasTail ? p.headCount : p.rnLength,
                                        hasTail ? p.tailCountLength : 0, p.tailCount);
                        })

}  // namespace AscendC
