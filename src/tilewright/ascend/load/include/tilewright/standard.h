// Macros and standard headers that projects use without including them, because the toolkit's
// headers happen to bring them in.
#pragma once

#define TILEWRIGHT_JOIN(a, b) a##b

#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

// These take most of a build's time, and their names can clash with a kernel's own. So the macro is
// defined only for a second try, after a build has failed for want of one of them.
#ifdef TILEWRIGHT_STANDARD_HEADERS
#include <algorithm>
#include <array>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdlib>
#include <tuple>
#ifndef __CCE_AICORE__
#include "standard_library.h"
#endif
#endif
