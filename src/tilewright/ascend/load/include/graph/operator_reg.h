// An operator's prototype for the graph engine. It repeats the OpDef, which is what is read here.
#pragma once

#include <tilewright/host.h>

namespace tilewright {
struct Prototype {
    constexpr Prototype Part() const { return {}; }
};
}  // namespace tilewright

#define REG_OP(Type) constexpr auto tilewright_prototype_##Type = ::tilewright::Prototype()
#define INPUT(...) Part()
#define OPTIONAL_INPUT(...) Part()
#define DYNAMIC_INPUT(...) Part()
#define OUTPUT(...) Part()
#define DYNAMIC_OUTPUT(...) Part()
#define ATTR(...) Part()
#define REQUIRED_ATTR(...) Part()
#define OP_END_FACTORY_REG(Type) Part();
