#include <tilewright/host.h>
