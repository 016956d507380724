// Normal random numbers that are a function of their place, so that any can be had without the
// rest. Each read starts a sequence of its own.
#include "jobs.h"
#include "random.h"

enum { READS_AT_ONCE = 256 };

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
            for (long read = 0; read < reads; read++)
                normal_pair(for_radius[read], for_angle[read], first + read, second + read);
        }
    }
}
