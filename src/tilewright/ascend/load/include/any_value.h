#include <tilewright/testing/host_tests.h>
