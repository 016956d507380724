// Cells that change pulse by pulse. Each pulse meets the state that the last one left, so this is
// no work for whole arrays. `chips/pulses/cells.py` and `array.py` have the same structures, and
// explain their fields.
#include "jobs.h"
#include "random.h"

enum { UP, DOWN };
enum { QUEUE = 128, ROWS_AT_ONCE = 8, STRETCH = 16 };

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

// The change on_linesᵀ on_channels, for factors (examples, lines) and (examples, channels).
// `training/updates.py` has the same structure.
typedef struct {
    long sizes[2];   // lines and channels
    double longest;  // the most slots for one example
    double slots;    // for all of them; not finite if a factor is not
} Outer;

// The bits of sizes are in the order of their values, with NaN above all, and compare in vectors.
INLINE double largest_size(const double *values, long count) {
    int64_t largest = 0, bits;
    for (long k = 0; k < count; k++) {
        memcpy(&bits, values + k, sizeof bits);
        largest = larger(largest, bits & INT64_MAX);
    }
    double size;
    memcpy(&size, &largest, sizeof size);
    return size;
}

// An example's trains are just long enough for its largest change, of so many steps.
INLINE double length_for(const Outer *outer, double steps) {
    return isfinite(steps) ? fmin(ceil(steps), outer->longest) : steps;
}

EXPORTED void count_slots(Job job, Outer *outer, const double *on_lines, const double *on_channels,
                          long examples) {
    long lines = outer->sizes[0], channels = outer->sizes[1];
    outer->slots = 0;
    for (long k = 0; k < examples; k++)
        outer->slots += length_for(outer, largest_size(on_lines + k * lines, lines) *
                                              largest_size(on_channels + k * channels, channels));
}

// Fills trains (slots, lines). A factor as large as `peak` fires with the chance `highest`. The
// others fire in proportion, and each with its sign.
static uint64_t draw_example(const double *factors, long lines, double peak, double highest,
                             long slots, uint64_t state, int64_t *active, int8_t *trains) {
    long count = 0;
    for (long line = 0; line < lines; line++) {
        active[count] = line;
        count += factors[line] != 0;
    }
    memset(trains, 0, slots * lines);
    for (const int64_t *line = active; line < active + count; line++) {
        int8_t sign = factors[*line] > 0 ? 1 : -1, *train = trains + *line;
        int64_t limit = fabs(factors[*line]) / peak * highest * 0x1p53;
        for (long slot = 0; slot < slots; slot++)
            train[slot * lines] = sign * ((int64_t)(mixed(state += GOLDEN_STEP) >> 11) < limit);
    }
    return state;
}

// The examples' trains follow one another. This draws their slots from `start` up to `stop`.
EXPORTED void draw_trains(Job job, const Outer *outer, const double *on_lines,
                          const double *on_channels, long start, long stop, long line_key,
                          long channel_key, int8_t *line_trains, int8_t *channel_trains) {
    const long *sizes = outer->sizes;
    int64_t *active = (int64_t *)allocate(job, sizes[0] + sizes[1]);
    if (!active) return;
    uint64_t states[] = {line_key, channel_key};
    int8_t *trains[] = {line_trains, channel_trains};
    for (long example = 0, end = 0; end < stop && !has_stopped(job); example++) {
        const double *own[] = {on_lines + example * sizes[0], on_channels + example * sizes[1]};
        double peaks[] = {largest_size(own[0], sizes[0]), largest_size(own[1], sizes[1])};
        double steps = peaks[0] * peaks[1], length = length_for(outer, steps);
        long first = larger(end, start);
        end += (long)length;
        long slots = smaller(end, stop) - first;
        // The largest factor on each side fires with the same probability.
        for (int side = 0; side < 2 && slots > 0; side++)
            states[side] = draw_example(own[side], sizes[side], peaks[side],
                                        sqrt(fmin(steps / length, 1)), slots, states[side], active,
                                        trains[side] + (first - start) * sizes[side]);
    }
    release((double *)active);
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

// Lists the places at which a whole step is owed, or what is no number, and sets `found` to their
// count. They are few, so each stretch is first looked at as a whole.
EXPORTED void list_whole_steps(Job job, const double *owed, long size, int64_t *places,
                               int64_t *found) {
    long count = 0;
    for (long first = 0; first < size; first += STRETCH) {
        long length = smaller(STRETCH, size - first), small = 0;
        for (long k = 0; k < length; k++) small += fabs(owed[first + k]) < 1;
        for (long k = 0; small < length && k < length; k++) {
            places[count] = first + k;
            count += !(fabs(owed[first + k]) < 1);
        }
    }
    *found = count;
}
