#include <tilewright/aclnn.h>
