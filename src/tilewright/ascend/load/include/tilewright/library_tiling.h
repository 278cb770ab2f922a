// Tiling structs of the high-level APIs, which both sides name. The simulated routines take
// their shapes from their arguments, so these hold no plan.
#pragma once

#include <cstdint>

struct SoftMaxTiling {
    uint32_t srcM, srcK;
};
struct LayerNormTiling {
    uint32_t unused;
};
struct LayerNormSeparateTiling {
    uint32_t unused;
};

namespace AscendC::tiling {
using ::LayerNormSeparateTiling, ::LayerNormTiling, ::SoftMaxTiling;
}
