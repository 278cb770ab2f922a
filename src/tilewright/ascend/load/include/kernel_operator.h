// Tilewright's stand-in for the Ascend C kernel API. Each call is forwarded to the simulator.
#pragma once

#include "tilewright/kernel/addresses.h"
#include "tilewright/kernel/entry.h"
#include "tilewright/kernel/filters.h"
#include "tilewright/kernel/internals.h"
#include "tilewright/kernel/layouts.h"
#include "tilewright/kernel/library.h"
#include "tilewright/kernel/missing.h"
#include "tilewright/kernel/norms.h"
#include "tilewright/kernel/operators.h"
#include "tilewright/kernel/quantisation.h"
#include "tilewright/kernel/reductions.h"
#include "tilewright/kernel/registers.h"
#include "tilewright/kernel/scalars.h"
#include "tilewright/kernel/softmax.h"
#include "tilewright/kernel/sorting.h"

#if __NPU_ARCH__ == 3510
#include "tilewright/kernel/950/all.h"
#endif
