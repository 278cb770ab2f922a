// The enums and option structs of the 950's APIs.
#pragma once

#include <cstdint>

namespace AscendC {

enum class RoundMode;
enum class ReduceType;

// How a function treats subnormal numbers. All but the FTZ_FALSE methods flush them to zero.
#define TILEWRIGHT_ALGORITHMS(Name)                             \
    enum class Name##Algo {                                     \
        INTRINSIC,                                              \
        DIFF_COMPENSATION,                                      \
        FAST_INVERSE,                                           \
        PRECISION_0ULP_FTZ_TRUE,                                \
        PRECISION_1ULP_FTZ_TRUE,                                \
        PRECISION_0ULP_FTZ_FALSE,                               \
        PRECISION_1ULP_FTZ_FALSE                                \
    };                                                          \
    struct Name##Config {                                       \
        Name##Algo algo = Name##Algo::INTRINSIC;                \
    };                                                          \
    constexpr bool KeepsSubnormals(Name##Algo algo) {           \
        return algo >= Name##Algo::PRECISION_0ULP_FTZ_FALSE;    \
    }
TILEWRIGHT_ALGORITHMS(Div)
TILEWRIGHT_ALGORITHMS(Exp)
TILEWRIGHT_ALGORITHMS(Ln)
TILEWRIGHT_ALGORITHMS(Log)
TILEWRIGHT_ALGORITHMS(Log2)
TILEWRIGHT_ALGORITHMS(Log10)
TILEWRIGHT_ALGORITHMS(Reciprocal)
TILEWRIGHT_ALGORITHMS(Rsqrt)
TILEWRIGHT_ALGORITHMS(Sqrt)

enum class SpecialPurposeReg { AR };

namespace Reg {

enum class MaskMergeMode { UNKNOWN, MERGING, ZEROING };
enum class MaskPattern { ALL, VL1, VL2, VL3, VL4, VL8, VL16, VL32, VL64, VL128, M3, M4, H, Q, ALLF };
enum class RegLayout { UNKNOWN = -1, ZERO, ONE, TWO, THREE };
enum class SatMode { UNKNOWN = -1, NO_SAT, SAT };
enum class IndexOrder { INCREASE_ORDER, DECREASE_ORDER };
enum class HighLowPart { LOWEST, HIGHEST };
enum class PostLiteral { POST_MODE_NORMAL, POST_MODE_UPDATE };
enum class DataCopyMode { DATA_BLOCK_COPY };
enum class GatherMaskMode { NO_STORE_REG, STORE_REG };
enum class HistogramsBinType { BIN0, BIN1 };
enum class HistogramsType { FREQUENCY, ACCUMULATE };
enum class PairReduce { SUM };
enum class MaskDist { DIST_NORM, DIST_US, DIST_DS, DIST_PACK };
enum class MemType { VEC_STORE, VEC_LOAD, SCALAR_STORE, SCALAR_LOAD, VEC_ALL, SCALAR_ALL };
using AscendC::ReduceType;

// In these two, the high hexadecimal digit names the pattern, and the low one is the width in bytes.
enum class LoadDist {
    DIST_NORM = 0x01,
    DIST_BRC_B8 = 0x11, DIST_BRC_B16 = 0x12, DIST_BRC_B32 = 0x14,
    DIST_US_B8 = 0x21, DIST_US_B16 = 0x22,
    DIST_DS_B8 = 0x31, DIST_DS_B16 = 0x32,
    DIST_UNPACK_B8 = 0x41, DIST_UNPACK_B16 = 0x42, DIST_UNPACK_B32 = 0x44,
    DIST_UNPACK4_B8 = 0x51,
    DIST_E2B_B16 = 0x62, DIST_E2B_B32 = 0x64,
    DIST_BLK = 0x71,
    DIST_DINTLV_B8 = 0x81, DIST_DINTLV_B16 = 0x82, DIST_DINTLV_B32 = 0x84
};
enum class StoreDist {
    DIST_NORM = 0x00, DIST_NORM_B8 = 0x01, DIST_NORM_B16 = 0x02, DIST_NORM_B32 = 0x04,
    DIST_FIRST_ELEMENT_B8 = 0x11, DIST_FIRST_ELEMENT_B16 = 0x12, DIST_FIRST_ELEMENT_B32 = 0x14,
    DIST_PACK_B16 = 0x22, DIST_PACK_B32 = 0x24, DIST_PACK_B64 = 0x28,
    DIST_PACK4_B32 = 0x34,
    DIST_INTLV_B8 = 0x41, DIST_INTLV_B16 = 0x42, DIST_INTLV_B32 = 0x44
};

struct DefaultType {};

struct RegTrait {
    int REG_NUM = 1;
};
inline constexpr RegTrait RegTraitNumOne{1}, RegTraitNumTwo{2};

struct CastTrait {
    RegLayout layoutMode = RegLayout::UNKNOWN;
    SatMode satMode = SatMode::UNKNOWN;
    MaskMergeMode mrgMode = MaskMergeMode::UNKNOWN;
    RoundMode roundMode = RoundMode(-1);
};

#define TILEWRIGHT_SPECIFIC_MODE(Name, precision)          \
    struct Name##SpecificMode {                            \
        MaskMergeMode mrgMode = MaskMergeMode::ZEROING;    \
        precision Name##Algo algo = Name##Algo::INTRINSIC; \
    };
TILEWRIGHT_SPECIFIC_MODE(Div, bool precisionMode = false;)
TILEWRIGHT_SPECIFIC_MODE(Sqrt, bool precisionMode = false;)
TILEWRIGHT_SPECIFIC_MODE(Exp, )
TILEWRIGHT_SPECIFIC_MODE(Ln, )
TILEWRIGHT_SPECIFIC_MODE(Log, )
TILEWRIGHT_SPECIFIC_MODE(Log2, )
TILEWRIGHT_SPECIFIC_MODE(Log10, )

}  // namespace Reg

namespace MicroAPI = Reg;

}  // namespace AscendC
