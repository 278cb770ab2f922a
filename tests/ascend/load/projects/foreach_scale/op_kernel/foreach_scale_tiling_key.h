// The layout of CANN 9: a plain struct, and a templated tiling key.
#pragma once

#include "ascendc/host_api/tiling/template_argument.h"

ASCENDC_TPL_ARGS_DECL(ForeachScale,
    ASCENDC_TPL_UINT_DECL(factor, 3, ASCENDC_TPL_UI_MIX, 1, 2, 4, 10),
    ASCENDC_TPL_DATATYPE_DECL(T, C_DT_FLOAT, C_DT_INT32, ASCENDC_TPL_INPUT(0)),
    ASCENDC_TPL_BOOL_DECL(negates, 0, 1),
);
ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_BOOL_SEL(negates, 0, 1)),);

struct ForeachScaleTiling {
    uint32_t cores = 0, unused[2];
};
