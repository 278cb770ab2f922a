// Tilewright's stand-in for the Ascend C kernel API. Each call is forwarded to the simulator.
//
// No API computes anything here. It checks what C++ would convert in silence (arguments.h), and
// then calls Send (wire.h) with the name of a row of the instruction table, and its operands.
// Four conventions run through these headers:
//
// - TILEWRIGHT_SITE is a last, defaulted parameter. It holds the caller's file and line, which is
//   how a finding names them.
// - A parameter without a name is one that the toolkit has, and that changes nothing here.
// - A macro declares the several forms of one API. Lists reach it in parentheses, which
//   TILEWRIGHT_LIST removes.
// - A *hook* is the call that g++ puts before each load and store of the kernel's own code, by
//   which the sanitizer sees raw pointers. See runtime/raw_pointers.h.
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
