#include <tilewright/aclnn/platform.h>
