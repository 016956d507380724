// Normal random numbers that are a function of their place, so that any can be had without the
// rest.
//
// Each read starts a SplitMix64 sequence (Steele, Lea and Flood, 2014) of its own, and each word of
// that gives two numbers by the Box-Muller transform. The series below stand in for the C library,
// whose functions would keep the loop from being vectorised. They are right to single precision.
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "jobs.h"
#include "vectors.h"

enum { READS_AT_ONCE = 256 };

static const uint64_t GOLDEN_STEP = 0x9e3779b97f4a7c15;

INLINE uint64_t mixed(uint64_t word) {
    word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
    word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
    return word ^ (word >> 31);
}

// For 0 < x ≤ 1. With x = m 2^e and m near 1, log m = 2 atanh((m − 1) / (m + 1)).
INLINE float logarithm(float x) {
    const int32_t root_half = 0x3f3504f3;
    int32_t bits;
    memcpy(&bits, &x, sizeof bits);
    int32_t exponent = (bits - root_half) >> 23;
    bits -= exponent * (1 << 23);
    float m;
    memcpy(&m, &bits, sizeof m);
    float t = (m - 1) / (m + 1);
    float t2 = t * t;
    float series = 1 + t2 * (1.f / 3 + t2 * (1.f / 5 + t2 * (1.f / 7 + t2 * (1.f / 9))));
    return exponent * (float)M_LN2 + 2 * t * series;
}

// For |x| ≤ π / 2.
INLINE float sine(float x) {
    float x2 = x * x;
    float series = 1 - x2 * (1.f / 72) * (1 - x2 * (1.f / 110));
    return x * (1 - x2 * (1.f / 6) * (1 - x2 * (1.f / 20) * (1 - x2 * (1.f / 42) * series)));
}

// Fills normals (pairs, 2, count) for the reads that have those numbers.
EXPORTED void draw_normals(Job job, long key, const int64_t *numbers, long count, long pairs,
                           float *normals) {
    for (long start = 0; start < count && !has_stopped(job); start += READS_AT_ONCE) {
        long reads = smaller(READS_AT_ONCE, count - start);
        uint64_t states[READS_AT_ONCE];
        int32_t for_radius[READS_AT_ONCE], for_angle[READS_AT_ONCE];
        for (long read = 0; read < reads; read++)
            states[read] = mixed(key + (numbers[start + read] + 1) * GOLDEN_STEP);
        for (long pair = 0; pair < pairs; pair++) {
            for (long read = 0; read < reads; read++) {
                states[read] += GOLDEN_STEP;
                uint64_t word = mixed(states[read]);
                for_radius[read] = (int32_t)(word >> 32);
                for_angle[read] = (int32_t)word;
            }
            float *restrict first = normals + 2 * pair * count + start;
            float *restrict second = first + count;
            for (long read = 0; read < reads; read++) {
                // The angle covers half the circle, and the sign bit picks which half.
                float uniform = ((for_radius[read] & INT32_MAX) + 0.5f) * 0x1p-31f;
                float radius = copysignf(sqrtf(-2 * logarithm(uniform)), for_radius[read]);
                float angle = for_angle[read] * (float)(M_PI * 0x1p-32);
                first[read] = radius * sine(angle);
                second[read] = radius * sine((float)M_PI_2 - fabsf(angle));
            }
        }
    }
}
