// Which builds of the kernels this processor and its operating system can run.
#include "jobs.h"

EXPORTED int runs_baseline(void) { return 1; }

#ifdef __x86_64__
#include <cpuid.h>

// `__builtin_cpu_supports` needs a run-time library, and with some compilers always says no.
enum { AVX_REGISTERS = 0x06, AVX512_REGISTERS = 0xe6 };

// Whether it has FMA and some extended features, and the system saves those registers between
// tasks.
static int runs(unsigned features, unsigned registers) {
    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_FMA) || !(c & bit_OSXSAVE)) return 0;
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    if ((a & registers) != registers) return 0;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & features) == features;
}

EXPORTED int runs_avx2(void) { return runs(bit_AVX2, AVX_REGISTERS); }

EXPORTED int runs_avx512(void) {
    return runs_avx2() && runs(bit_AVX512F | bit_AVX512DQ | bit_AVX512BW, AVX512_REGISTERS);
}
#endif
