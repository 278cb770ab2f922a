// Tiling written as classes: each is one strategy, and the first that takes a call plans it.
// Only the headers named for it include this, because many projects bring a copy of their own.
#pragma once

#include "tiling_base_class.h"

namespace tilewright::tiling_classes {

using namespace tiling_base_class;

class TilingRegistry {
public:
    static TilingRegistry& GetInstance() {
        static TilingRegistry registry;
        return registry;
    }

    // `type` may come in quotes.
    template <class Strategy> bool Add(std::string type, int32_t priority) {
        if (type[0] == '"') type = type.substr(1, type.size() - 2);
        strategies_[type][priority] = [](gert::TilingContext* context) {
            return Strategy(context).DoTiling();
        };
        return true;
    }

    // The lowest priority number is asked first.
    ge::graphStatus DoTilingImpl(gert::TilingContext* context) {
        for (const auto& [priority, plan] : strategies_[context->GetNodeType()]) {
            const ge::graphStatus status = plan(context);
            if (status != ge::GRAPH_PARAM_INVALID) return status;
        }
        OP_LOGE(context, "no registered tiling class takes this call");
        return ge::GRAPH_FAILED;
    }

private:
    using Plan = ge::graphStatus (*)(gert::TilingContext*);
    std::map<std::string, std::map<int32_t, Plan>> strategies_;
};

}  // namespace tilewright::tiling_classes

namespace Ops::NN::Optiling {
using namespace tilewright::tiling_classes;
}
namespace tilewright::tiling_helpers {  // which each repository's OpTiling namespace opens
using namespace tiling_classes;
}

#define TILEWRIGHT_TILING_CLASS(number, type, Strategy, priority)                        \
    static const bool TILEWRIGHT_JOIN(tilewright_tiling_class_, number) =                \
        ::tilewright::tiling_classes::TilingRegistry::GetInstance().Add<Strategy>(#type, \
                                                                                  priority)
#define REGISTER_TILING_TEMPLATE(...) TILEWRIGHT_TILING_CLASS(__COUNTER__, __VA_ARGS__)
#define REGISTER_OPS_TILING_TEMPLATE REGISTER_TILING_TEMPLATE
