// What the ACL and aclnn runtimes share.
#pragma once

#include <mutex>

#include "process.h"

namespace tilewright {

// There is one line to Python, whatever threads the program has.
std::unique_lock<std::recursive_mutex> LockRuntime();

}  // namespace tilewright
