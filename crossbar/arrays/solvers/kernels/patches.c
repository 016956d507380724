// A matrix times the patches of a convolution, which are gathered only as the product needs them.
// BLAS would have them all written out first, and is slow for a matrix of so few rows.
#include <string.h>

#include "jobs.h"
#include "patches.h"

enum { INPUTS_AT_ONCE = 128, PANELS_A_TASK = 4, READS_A_TASK = PANELS_A_TASK * PANEL };
enum { TASKS_A_THREAD = 4, FEWEST_ROWS = 64 };

typedef struct {
    Patches patches;
    long squares;        // whether each value is squared first
    const REAL *matrix;  // (rows, inputs), or with one more column for a constant
    long rows, columns;
    long rows_a_task;
    REAL *product;    // (rows, examples * positions)
    double *largest;  // (examples * positions)
} Product;

static void multiply_reads(void *context, long task) {
    const Product *p = context;
    long all_reads = p->patches.examples * p->patches.positions;
    long tasks_across = pieces(all_reads, READS_A_TASK);
    long start = task % tasks_across * READS_A_TASK, top = task / tasks_across * p->rows_a_task;
    long reads = smaller(READS_A_TASK, all_reads - start);
    long panel_count = pieces(reads, PANEL);
    _Alignas(64) REAL panels[PANELS_A_TASK][INPUTS_AT_ONCE * PANEL];
    _Alignas(64) REAL sums[STRIP][READS_A_TASK];
    REAL last_strip[STRIP][INPUTS_AT_ONCE];
    for (long first = 0; first < p->patches.inputs; first += INPUTS_AT_ONCE) {
        long depth = smaller(INPUTS_AT_ONCE, p->patches.inputs - first);
        for (long panel = 0; panel < panel_count; panel++) {
            REAL *values = panels[panel];
            gather_panel(&p->patches, start + panel * PANEL, first, depth, values);
            for (long k = 0; p->squares && k < depth * PANEL; k++) values[k] *= values[k];
        }
        for (long strip = top; strip < smaller(top + p->rows_a_task, p->rows); strip += STRIP) {
            long rows = smaller(STRIP, p->rows - strip);
            const REAL *factors = p->matrix + strip * p->columns + first;
            long step = p->columns;
            if (rows < STRIP) {
                for (long row = 0; row < STRIP; row++)
                    memcpy(last_strip[row], factors + row % rows * step, depth * sizeof(REAL));
                factors = last_strip[0];
                step = INPUTS_AT_ONCE;
            }
            memset(sums, 0, sizeof sums);
            for (long panel = 0; panel < panel_count; panel++)
                add_piece(sums[0] + panel * PANEL, READS_A_TASK, factors, step, 1, panels[panel],
                          PANEL, depth);
            for (long row = 0; row < rows; row++) {
                REAL *product = p->product + (strip + row) * all_reads + start;
                REAL constant = p->columns > p->patches.inputs
                                    ? p->matrix[(strip + row + 1) * p->columns - 1]
                                    : 0;
                if (first)
                    for (long read = 0; read < reads; read++) product[read] += sums[row][read];
                else
                    for (long read = 0; read < reads; read++)
                        product[read] = constant + sums[row][read];
            }
        }
    }
}

static void find_largest(void *context, long task) {
    const Product *p = context;
    long end = smaller((task + 1) * READS_A_TASK, p->patches.examples * p->patches.positions);
    _Alignas(64) REAL panel[INPUTS_AT_ONCE * PANEL];
    for (long read = task * READS_A_TASK; read < end; read += PANEL) {
        REAL largest[PANEL] = {0};
        for (long first = 0; first < p->patches.inputs; first += INPUTS_AT_ONCE) {
            long depth = smaller(INPUTS_AT_ONCE, p->patches.inputs - first);
            gather_panel(&p->patches, read, first, depth, panel);
            for (long input = 0; input < depth; input++)
                for (int k = 0; k < PANEL; k++) {
                    REAL magnitude = fabs(panel[input * PANEL + k]);
                    largest[k] = magnitude > largest[k] ? magnitude : largest[k];
                }
        }
        for (long k = 0; k < smaller(PANEL, end - read); k++) p->largest[read + k] = largest[k];
    }
}

// See `Gathered.times` and `Gathered.largest` in `circuit/reads/gathered.py`.
EXPORTED void TYPED(multiply_patches)(Job job, const REAL *nodes, long examples, long node_count,
                                      const int32_t *table, long table_step, const int32_t *offsets,
                                      long inputs, long positions, const double *gains,
                                      long gain_count, const Dac *dac, long squares,
                                      const REAL *matrix, long rows, long columns, REAL *product) {
    Patches patches = {nodes,      table,     offsets,
                       table_step, examples,  node_count,
                       inputs,     positions, gain_count ? gains : NULL,
                       dac};
    // With few reads, the threads share out the matrix too.
    long across = pieces(examples * positions, READS_A_TASK);
    long down = across < TASKS_A_THREAD * job.threads ? job.threads : 1;
    long rows_a_task = rounded_up(larger(pieces(rows, down), FEWEST_ROWS), STRIP);
    Product p = {patches, squares, matrix, rows, columns, rows_a_task, product};
    run_tasks(job, across * pieces(rows, rows_a_task), multiply_reads, &p);
}

EXPORTED void TYPED(largest_of_patches)(Job job, const REAL *nodes, long examples, long node_count,
                                        const int32_t *table, long table_step,
                                        const int32_t *offsets, long inputs, long positions,
                                        double *largest) {
    Patches patches = {nodes, table, offsets, table_step, examples, node_count, inputs, positions};
    Product p = {patches, .largest = largest};
    run_tasks(job, pieces(examples * positions, READS_A_TASK), find_largest, &p);
}
