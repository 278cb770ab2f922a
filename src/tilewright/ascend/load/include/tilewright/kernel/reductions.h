// Reductions of a tensor, of each repeat, of each block and of each pair.
#pragma once

#include "masks.h"

namespace AscendC {

enum class ReduceOrder { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };
enum class ReduceType { SUM, MAX, MIN };
inline void Put(tilewright::Wire wire, ReduceOrder order) {
    wire.Token("ReduceOrder", {int(order)});
}

template <class T, bool = true>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,
               int32_t count, TILEWRIGHT_SITE) {
    Send("ReduceSum", site, dst, src, work, tilewright::Count(count));
}

#define TILEWRIGHT_SOURCE_REPEAT                             \
    tilewright::Repeat {                                     \
        mask.InForce(true), repeat, 1, {1}, { srcRepStride } \
    }

template <class T>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,
               tilewright::Mask mask, int32_t repeat, int32_t srcRepStride, TILEWRIGHT_SITE) {
    Send("ReduceSum", site, dst, src, work, TILEWRIGHT_SOURCE_REPEAT);
}

#define TILEWRIGHT_EXTREME(Name)                                                                  \
    template <class T>                                                                            \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,   \
              int32_t count, bool calIndex = false, TILEWRIGHT_SITE) {                            \
        Send(#Name, site, dst, src, work, tilewright::Count(count), calIndex);                    \
    }                                                                                             \
    template <class T>                                                                            \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,   \
              tilewright::Mask mask, int32_t repeat, int32_t srcRepStride, bool calIndex = false, \
              TILEWRIGHT_SITE) {                                                                  \
        Send(#Name, site, dst, src, work, TILEWRIGHT_SOURCE_REPEAT, calIndex);                    \
    }
TILEWRIGHT_EXTREME(ReduceMax)
TILEWRIGHT_EXTREME(ReduceMin)

// These send the source's mask, repeats and strides as one Repeat, and then dstRepStride.
#define TILEWRIGHT_TENSORS const LocalTensor<T>&dst, const LocalTensor<T>&src
#define TILEWRIGHT_STRIDES int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride
#define TILEWRIGHT_PARTS                                                                       \
    dst, src,                                                                                  \
        tilewright::Repeat{mask.InForce(kSetMask), repeat, 1, {srcBlkStride}, {srcRepStride}}, \
        dstRepStride

template <class T, bool kSetMask = true>
void WholeReduceSum(TILEWRIGHT_TENSORS, tilewright::Mask mask, int32_t repeat, TILEWRIGHT_STRIDES,
                    TILEWRIGHT_SITE) {
    Send("WholeReduceSum", site, TILEWRIGHT_PARTS);
}

#define TILEWRIGHT_WHOLE_EXTREME(Name)                                                       \
    template <class T, bool kSetMask = true>                                                 \
    void Name(TILEWRIGHT_TENSORS, tilewright::Mask mask, int32_t repeat, TILEWRIGHT_STRIDES, \
              ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, TILEWRIGHT_SITE) {         \
        Send(#Name, site, TILEWRIGHT_PARTS, order);                                          \
    }
TILEWRIGHT_WHOLE_EXTREME(WholeReduceMax)
TILEWRIGHT_WHOLE_EXTREME(WholeReduceMin)

// Here the repeats come before the mask.
#define TILEWRIGHT_PARTIAL(Name)                                                             \
    template <class T, bool kSetMask = true>                                                 \
    void Name(TILEWRIGHT_TENSORS, int32_t repeat, tilewright::Mask mask, TILEWRIGHT_STRIDES, \
              TILEWRIGHT_SITE) {                                                             \
        Send(#Name, site, TILEWRIGHT_PARTS);                                                 \
    }
TILEWRIGHT_PARTIAL(BlockReduceSum)
TILEWRIGHT_PARTIAL(BlockReduceMax)
TILEWRIGHT_PARTIAL(BlockReduceMin)
TILEWRIGHT_PARTIAL(PairReduceSum)

// The names of CANN 9.1.

template <ReduceType kType, class T, class = T, bool kSetMask = true>
void ReduceRepeat(TILEWRIGHT_TENSORS, tilewright::Mask mask, int32_t repeat, TILEWRIGHT_STRIDES,
                  ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, TILEWRIGHT_SITE) {
    if (kType == ReduceType::SUM) Send("WholeReduceSum", site, TILEWRIGHT_PARTS);
    else
        Send(kType == ReduceType::MAX ? "WholeReduceMax" : "WholeReduceMin", site, TILEWRIGHT_PARTS,
             order);
}

template <ReduceType kType, class T, class = T, bool kSetMask = true>
void ReduceDataBlock(TILEWRIGHT_TENSORS, tilewright::Mask mask, int32_t repeat, TILEWRIGHT_STRIDES,
                     TILEWRIGHT_SITE) {
    const char* rows[] = {"BlockReduceSum", "BlockReduceMax", "BlockReduceMin"};
    Send(rows[int(kType)], site, TILEWRIGHT_PARTS);
}

template <ReduceType kType, class T, class = T, bool kSetMask = true>
void ReducePairElem(TILEWRIGHT_TENSORS, tilewright::Mask mask, int32_t repeat, TILEWRIGHT_STRIDES,
                    TILEWRIGHT_SITE) {
    static_assert(kType == ReduceType::SUM, "pairs can only be added");
    Send("PairReduceSum", site, TILEWRIGHT_PARTS);
}

}  // namespace AscendC
