// The layout of CANN 8: tiling data in the macro form, which the kernel never includes.
#include "register/tilingdata_base.h"

namespace optiling {
BEGIN_TILING_DATA_DEF(Bounds)
TILING_DATA_FIELD_DEF(uint8_t, given);
TILING_DATA_FIELD_DEF_ARR(float, 2, ends);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(BoundsOp, Bounds)

BEGIN_TILING_DATA_DEF(RowsTiling)
TILING_DATA_FIELD_DEF(uint16_t, width);
TILING_DATA_FIELD_DEF(int64_t, firstRow);
TILING_DATA_FIELD_DEF_STRUCT(Bounds, bounds);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Div, RowsTiling)
}  // namespace optiling
