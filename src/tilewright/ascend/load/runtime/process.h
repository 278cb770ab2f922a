// What the runtime's files share.
#pragma once

#include "tilewright/wire.h"

namespace tilewright {

void Flush();

// GM and each core's UB: a file that Python has mapped too, laid out as load/address_space.py says.
// It is mapped before any foreign code runs.
struct SharedMemory {
    int file;
    char* base;
    int64_t bytes;  // and so many bytes later lies each byte's shadow
    int64_t ubStart, ubStride, granule;
    uint16_t* flagWriters;    // by cache line
    uint32_t* tensorNumbers;  // by granule
    bool isClosedToHost;

    bool Holds(const void* address) const {
        return uintptr_t(address) - uintptr_t(base) < uint64_t(bytes);
    }
};
extern SharedMemory gm;

// How often Python has answered. By then it has carried out every earlier call.
extern int64_t answers;

// Python's next answer, of so many bytes, is known already. False if too many are unread.
bool SkipAnswer(size_t size);

// If set, a hash of all that is sent but for texts and raw bytes, which decide no buffer's place.
extern uint64_t* history;

extern void (*beforeMessage)();
extern bool isWritingMessage;

// Takes Python's answer to a message at which another core may get a turn.
void AwaitTurn();

}  // namespace tilewright
