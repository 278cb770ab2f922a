// APIs that are not simulated. They are declared, because a kernel may name one in a branch that
// it does not take. A call that is reached ends the run, and names the API.
#pragma once

#include "language.h"

#define TILEWRIGHT_MISSING(Name)                                                  \
    template <class..., class... Args> int64_t Name(const Args&...) {             \
        tilewright::Missing(#Name);                                               \
    }                                                                             \
    template <auto, class..., class... Args> int64_t Name(const Args&...) {       \
        tilewright::Missing(#Name);                                               \
    }                                                                             \
    template <auto, auto, auto..., class... Args> int64_t Name(const Args&...) {  \
        tilewright::Missing(#Name);                                               \
    }                                                                             \
    template <class, auto, auto..., class... Args> int64_t Name(const Args&...) { \
        tilewright::Missing(#Name);                                               \
    }

namespace matmul {}  // vector kernels open it too

namespace AscendC {

struct SliceInfo {
    uint32_t startIndex, endIndex, stride, burstLen, shapeValue;
};
template <class Dst, class Src>
void DataCopy(const Dst&, const Src&, const SliceInfo*, const SliceInfo*, uint32_t = 1) {
    tilewright::Missing("DataCopy of slices");
}

// Results overflow as IEEE 754 has it, which is the mode that a kernel starts in.
enum class SaturationMode { FLOAT };
template <SaturationMode> void SetSaturationFlag(bool saturates) {
    if (saturates) tilewright::Missing("saturating arithmetic");
}

TILEWRIGHT_MISSING(Digamma)
TILEWRIGHT_MISSING(Divs)
TILEWRIGHT_MISSING(FasterGelu)
TILEWRIGHT_MISSING(Gatherb)
TILEWRIGHT_MISSING(GetAccVal)
TILEWRIGHT_MISSING(GetCmpMask)
TILEWRIGHT_MISSING(Lgamma)
TILEWRIGHT_MISSING(Neg)
TILEWRIGHT_MISSING(Scatter)
TILEWRIGHT_MISSING(SetCmpMask)
TILEWRIGHT_MISSING(Subs)

}  // namespace AscendC
