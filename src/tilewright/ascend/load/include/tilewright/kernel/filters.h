// The high-level APIs that choose among elements.
#pragma once

#include "library.h"

namespace AscendC {

struct TopKInfo {
    int32_t outter = 1, inner, n;
};

TILEWRIGHT_MAYBE_TMP(TopK,
                     (class T, bool kHasLabels = false, bool kHasFinished = false, bool = false,
                      TopKMode kMode = TopKMode::TOPK_NORMAL),
                     (const LocalTensor<T>& values, const LocalTensor<int32_t>& indices,
                      const LocalTensor<T>& src, const LocalTensor<int32_t>& labels,
                      const LocalTensor<bool>& finished),
                     (int32_t k, const TopkTiling&, const TopKInfo& p, bool isLargest = true,
                      TILEWRIGHT_SITE),
                     "TopK", site, values, indices, src, tilewright::TensorOr<!kHasLabels>(labels, 0),
                     tilewright::TensorOr<!kHasFinished>(finished, 0), k, p.outter, p.inner, p.n,
                     isLargest, kMode == TopKMode::TOPK_NSMALL)

struct SelectWithBytesMaskShapeInfo {
    uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0;
};

#define TILEWRIGHT_SELECT_BY_NUMBERS(Name, First, Second)                                        \
    template <class T, class U, bool = true>                                                     \
    void Name(const LocalTensor<T>& dst, const First& ifClear, const Second& ifSet,              \
              const LocalTensor<U>& mask, const LocalTensor<uint8_t>& tmp,                       \
              const SelectWithBytesMaskShapeInfo& p, TILEWRIGHT_SITE) {                          \
        tilewright::Scratch{&tmp}.Run("SelectWithBytesMask", site, dst, ifClear, ifSet, mask,    \
                                      p.firstAxis, p.srcLastAxis, p.maskLastAxis);               \
    }
TILEWRIGHT_SELECT_BY_NUMBERS(Select, LocalTensor<T>, tilewright::NonDeduced<T>)
TILEWRIGHT_SELECT_BY_NUMBERS(Select, tilewright::NonDeduced<T>, LocalTensor<T>)
TILEWRIGHT_SELECT_BY_NUMBERS(SelectWithBytesMask, LocalTensor<T>, tilewright::NonDeduced<T>)
TILEWRIGHT_SELECT_BY_NUMBERS(SelectWithBytesMask, tilewright::NonDeduced<T>, LocalTensor<T>)

struct DropOutShapeInfo {
    uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0;
};

// Modes 1 and 2 have a byte for each element, and 3 and 4 a bit. In mode 0 the shapes tell.
TILEWRIGHT_MAYBE_TMP(DropOut, (class T, bool = false, uint32_t kMode = 0),
                     (const LocalTensor<T>& dst, const LocalTensor<T>& src,
                      const LocalTensor<uint8_t>& mask),
                     (float keepProb, const DropOutShapeInfo& p, TILEWRIGHT_SITE), "DropOut", site,
                     dst, src, mask, keepProb, p.firstAxis, p.srcLastAxis, p.maskLastAxis,
                     kMode ? kMode > 2 : p.maskLastAxis < p.srcLastAxis)

}  // namespace AscendC
