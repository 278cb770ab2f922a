#include <tilewright/tiling_key.h>
