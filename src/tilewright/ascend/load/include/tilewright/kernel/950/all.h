// What only the Ascend 950 has. Builds for other chips never read these headers.
#pragma once

#include "copies.h"
#include "library.h"
#include "limits.h"
#include "register_math.h"
#include "register_moves.h"
#include "simt/all.h"
#include "vector.h"
