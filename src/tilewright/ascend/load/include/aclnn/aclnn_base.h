#include <tilewright/aclnn/calls.h>
