// Cells that change pulse by pulse. Each pulse meets the state that the last one left, so this is
// no work for whole arrays. `pulses/cells.py` has the same structures, and explains their fields.
#include "jobs.h"
#include "random.h"

enum { UP, DOWN };

typedef struct {
    double state, low, high;
    double gain[2], slope[2];
    double life;
} Cell;

// The first row has the conductances and the first column the cumulative probabilities.
typedef struct {
    long rows, columns;  // both 0 if there is no table
    const double *values;
} Table;

typedef struct {
    Cell *cells;
    double *g;
    double zero, step, step_noise, write_noise;
    Table tables[2];
    uint64_t random;
    double pulses[2], g_sum[2];
} Cells;

INLINE uint64_t next_word(Cells *array) { return mixed(array->random += GOLDEN_STEP); }

INLINE double next_uniform(Cells *array) { return (next_word(array) >> 11) * 0x1p-53; }

// The entry after which x lies, among rising ones from 1 to `last`, and how far towards the next.
INLINE long locate(const double *axis, long stride, long last, double x, double *share) {
    long low = 1, high = last;
    while (high - low > 1) {
        long middle = (low + high) / 2;
        if (axis[middle * stride] <= x)
            low = middle;
        else
            high = middle;
    }
    double beyond = (x - axis[low * stride]) / (axis[high * stride] - axis[low * stride]);
    *share = beyond < 0 ? 0 : beyond > 1 ? 1 : beyond;
    return low;
}

static double looked_up(Table table, double g, double probability) {
    double across, down;
    long column = locate(table.values, 1, table.columns - 1, g, &across);
    long row = locate(table.values, table.columns, table.rows - 1, probability, &down);
    const double *upper = table.values + row * table.columns + column;
    const double *lower = upper + table.columns;
    double above = upper[0] + across * (upper[1] - upper[0]);
    double below = lower[0] + across * (lower[1] - lower[0]);
    return above + down * (below - above);
}

// One pulse, which does the share `strength` of what a whole one does.
INLINE void pulse(Cells *array, long place, int direction, double strength) {
    Cell *cell = array->cells + place;
    array->pulses[direction] += strength;
    array->g_sum[direction] += strength * array->g[place];
    if (cell->life <= 0) return;
    cell->life -= strength;

    float for_step = 0, for_write = 0;
    if (array->step_noise || array->write_noise) {
        uint64_t word = next_word(array);
        normal_pair((int32_t)(word >> 32), (int32_t)word, &for_step, &for_write);
    }
    double step = direction == UP ? array->step : -array->step;
    double change = step * array->step_noise * for_step;
    if (array->tables[direction].rows)
        change += looked_up(array->tables[direction], cell->state, next_uniform(array));
    else
        change += step * (1 - cell->slope[direction] * (cell->state - array->zero));
    double state = cell->state + strength * cell->gain[direction] * change;
    state = state < cell->low ? cell->low : state > cell->high ? cell->high : state;

    // A weak pulse seldom draws the write noise anew.
    double g = array->g[place] + (state - cell->state);
    if (!array->write_noise || strength == 1 || next_uniform(array) < strength)
        g = state + array->step * array->write_noise * for_write;
    array->g[place] = g > 0 ? g : 0;
    cell->state = state;
}

// Gives the cells at those places so many pulses each: up if positive, and perhaps part of one.
EXPORTED void pulse_cells(Job job, Cells *array, const int64_t *places, const double *amounts,
                          long count) {
    for (long entry = 0; entry < count && !has_stopped(job); entry++) {
        int direction = amounts[entry] > 0 ? UP : DOWN;
        for (double left = fabs(amounts[entry]); left > 0; left--)
            pulse(array, places[entry], direction, left < 1 ? left : 1);
    }
}

// In each slot, a cell gets a pulse if both its lines have one, with the product of their signs.
// The trains are (slots, lines) of −1, 0 and 1. `counts` is (rows, columns), and `active` has room
// for a number for each column.
EXPORTED void pulse_coincidences(Job job, Cells *array, const int8_t *on_rows,
                                 const int8_t *on_columns, long slots, long rows, long columns,
                                 int64_t *counts, int64_t *active) {
    for (long slot = 0; slot < slots && !has_stopped(job); slot++) {
        const int8_t *row_signs = on_rows + slot * rows;
        const int8_t *column_signs = on_columns + slot * columns;
        long active_count = 0;
        for (long column = 0; column < columns; column++)
            if (column_signs[column]) active[active_count++] = column;
        for (long row = 0; active_count && row < rows; row++)
            for (long k = 0; row_signs[row] && k < active_count; k++) {
                long place = row * columns + active[k];
                pulse(array, place, row_signs[row] == column_signs[active[k]] ? UP : DOWN, 1);
                counts[place]++;
            }
    }
}
