#include <tilewright/library_tiling.h>
