// What the runtime's files share.
#pragma once

#include "tilewright/wire.h"

namespace tilewright {

void Flush();

// GM, which is a file that Python has mapped too. It is mapped before any foreign code runs.
struct SharedMemory {
    int file;
    char* base;
    int64_t bytes;

    bool Holds(const void* address) const { return address >= base && address < base + bytes; }
};
extern SharedMemory gm;

// Is asked first about each memory fault. It answers true if it has made the access possible.
extern bool (*mendFault)(void* address);

// From now on, each message waits until Python has acted on it.
void BeginLockstep();

}  // namespace tilewright
