// What only the Ascend 950 has. Builds for other chips never read these headers.
#pragma once

#include "../language.h"

#define __local_mem__

namespace AscendC {

constexpr uint32_t VECTOR_REG_WIDTH = 256;
constexpr uint32_t GetVecLen() { return VECTOR_REG_WIDTH; }

}  // namespace AscendC
