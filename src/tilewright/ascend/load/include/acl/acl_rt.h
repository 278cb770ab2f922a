#include <tilewright/acl/runtime.h>
