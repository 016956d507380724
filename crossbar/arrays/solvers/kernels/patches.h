// The volts on some rows, which are gathered and converted only as a product needs them.
// See `Gathered` in `circuit/reads/gathered.py`.
#pragma once

#include <stdint.h>
#include <tgmath.h>

#include "vectors.h"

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
} Patches;

// A value between two codes must get the same one in any precision, so this is done in doubles.
static void convert_panel(const Patches *p, long read, long depth, REAL *restrict panel) {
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

INLINE int are_consecutive(const int32_t *nodes) {
    int32_t differences = 0;
    for (int k = 0; k < LANES; k++) differences |= (nodes[k] - k) ^ nodes[0];
    return !differences;
}

// Fills one vector in each row of a panel.
INLINE void gather_vector(const Patches *p, long read, long first, long depth, REAL *restrict to) {
    long position = read % p->positions, all_reads = p->examples * p->positions;
    const int32_t *offsets = p->offsets + first;
    if (read < all_reads && position + LANES <= p->positions) {
        const REAL *example = p->nodes + read / p->positions * p->node_count;
        const int32_t *wired_to = p->table + first * p->table_step + position;
        int is_a_run = are_consecutive(wired_to);
        for (long input = 0; input < depth; input++, wired_to += p->table_step, to += PANEL) {
            const REAL *nodes = example + offsets[input];
            if (p->table_step) is_a_run = are_consecutive(wired_to);
            if (is_a_run) *(Vector *)to = *(const Vector *)(nodes + wired_to[0]);
            else
                for (int k = 0; k < LANES; k++) to[k] = nodes[wired_to[k]];
        }
        return;
    }
    for (int k = 0; k < LANES; k++) {
        long own = smaller(read + k, all_reads - 1);
        const REAL *nodes = p->nodes + own / p->positions * p->node_count;
        const int32_t *wired_to = p->table + first * p->table_step + own % p->positions;
        for (long input = 0; input < depth; input++)
            to[input * PANEL + k] = nodes[wired_to[input * p->table_step] + offsets[input]];
    }
}

// Fills a panel with some inputs of the reads from `read` on. The last read pads a partial one.
static void gather_panel(const Patches *p, long read, long first, long depth, REAL *panel) {
    for (int k = 0; k < PANEL; k += LANES) gather_vector(p, read + k, first, depth, panel + k);
    if (p->gains) convert_panel(p, read, depth, panel);
}
