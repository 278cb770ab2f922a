#include "../op_kernel/foreach_scale_tiling_key.h"
#include "log/log.h"
#include "op_host/tiling_templates_registry.h"
#include "op_host/tiling_util.h"
#include "util/math_util.h"

namespace optiling {
using namespace Ops::NN::OpTiling;

struct CompileInfo {
    uint32_t cores;
};

static ge::graphStatus Parse(gert::TilingParseContext* context) {
    const platform_ascendc::PlatformAscendC chip(context->GetPlatformInfo());
    context->GetCompiledInfo<CompileInfo>()->cores = Ops::Base::CeilDiv(chip.GetCoreNumAiv(), 25u);
    return ge::GRAPH_SUCCESS;
}

static ge::graphStatus Tile(gert::TilingContext* context) {
    const int64_t factor = *context->GetAttrs()->GetInt(0);
    OP_CHECK_IF(factor == 0, OP_LOGE(context, "factor is %ld", factor), return ge::GRAPH_FAILED);
    auto* tiling = context->GetTilingData<ForeachScaleTiling>();
    OP_CHECK_NULL_WITH_CONTEXT(context, tiling);
    if (memset_s(tiling, sizeof *tiling, 0, sizeof *tiling) != EOK) return ge::GRAPH_FAILED;
    tiling->cores = context->GetCompileInfo<CompileInfo>()->cores;
    context->SetBlockDim(tiling->cores);
    context->SetScheduleMode(tiling->cores <= 2);  // wrong on a larger chip, for a test
    ASCENDC_TPL_SEL_PARAM(context, std::abs(factor), context->GetInputDesc(0)->GetDataType(),
                          factor < 0);
    return ge::GRAPH_SUCCESS;
}

// Of three classes the first declines, and the last is never asked.
template <bool kIsCapable, bool kIsRight> struct Strategy : TilingBaseClass {
    using TilingBaseClass::TilingBaseClass;
    bool IsCapable() override { return kIsCapable; }
    ge::graphStatus DoOpTiling() override { return kIsRight ? Tile(context_) : ge::GRAPH_FAILED; }
    ge::graphStatus GetWorkspaceSize() override { return tilingKey_ = context_->GetTilingKey(), 0; }
    uint64_t GetTilingKey() const override { return tilingKey_; }
    ge::graphStatus PostTiling() override { return context_->SetTilingKey(~0ull); }
    ge::graphStatus GetShapeAttrsInfo() override { return ge::GRAPH_SUCCESS; }
    ge::graphStatus GetPlatformInfo() override { return ge::GRAPH_SUCCESS; }
    ge::graphStatus DoLibApiTiling() override { return ge::GRAPH_SUCCESS; }
};
using Declines = Strategy<false, false>;
using Plans = Strategy<true, true>;
using Fails = Strategy<true, false>;
REGISTER_OPS_TILING_TEMPLATE(ForeachScale, Fails, 30);
REGISTER_TILING_TEMPLATE("ForeachScale", Plans, 20);
REGISTER_OPS_TILING_TEMPLATE(ForeachScale, Declines, 10);

static ge::graphStatus Choose(gert::TilingContext* context) {
    return Ops::NN::Optiling::TilingRegistry::GetInstance().DoTilingImpl(context);
}

IMPL_OP_OPTILING(ForeachScale).Tiling(Choose).TilingParse<CompileInfo>(Parse);
}  // namespace optiling
