// Tiling structs of the high-level APIs, which both sides name. The simulated routines take
// their shapes from their arguments, so these hold no plan.
#pragma once

#include <cstdint>

struct SoftMaxTiling {
    uint32_t srcM, srcK;
};
