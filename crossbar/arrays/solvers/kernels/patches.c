// A matrix times the patches of a convolution, which are gathered only as the product needs them.
// BLAS would have them all written out first, and is slow for a matrix of so few rows.
#include <stdint.h>
#include <string.h>

#include "jobs.h"
#include "vectors.h"

#ifndef MULTIPLY_PATCHES
#define MULTIPLY_PATCHES multiply_float64_patches
#endif

enum { INPUTS_AT_ONCE = 128, PANELS_A_TASK = 4, READS_A_TASK = PANELS_A_TASK * PANEL };

typedef struct {
    const REAL *nodes;  // (examples, node_count)
    // An input at a position takes the node table[input * table_step + position] + offsets[input].
    const int32_t *table, *offsets;
    long table_step, examples, node_count, inputs, positions;
    long squares;        // whether each value is squared first
    const REAL *matrix;  // (rows, inputs), or with one more column for a constant
    long rows, columns;
    REAL *product;  // (rows, examples * positions)
} Product;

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

// See `Gathered.times` in `circuit/reads/gathered.py`.
EXPORTED void MULTIPLY_PATCHES(Job job, const REAL *nodes, long examples, long node_count,
                               const int32_t *table, long table_step, const int32_t *offsets,
                               long inputs, long positions, long squares, const REAL *matrix,
                               long rows, long columns, REAL *product) {
    Product p = {nodes,     table,   offsets, table_step, examples, node_count, inputs,
                 positions, squares, matrix,  rows,       columns,  product};
    run_tasks(job, pieces(examples * positions, READS_A_TASK), multiply_reads, &p);
}
