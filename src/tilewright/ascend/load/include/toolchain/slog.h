// Kernels include this too, so it leaves the host API out of their builds.
#ifndef __CCE_AICORE__
#include <tilewright/host.h>
#endif
