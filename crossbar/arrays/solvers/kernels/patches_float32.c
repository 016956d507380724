// The same product in single precision.
#define REAL float
#define MULTIPLY_PATCHES multiply_float32_patches
#include "patches.c"
