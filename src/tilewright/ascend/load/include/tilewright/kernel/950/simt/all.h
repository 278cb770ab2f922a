// SIMT: blocks of threads that run on a vector core, as they do in CUDA.
#pragma once

#include "atomics.h"
#include "conversions.h"
#include "halves.h"
#include "integers.h"
#include "launch.h"
#include "maths.h"
#include "namespace.h"
#include "warps.h"
