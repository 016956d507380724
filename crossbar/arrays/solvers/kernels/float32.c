// The kernels that are written for any `REAL`, in single precision.
#define REAL float
#define TYPED(name) name##_float32
#include "march.c"
#include "patches.c"
#include "quotient.c"
#include "read.c"
