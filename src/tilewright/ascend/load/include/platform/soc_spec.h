#include <tilewright/host/platform.h>
