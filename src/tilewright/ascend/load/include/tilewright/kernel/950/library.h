// The high-level APIs, and the forms of them, that only the 950 has.
#pragma once

#include "../library.h"

namespace AscendC {

// The simulated routines are accurate already, so the choice of a method changes nothing.
enum class ErfAlgo { PADE_APPROXIMATION, SUBSECTION_POLYNOMIAL_APPROXIMATION };
enum class PowerAlgo { INTRINSIC, DOUBLE_FLOAT_TECH };
struct ErfConfig {
    ErfAlgo algo = ErfAlgo::PADE_APPROXIMATION;
};
struct PowerConfig {
    PowerAlgo algo = PowerAlgo::INTRINSIC;
};

constexpr SortConfig DEFAULT_SORT_CONFIG;
#define TILEWRIGHT_SORT_CONFIG bool = false, TILEWRIGHT_CONFIG(SortConfig) kConfig = DEFAULT_SORT_CONFIG

// Values alone; with the positions that they came from; or with indices that are given.
TILEWRIGHT_MAYBE_TMP(Sort, (class T, TILEWRIGHT_SORT_CONFIG),
                     (const LocalTensor<T>& dst, const LocalTensor<T>& src),
                     (uint32_t count, TILEWRIGHT_SITE), "SortValues", site, dst, src, count,
                     kConfig.isDescend)
TILEWRIGHT_MAYBE_TMP(Sort, (class T, TILEWRIGHT_SORT_CONFIG),
                     (const LocalTensor<T>& dst, const LocalTensor<uint32_t>& positions,
                      const LocalTensor<T>& src),
                     (uint32_t count, TILEWRIGHT_SITE), "SortValues", site, dst, src, count,
                     kConfig.isDescend, positions)
TILEWRIGHT_MAYBE_TMP(Sort, (class T, class U, TILEWRIGHT_SORT_CONFIG),
                     (const LocalTensor<T>& dst, const LocalTensor<U>& sortedIndices,
                      const LocalTensor<T>& src, const LocalTensor<U>& indices),
                     (uint32_t count, TILEWRIGHT_SITE), "SortValues", site, dst, src, count,
                     kConfig.isDescend, sortedIndices, indices)

TILEWRIGHT_MAYBE_TMP(Fma, (auto..., class T),
                     (const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b,
                      const LocalTensor<T>& c),
                     (uint32_t count, TILEWRIGHT_SITE), "Fma", site, dst, a, b, c, count)

}  // namespace AscendC
