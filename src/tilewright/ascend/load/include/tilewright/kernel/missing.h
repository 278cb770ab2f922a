// APIs that are not simulated. They are declared, because a kernel may name one in a branch that
// it does not take. A call that is reached ends the run, and names the API.
#pragma once

#include "language.h"

// One overload for each way in which a call may mix types and values as template arguments.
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

#if __NPU_ARCH__ != 3510
TILEWRIGHT_MISSING(Scatter)
#endif

}  // namespace AscendC
