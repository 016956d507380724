// Normal random numbers that are a function of their place, so that any can be had without the
// rest. Each read, and each column of cells, starts a sequence of its own.
#include "jobs.h"
#include "random.h"

enum { PAIRS_AT_ONCE = 256 };

// Fills normals (count, pairs, 2) for the sequences that have those numbers.
EXPORTED void draw_normals(Job job, long key, const int64_t *numbers, long count, long pairs,
                           float *normals) {
    for (long sequence = 0; sequence < count && !has_stopped(job); sequence++) {
        uint64_t state = mixed(key + (numbers[sequence] + 1) * GOLDEN_STEP);
        for (long start = 0; start < pairs; start += PAIRS_AT_ONCE) {
            long some = smaller(PAIRS_AT_ONCE, pairs - start);
            int32_t for_radius[PAIRS_AT_ONCE], for_angle[PAIRS_AT_ONCE];
            for (long pair = 0; pair < some; pair++) {
                uint64_t word = mixed(state += GOLDEN_STEP);
                for_radius[pair] = (int32_t)(word >> 32);
                for_angle[pair] = (int32_t)word;
            }
            float *both = normals + 2 * (sequence * pairs + start);
            for (long pair = 0; pair < some; pair++)
                normal_pair(for_radius[pair], for_angle[pair], both + 2 * pair,
                            both + 2 * pair + 1);
        }
    }
}
