// SplitMix64 (Steele, Lea and Flood, 2014), and the Box-Muller transform of its words.
//
// The series stand in for the C library, whose functions would keep a loop from being vectorised.
// They are right to single precision.
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "vectors.h"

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

// Two independent standard normal numbers from the two halves of a word.
INLINE void normal_pair(int32_t for_radius, int32_t for_angle, float *first, float *second) {
    // The angle covers half the circle, and the sign bit picks which half.
    float uniform = ((for_radius & INT32_MAX) + 0.5f) * 0x1p-31f;
    float radius = copysignf(sqrtf(-2 * logarithm(uniform)), for_radius);
    float angle = for_angle * (float)(M_PI * 0x1p-32);
    *first = radius * sine(angle);
    *second = radius * sine((float)M_PI_2 - fabsf(angle));
}
