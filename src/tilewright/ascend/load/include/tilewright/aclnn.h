// Tilewright's stand-in for what a hand-written aclnn function uses. The header names under opdev/
// and aclnn_kernels/ all lead here.
#pragma once

#include "aclnn/checks.h"
#include "aclnn/executor.h"
#include "aclnn/layout.h"
#include "aclnn/platform.h"
