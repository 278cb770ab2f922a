// Undocumented functions that the vendor's own operators call. Each is a documented API that
// takes raw pointers in place of tensors.
#pragma once

#include "../rounding.h"
#include "copies.h"
#include "shuffles.h"

namespace tilewright {

template <class T> AscendC::LocalTensor<T> LocalAt(const T* address) {
    return AscendC::LocalTensor<T>(Place{Place::kByAddress, int64_t(address)});
}

template <class T> AscendC::GlobalTensor<T> GlobalAt(T* address) {
    AscendC::GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(address);
    return tensor;
}

}  // namespace tilewright

// The kernel's side of the helpers that operator repositories share.
namespace Ops::Base {
template <class = void> constexpr uint32_t GetUbBlockSize() { return AscendC::ONE_BLK_SIZE; }
template <class = void> constexpr uint32_t GetVRegSize() { return AscendC::ONE_REPEAT_BYTE_SIZE; }
}  // namespace Ops::Base

namespace AscendC {

template <class T>
void DataCopyPadGm2UBImpl(T* dst, T* src, const DataCopyExtParams& params,
                          const DataCopyPadExtParams<T>& padding, TILEWRIGHT_SITE) {
    DataCopyPad(tilewright::LocalAt(dst), tilewright::GlobalAt(src), params, padding, site);
}

template <class T>
void DataCopyPadUB2GMImpl(T* dst, T* src, const DataCopyExtParams& params, TILEWRIGHT_SITE) {
    DataCopyPad(tilewright::GlobalAt(dst), tilewright::LocalAt(src), params, site);
}

template <class T>
void TransDataTo5HDImpl(T* const* dst, T* const* src, const TransDataTo5HDParams& params,
                        TILEWRIGHT_SITE) {
    LocalTensor<T> to[NCHW_CONV_ADDR_LIST_SIZE], from[NCHW_CONV_ADDR_LIST_SIZE];
    for (int n = 0; n < NCHW_CONV_ADDR_LIST_SIZE; ++n) {
        to[n] = tilewright::LocalAt(dst[n]);
        from[n] = tilewright::LocalAt(src[n]);
    }
    TransDataTo5HD(to, from, params, site);
}

// The toolkit's headers leak these names. Like the standard headers, they are declared only after a
// build has failed without them; see standard.h.
#ifdef TILEWRIGHT_STANDARD_HEADERS
constexpr uint32_t EIGHT = 8, SIXTEEN = 16;
#if __NPU_ARCH__ == 3510
constexpr uint32_t TWO = 2, THREE = 3, FOUR = 4;
#endif
#endif

// Promises about a queue's use, which let the device's compiler shorten its code.
struct TQueConfig {
    bool nd2nz = false, nz2nd = false, scmBlockGroup = false;
    uint32_t bufferLen = 0, bufferNumber = 0, consumerSize = 0;
    TPosition consumer[8] = {};
    bool enableStaticEvtId = false, enableLoopQueue = false;
};

}  // namespace AscendC
