// Tilewright's stand-in for the host API. The toolkit's many header names all lead here.
//
// Host code runs natively. A definition reports what it declares to Python (definition.h). For a
// call, the runtime fills in one HostCall, and runs the registered functions on contexts that are
// views of it (context.h).
#pragma once

#include "host/definition.h"
#include "host/graph.h"
#include "host/helpers.h"
#include "host/library_plans.h"
#include "host/library_sizes.h"
#include "host/logging.h"
#include "host/secure.h"
#include "host/tiling_data.h"
#include "tiling_key.h"

// The toolkit's headers do not bring <cfloat> along, so some code defines this name itself.
#ifdef TILEWRIGHT_OWN_EPSILON
#include <cfloat>
#undef FLT_EPSILON
#endif

#ifndef __CCE_AICORE__
using std::map, std::string, std::vector;  // the toolkit's headers let these out, and code counts on it
#endif
