#include <tilewright/host/secure.h>
