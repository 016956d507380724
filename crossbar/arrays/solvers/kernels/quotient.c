// Matrices times the inverse of a square one, by Gauss-Jordan elimination in blocks.
//
// LAPACK takes ten times as long on a tile's matrices. Those of a march are near enough to
// positive definite to need no pivoting, and their pivots are about 1 or more. A smaller one
// stops the job.
#include <string.h>

#include "jobs.h"
#include "vectors.h"

enum { LARGE_FROM = 384, PIVOTS_AT_ONCE = 16, STRIPS_A_TASK = 16 };
static const REAL LEAST_PIVOT = 0.5;

// The square matrix with the numerators below it, padded to whole strips and vectors.
typedef struct {
    REAL *values;
    long rows, width;
    REAL *pivot_rows;   // (count, width), scaled and reduced among themselves
    long first, count;  // of the pivots
    long top;           // of the strips that are still needed
} Tableau;

static int reduce_pivot_rows(const Tableau *t) {
    memcpy(t->pivot_rows, t->values + t->first * t->width, t->count * t->width * sizeof(REAL));
    for (long pivot = 0; pivot < t->count; pivot++) {
        REAL *restrict own = t->pivot_rows + pivot * t->width;
        long column = t->first + pivot;
        if (!(own[column] >= LEAST_PIVOT)) return 0;
        REAL scale = 1 / own[column];
        own[column] = 1;
        for (long k = 0; k < t->width; k += LANES) *(Vector *)(own + k) *= scale;
        Vector keeps = {0};  // a scalar store to the column would stall the vector's load
        keeps += 1;
        keeps[column % LANES] = 0;
        long its_vector = column - column % LANES;
        for (long row = 0; row < t->count; row++) {
            if (row == pivot) continue;
            REAL *restrict other = t->pivot_rows + row * t->width;
            REAL factor = other[column];
            *(Vector *)(other + its_vector) *= keeps;
            for (long k = 0; k < t->width; k += LANES)
                *(Vector *)(other + k) -= factor * *(Vector *)(own + k);
        }
    }
    return 1;
}

static void eliminate_from_strips(void *context, long task) {
    const Tableau *t = context;
    long start = t->top + task * STRIPS_A_TASK * STRIP,
         rows = smaller(STRIPS_A_TASK * STRIP, t->rows - start);
    REAL factors[STRIPS_A_TASK * STRIP][2 * PIVOTS_AT_ONCE];
    REAL *values = t->values + start * t->width;
    for (long row = 0; row < rows; row++)
        for (long pivot = 0; pivot < t->count; pivot++) {
            factors[row][pivot] = -values[row * t->width + t->first + pivot];
            values[row * t->width + t->first + pivot] = 0;
        }
    for (long row = 0; row < rows; row += STRIP)
        add_strip(values + row * t->width, t->width, factors[row], 2 * PIVOTS_AT_ONCE,
                  t->pivot_rows, t->width, t->count, t->width / LANES);
}

typedef struct {
    Job job;  // of each matrix
    long size, rows;
    const REAL *numerators, *squares;
    REAL *quotients;
} Quotients;

static void divide_one(void *context, long number) {
    const Quotients *all = context;
    long size = all->size, used = size + all->rows;
    long at_once = size < LARGE_FROM ? PIVOTS_AT_ONCE : 2 * PIVOTS_AT_ONCE;
    Tableau t = {.rows = rounded_up(used, STRIP), .width = rounded_up(size, LANES)};
    if (t.width * sizeof(REAL) % 2048 == 0) t.width += LANES;  // or rows would evict each other
    t.values = (REAL *)allocate(all->job, (t.rows + at_once) * t.width * sizeof(REAL) / 8);
    if (!t.values) return;
    t.pivot_rows = t.values + t.rows * t.width;
    const REAL *square = all->squares + number * size * size;
    const REAL *numerators = all->numerators + number * all->rows * size;
    for (long row = 0; row < t.rows; row++) {
        REAL *to = t.values + row * t.width;
        long given = row < used ? size : 0;
        if (row < size) memcpy(to, square + row * size, size * sizeof(REAL));
        else  // elimination changes their sign
            for (long k = 0; k < given; k++) to[k] = -numerators[(row - size) * size + k];
        memset(to + given, 0, (t.width - given) * sizeof(REAL));
    }
    for (t.first = 0; t.first < size && !has_stopped(all->job); t.first += at_once) {
        t.count = smaller(at_once, size - t.first);
        if (!reduce_pivot_rows(&t)) *all->job.status = NOT_CONVERGED;
        t.top = (t.first + t.count) / STRIP * STRIP;
        run_tasks(all->job, pieces(t.rows - t.top, STRIPS_A_TASK * STRIP), eliminate_from_strips,
                  &t);
    }
    for (long row = 0; row < all->rows; row++)
        memcpy(all->quotients + (number * all->rows + row) * size,
               t.values + (size + row) * t.width, size * sizeof(REAL));
    release((double *)t.values);
}

// The numerators and the quotients are (count, rows, size), and the squares (count, size, size).
EXPORTED void TYPED(divide)(Job job, long count, long size, long rows, const REAL *numerators,
                            const REAL *squares, REAL *quotients) {
    int shares_out_matrices = count >= job.threads || size < LARGE_FROM;
    Quotients all = {
        shares_out_matrices ? alone(job) : job, size, rows, numerators, squares, quotients};
    run_tasks(shares_out_matrices ? job : alone(job), count, divide_one, &all);
}
