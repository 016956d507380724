// Which builds of the kernels this processor and its operating system can run.
#include "jobs.h"

#ifdef __x86_64__
EXPORTED int runs_avx2(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

EXPORTED int runs_avx512(void) { return runs_avx2() && __builtin_cpu_supports("avx512f"); }
#endif

EXPORTED int runs_baseline(void) { return 1; }
