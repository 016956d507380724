// Cells that change pulse by pulse. Each pulse meets the state that the last one left, so this is
// no work for whole arrays. `chips/pulses/cells.py` and `array.py` have the same structures, and explain their fields.
#include "jobs.h"
#include "random.h"

enum { UP, DOWN };
enum { QUEUE = 128, ROWS_AT_ONCE = 8 };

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
    long train_phases;
} Cells;

typedef struct {
    Cells *array;
    int64_t *counts;
    long first_line, lines, first_channel, channels, columns;
} Tile;

typedef struct {
    const Tile *tiles;
    long count, lines, channels, spacing;
    int8_t *has_changed;
} Grid;

INLINE uint64_t next_word(Cells *array) { return mixed(array->random += GOLDEN_STEP); }

INLINE double next_uniform(Cells *array) { return (next_word(array) >> 11) * 0x1p-53; }

// The entry after which x lies, among rising ones from 1 to `last`, and how far towards the next.
INLINE long locate(const double *axis, long stride, long last, double x, double *share) {
    long low = 1, high = last;
    while (high - low > 1) {
        long middle = (low + high) / 2;
        if (axis[middle * stride] <= x) low = middle;
        else high = middle;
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
INLINE void pulse(Cells *array, long place, int direction, double strength, float for_step,
                  float for_write) {
    Cell *cell = array->cells + place;
    array->pulses[direction] += strength;
    array->g_sum[direction] += strength * array->g[place];
    if (cell->life <= 0) return;
    cell->life -= strength;

    double step = array->step * (1 - 2 * direction);
    double change = step * array->step_noise * for_step;
    if (array->tables[UP].rows)
        change += looked_up(array->tables[direction], cell->state, next_uniform(array));
    else change += step * (1 - cell->slope[direction] * (cell->state - array->zero));
    double state = cell->state + strength * cell->gain[direction] * change;
    state = state < cell->low ? cell->low : state;
    state = state > cell->high ? cell->high : state;

    double g = state + array->step * array->write_noise * for_write;
    // A weak pulse seldom draws the write noise anew.
    if (strength < 1 && array->write_noise && next_uniform(array) >= strength)
        g = array->g[place] + (state - cell->state);
    array->g[place] = g > 0 ? g : 0;
    cell->state = state;
}

// Pulses wait here while their cells are fetched from memory, and get their noise together.
typedef struct {
    long length;
    long places[QUEUE];
    double strengths[QUEUE];  // negative for down
    int64_t *counts;          // of each cell's pulses; NULL if they are not counted
} Queue;

static void deliver(Cells *array, Queue *queue) {
    float for_step[QUEUE] = {0}, for_write[QUEUE] = {0};
    if (array->step_noise || array->write_noise) {
        int32_t for_radius[QUEUE], for_angle[QUEUE];
        for (long k = 0; k < queue->length; k++) {
            uint64_t word = next_word(array);
            for_radius[k] = (int32_t)(word >> 32);
            for_angle[k] = (int32_t)word;
        }
        for (long k = 0; k < queue->length; k++)
            normal_pair(for_radius[k], for_angle[k], for_step + k, for_write + k);
    }
    for (long k = 0; k < queue->length; k++) {
        double strength = queue->strengths[k];
        pulse(array, queue->places[k], strength < 0, fabs(strength), for_step[k], for_write[k]);
        if (queue->counts) queue->counts[queue->places[k]]++;
    }
    queue->length = 0;
}

INLINE void enqueue(Cells *array, Queue *queue, long place, double strength) {
    __builtin_prefetch(array->cells + place, 1);
    __builtin_prefetch(array->g + place, 1);
    if (queue->counts) __builtin_prefetch(queue->counts + place, 1);
    queue->places[queue->length] = place;
    queue->strengths[queue->length] = strength;
    if (++queue->length == QUEUE) deliver(array, queue);
}

// Gives the cells at those places so many pulses each: up if positive, and perhaps part of one.
EXPORTED void pulse_cells(Job job, Cells *array, const int64_t *places, const double *amounts,
                          long count) {
    Queue queue = {.counts = NULL};
    for (long entry = 0; entry < count; entry++)
        for (double left = fabs(amounts[entry]); left > 0 && !has_stopped(job); left--)
            enqueue(array, &queue, places[entry], copysign(left < 1 ? left : 1, amounts[entry]));
    deliver(array, &queue);
}

// Lists the lines that have a pulse, and returns how many do.
INLINE long list_active(const int8_t *pulses, long lines, int64_t *active) {
    long count = 0;
    for (long line = 0; line < lines; line++) {
        active[count] = line;
        count += pulses[line] != 0;
    }
    return count;
}

// How many of the two signs occur among some pulses.
INLINE long signs_in(const int8_t *pulses, long count) {
    int8_t lowest = 0, highest = 0;
    for (long k = 0; k < count; k++) {
        lowest = pulses[k] < lowest ? pulses[k] : lowest;
        highest = pulses[k] > highest ? pulses[k] : highest;
    }
    return highest - lowest;
}

// In each slot, a cell gets a pulse if both its lines have one, with the product of their signs.
// The trains are (slots, lines) and (slots, channels), of −1, 0 and 1.
EXPORTED void pulse_coincidences(Job job, Grid *grid, const int8_t *on_lines,
                                 const int8_t *on_channels, long slots) {
    int64_t *rows = (int64_t *)allocate(job, grid->lines + grid->channels);
    if (!rows) return;
    int64_t *channels = rows + grid->lines;
    for (long number = 0; number < grid->count; number++) {
        Tile tile = grid->tiles[number];
        Queue queue = {.counts = tile.counts};
        for (long slot = 0; slot < slots && !has_stopped(job); slot++) {
            const int8_t *row_signs = on_lines + slot * grid->lines + tile.first_line;
            const int8_t *channel_signs = on_channels + slot * grid->channels + tile.first_channel;
            long channel_count = list_active(channel_signs, tile.channels, channels);
            if (!channel_count) continue;
            long row_count = list_active(row_signs, tile.lines, rows);
            tile.array->train_phases +=
                signs_in(row_signs, tile.lines) * signs_in(channel_signs, tile.channels);
            for (const int64_t *row = rows; row < rows + row_count; row++) {
                grid->has_changed[tile.first_line + *row] = 1;
                for (long k = 0; k < channel_count; k++)
                    enqueue(tile.array, &queue, *row * tile.columns + channels[k] * grid->spacing,
                            row_signs[*row] * channel_signs[channels[k]]);
            }
        }
        deliver(tile.array, &queue);
    }
    release((double *)rows);
}

// Sets weights (channels, lines) to `scale` times the siemens by which each channel's cell exceeds
// the next one in its row, on the lines that are `wanted`.
INLINE void copy_weights(Job job, const Grid *grid, const int8_t *wanted, double scale,
                         void *weights, int are_double) {
    int64_t *rows = (int64_t *)allocate(job, grid->lines);
    if (!rows) return;
    for (long number = 0; number < grid->count; number++) {
        Tile tile = grid->tiles[number];
        long count = list_active(wanted + tile.first_line, tile.lines, rows);
        // A few rows at a time, so that neither side of the transposition leaves the cache.
        for (long top = 0; top < count; top += ROWS_AT_ONCE) {
            for (long channel = 0; channel < tile.channels; channel++) {
                const double *column = tile.array->g + channel * grid->spacing;
                long start = (tile.first_channel + channel) * grid->lines + tile.first_line;
                for (long k = top; k < top + ROWS_AT_ONCE; k++) {
                    long row = rows[smaller(k, count - 1)];
                    const double *pair = column + row * tile.columns;
                    double weight = scale * (pair[0] - pair[1]);
                    if (are_double) ((double *)weights)[start + row] = weight;
                    else ((float *)weights)[start + row] = weight;
                }
            }
        }
    }
    release((double *)rows);
}

EXPORTED void copy_float32_weights(Job job, const Grid *grid, const int8_t *wanted, double scale,
                                   float *weights) {
    copy_weights(job, grid, wanted, scale, weights, 0);
}

EXPORTED void copy_float64_weights(Job job, const Grid *grid, const int8_t *wanted, double scale,
                                   double *weights) {
    copy_weights(job, grid, wanted, scale, weights, 1);
}

// Fills trains (slots, lines) at random, for the example that `examples` gives each slot. An
// example's largest factor, of (examples, lines), fires with the chance that `highest` has for it.
// The others fire in proportion, and each with its sign.
EXPORTED void draw_trains(Job job, const double *factors, long lines, const double *highest,
                          const int64_t *examples, long slots, long key, int8_t *trains) {
    uint64_t state = key;
    memset(trains, 0, slots * lines);
    for (long first = 0, end; first < slots && !has_stopped(job); first = end) {
        for (end = first; end < slots && examples[end] == examples[first];) end++;
        const double *own = factors + examples[first] * lines;
        double peak = 0;
        for (long line = 0; line < lines; line++)
            peak = fabs(own[line]) > peak ? fabs(own[line]) : peak;
        for (long line = 0; line < lines; line++) {
            if (!own[line]) continue;
            int8_t sign = own[line] > 0 ? 1 : -1;
            int64_t limit = fabs(own[line]) / peak * highest[examples[first]] * 0x1p53;
            for (long slot = first; slot < end; slot++)
                trains[slot * lines + line] =
                    sign * ((int64_t)(mixed(state += GOLDEN_STEP) >> 11) < limit);
        }
    }
}

// Adds on_linesᵀ on_channels, of (examples, lines) and (examples, channels), to what is owed. Most
// inputs are 0, which a product of whole matrices would not gain from.
EXPORTED void add_outer(Job job, double *restrict owed, const double *on_lines,
                        const double *on_channels, long examples, long lines, long channels) {
    for (long line = 0; line < lines && !has_stopped(job); line++)
        for (long example = 0; example < examples; example++) {
            double factor = on_lines[example * lines + line];
            if (!factor) continue;
            for (long channel = 0; channel < channels; channel++)
                owed[line * channels + channel] +=
                    factor * on_channels[example * channels + channel];
        }
}
