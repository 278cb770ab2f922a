#include <tilewright/host/tiling_classes.h>
