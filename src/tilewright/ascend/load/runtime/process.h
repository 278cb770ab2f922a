// What the runtime's files share.
#pragma once

#include "tilewright/wire.h"

namespace tilewright {

void Flush();

// Is asked first about each memory fault. It answers true if it has made the access possible.
extern bool (*mendFault)(void* address);

// From now on, each message waits until Python has acted on it.
void BeginLockstep();

}  // namespace tilewright
