// Tells Python how each system() ends. Tests make and compare their data with scripts, and few look
// at the status. The build links this in place of the C library's function, with --wrap.
#include "acl.h"

extern "C" int __real_system(const char* command);

extern "C" int __wrap_system(const char* command) {
    const int status = __real_system(command);
    if (!command) return status;
    const auto lock = tilewright::LockRuntime();
    tilewright::Send("Command", tilewright::Site(), command, status != 0);
    return status;
}
