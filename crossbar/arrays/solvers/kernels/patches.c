// A matrix times the patches of a convolution, which are gathered only as the product needs them.
// BLAS would have them all written out first, and is slow for a matrix of so few rows.
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "jobs.h"
#include "vectors.h"

enum { INPUTS_AT_ONCE = 128, PANELS_A_TASK = 4, READS_A_TASK = PANELS_A_TASK * PANEL };

typedef struct {
    double step;  // 0 if there is no DAC
    double half, lowest, highest;
    double place, base, volts_a_count;  // of the digit that is applied, which may be the whole code
} Dac;

typedef struct {
    const REAL *nodes;  // (examples, node_count)
    // An input at a position takes the node table[input * table_step + position] + offsets[input].
    const int32_t *table, *offsets;
    long table_step, examples, node_count, inputs, positions;
    const double *gains;  // (examples * positions), for the values of each read; or NULL
    const Dac *dac;
    long squares;        // whether each value is squared first
    const REAL *matrix;  // (rows, inputs), or with one more column for a constant
    long rows, columns;
    REAL *product;    // (rows, examples * positions)
    double *largest;  // (examples * positions)
} Product;

// A value between two codes must get the same one in any precision, so this is done in doubles.
static void convert_panel(const Product *p, long read, long depth, REAL *restrict panel) {
    Dac dac = *p->dac;
    double per_place = 1 / dac.place, per_base = 1 / dac.base;
    double gains[PANEL];
    for (int k = 0; k < PANEL; k++) {
        gains[k] = p->gains[smaller(read + k, p->examples * p->positions - 1)];
        if (dac.step) gains[k] /= dac.step;
    }
    for (REAL *values = panel; values < panel + depth * PANEL; values += PANEL) {
        if (!dac.step) {
            for (int k = 0; k < PANEL; k++) values[k] *= gains[k];
            continue;
        }
        for (int k = 0; k < PANEL; k++) {
            double code = floor(values[k] * gains[k] + dac.half);
            code = code < dac.lowest ? dac.lowest : code;
            code = code > dac.highest ? dac.highest : code;
            double shifted = trunc(code * per_place);
            values[k] = dac.volts_a_count * (shifted - dac.base * trunc(shifted * per_base));
        }
    }
}

// Fills a panel with some inputs of the reads from `read` on. The last read pads a partial one.
static void gather_panel(const Product *p, long read, long first, long depth,
                         REAL *restrict panel) {
    long position = read % p->positions;
    if (position + PANEL <= p->positions) {
        const REAL *example = p->nodes + read / p->positions * p->node_count;
        for (long input = 0; input < depth; input++) {
            const REAL *nodes = example + p->offsets[first + input];
            const int32_t *wired_to = p->table + (first + input) * p->table_step + position;
#pragma GCC unroll 48
            for (int k = 0; k < PANEL; k++) panel[input * PANEL + k] = nodes[wired_to[k]];
        }
    } else {
        for (int k = 0; k < PANEL; k++) {
            long own = smaller(read + k, p->examples * p->positions - 1);
            const REAL *nodes = p->nodes + own / p->positions * p->node_count;
            const int32_t *wired_to = p->table + first * p->table_step + own % p->positions;
            for (long input = 0; input < depth; input++)
                panel[input * PANEL + k] =
                    nodes[wired_to[input * p->table_step] + p->offsets[first + input]];
        }
    }
    if (p->gains) convert_panel(p, read, depth, panel);
    if (p->squares)
        for (long k = 0; k < depth * PANEL; k++) panel[k] *= panel[k];
}

static void multiply_reads(void *context, long task) {
    const Product *p = context;
    long all_reads = p->examples * p->positions;
    long start = task * READS_A_TASK;
    long reads = smaller(READS_A_TASK, all_reads - start);
    long panel_count = pieces(reads, PANEL);
    _Alignas(64) REAL panels[PANELS_A_TASK][INPUTS_AT_ONCE * PANEL];
    _Alignas(64) REAL sums[STRIP][READS_A_TASK];
    REAL last_strip[STRIP][INPUTS_AT_ONCE];
    for (long first = 0; first < p->inputs; first += INPUTS_AT_ONCE) {
        long depth = smaller(INPUTS_AT_ONCE, p->inputs - first);
        for (long panel = 0; panel < panel_count; panel++)
            gather_panel(p, start + panel * PANEL, first, depth, panels[panel]);
        for (long strip = 0; strip < p->rows; strip += STRIP) {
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
                REAL constant =
                    p->columns > p->inputs ? p->matrix[(strip + row + 1) * p->columns - 1] : 0;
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
    long end = smaller((task + 1) * READS_A_TASK, p->examples * p->positions);
    _Alignas(64) REAL panel[INPUTS_AT_ONCE * PANEL];
    for (long read = task * READS_A_TASK; read < end; read += PANEL) {
        REAL largest[PANEL] = {0};
        for (long first = 0; first < p->inputs; first += INPUTS_AT_ONCE) {
            long depth = smaller(INPUTS_AT_ONCE, p->inputs - first);
            gather_panel(p, read, first, depth, panel);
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
    Product p = {nodes,      table,     offsets,
                 table_step, examples,  node_count,
                 inputs,     positions, gain_count ? gains : NULL,
                 dac,        squares,   matrix,
                 rows,       columns,   product};
    run_tasks(job, pieces(examples * positions, READS_A_TASK), multiply_reads, &p);
}

EXPORTED void TYPED(largest_of_patches)(Job job, const REAL *nodes, long examples, long node_count,
                                        const int32_t *table, long table_step,
                                        const int32_t *offsets, long inputs, long positions,
                                        double *largest) {
    Product p = {nodes,      table,  offsets,   table_step,        examples,
                 node_count, inputs, positions, .largest = largest};
    run_tasks(job, pieces(examples * positions, READS_A_TASK), find_largest, &p);
}
