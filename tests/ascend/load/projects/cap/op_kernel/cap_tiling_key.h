#pragma once
#include "ascendc/host_api/tiling/template_argument.h"

namespace NsCap {
ASCENDC_TPL_ARGS_DECL(Cap, ASCENDC_TPL_UINT_DECL(limit, 1, ASCENDC_TPL_UI_LIST, 1, 2));
}
