// Both sides include this, with its host headers.
#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"
#include "tiling/template_argument.h"

namespace optiling {
BEGIN_TILING_DATA_DEF(KeyedTiling)
TILING_DATA_FIELD_DEF(float, quotient);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Keyed, KeyedTiling)
}  // namespace optiling

ASCENDC_TPL_ARGS_DECL(Keyed, ASCENDC_TPL_UINT_DECL(mode, 2, ASCENDC_TPL_UI_LIST, 0, 10, 20,),
                      ASCENDC_TPL_BOOL_DECL(negates, 0,),);
ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_UINT_SEL(mode, ASCENDC_TPL_UI_LIST, 0, 10,),
                                     ASCENDC_TPL_BOOL_SEL(negates, 0),),);
