// The program around a kernel, for a chip with SIMT threads. They double its time to compile.
#define TILEWRIGHT_THREADS
#include "kernel.cpp"
