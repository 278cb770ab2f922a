#include <tilewright/testing/kernel_tests.h>
