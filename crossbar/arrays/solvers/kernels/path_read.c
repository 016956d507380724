// A few reads along signal paths of linear cells, from the states to the sums.
//
// A chip that learns has other cells for every batch. Its time would go into fetching the matrix
// once for each product, and into a hundred small array operations. So this does the equations of
// `circuit/reads/linear.py` in one pass, for as long as no sensor reaches its rail.
// `circuit/reads/changing.py` has the same structures, and explains their fields.
#include "jobs.h"
#include "random.h"

// A panel of BAND rows by WIDTH columns stays in the cache while each of a few reads takes its
// part, and a read's sums for those columns stay in registers.
enum { BAND = 64, VECTORS = 4, WIDTH = VECTORS * LANES, READS_AT_ONCE = 64, CACHE_LINE = 64 };
enum { TO_GROUND = -1, TO_REFERENCE = -2 };  // as in `circuit/layer.py`

// Up to this product of a sensed line's resistor and its load, repeating finds the lines' volts.
static const double WEAK_COUPLING = 0.3;
static const double TOLERANCE = 1e-13;

typedef struct {
    double step, half, lowest, highest;  // the step is 0 if there is no converter
} Quantiser;

typedef struct {
    const double *values;
    long row_step, column_step;
} Matrix;

typedef struct {
    long driven, sensed;
    const int64_t *wiring;
    const double *polarity;
    double volts_per_state, v_reference;
    Quantiser dac;
    long bit;
    const double *v_input, *r_line, *r_internal, *r_output, *noise_ohms;
    double limit;
    Quantiser adc;
    long pairs;
    const int64_t *pair_line, *pair_partner;
    const double *pair_gain;
    long terms;
    const int64_t *term_channel, *term_line;
    const double *term_drive, *term_feedthrough;
    Matrix transfer, among_driven, among_sensed;
    long is_metered;
    uint64_t random;
} Path;

typedef struct {
    Path **paths;
    long count, has_declined;
} Paths;

INLINE double code_of(Quantiser converter, double volts) {
    double code = floor(volts / converter.step + converter.half);
    code = code < converter.lowest ? converter.lowest : code;
    return code > converter.highest ? converter.highest : code;
}

// Each step has a loop of its own, so that those with divisions are vectorised.
static void drive_lines(const Path *path, const double *states, double *restrict volts) {
    Quantiser dac = path->dac;
    long lines = path->driven;
    for (long line = 0; line < lines; line++) {
        long node = path->wiring[line];
        volts[line] = node >= 0 ? states[node] * path->volts_per_state
                                : (node == TO_REFERENCE) * path->v_reference;
    }
    if (dac.step) {
        for (long line = 0; line < lines; line++) volts[line] = code_of(dac, volts[line]);
        for (long line = 0; path->bit >= 0 && line < lines; line++)
            volts[line] =
                copysign(((long)fabs(volts[line]) >> path->bit & 1) * dac.highest, volts[line]);
        for (long line = 0; line < lines; line++) volts[line] *= dac.step;
    }
    for (long line = 0; line < lines; line++) volts[line] *= path->polarity[line];
}

typedef Vector Panel[BAND][VECTORS];

// Copies part of a matrix, whose rows may lie so far apart that the cache would not keep them.
INLINE void pack(Matrix matrix, long rows, long columns, Panel panel) {
    if (matrix.column_step == 1 && columns == WIDTH) {
        for (long row = 0; row < rows; row++) {
            const double *cells = matrix.values + row * matrix.row_step;
            for (int v = 0; v < VECTORS; v++) panel[row][v] = ((const Vector *)cells)[v];
            for (size_t ahead = 0; ahead < sizeof *panel; ahead += CACHE_LINE)
                __builtin_prefetch((const char *)(cells + WIDTH) + ahead, 0, 2);
        }
        return;
    }
    if (columns < WIDTH) memset(panel, 0, rows * sizeof *panel);
    for (long column = 0; column < columns; column++)
        for (long row = 0; row < rows; row++)
            ((double *)panel[row])[column] =
                matrix.values[row * matrix.row_step + column * matrix.column_step];
}

// The rows of a band that one read drives. Pictures are full of zeros, which are passed over.
typedef struct {
    long count;
    uint8_t rows[BAND];
} Driven;

// For a matrix g and volts v. Its rows of columns are padded to a multiple of WIDTH.
typedef struct {
    double *amperes, *squares;   // Σ v g and Σ (v g)², (reads, columns)
    double *by_column, *by_row;  // Σ g
} Sums;

INLINE long size_of_sums(long reads, long lines) {
    return (2 * reads + 2) * rounded_up(lines, WIDTH);
}

// For volts (reads, rows) whose reads lie `step` apart. The sums are put in `room`.
static Sums multiply(Matrix matrix, long rows, long columns, const double *volts, long step,
                     long reads, double *room) {
    long width = rounded_up(columns, WIDTH), size = reads * width;
    Sums all = {room, room + size, room + 2 * size, room + 2 * size + width};
    memset(room, 0, (2 * size + width) * sizeof(double));
    _Alignas(CACHE_LINE) Panel panel;
    Driven driven[READS_AT_ONCE];
    for (long top = 0; top < rows; top += BAND) {
        long height = smaller(BAND, rows - top);
        for (long read = 0; read < reads; read++) {
            long count = 0;
            for (long row = 0; row < height; row++) {
                driven[read].rows[count] = row;
                count += volts[read * step + top + row] != 0;
            }
            driven[read].count = count;
        }
        Vector by_row[BAND] = {0};
        for (long left = 0; left < columns; left += WIDTH) {
            Matrix part = matrix;
            part.values += top * matrix.row_step + left * matrix.column_step;
            pack(part, height, smaller(WIDTH, columns - left), panel);
            Vector by_column[VECTORS] = {0};
            for (long row = 0; row < height; row++)
                for (int v = 0; v < VECTORS; v++) {
                    by_column[v] += panel[row][v];
                    by_row[row] += panel[row][v];
                }
            for (int v = 0; v < VECTORS; v++) ((Vector *)(all.by_column + left))[v] += by_column[v];
            for (long read = 0; read < reads; read++) {
                Vector amperes[VECTORS] = {0}, squares[VECTORS] = {0};
                for (long k = 0; k < driven[read].count; k++) {
                    long row = driven[read].rows[k];
                    for (int v = 0; v < VECTORS; v++) {
                        Vector current = volts[read * step + top + row] * panel[row][v];
                        amperes[v] += current;
                        squares[v] += current * current;
                    }
                }
                for (int v = 0; v < VECTORS; v++) {
                    ((Vector *)(all.amperes + read * width + left))[v] += amperes[v];
                    ((Vector *)(all.squares + read * width + left))[v] += squares[v];
                }
            }
        }
        for (long row = 0; row < height; row++) all.by_row[top + row] = sum_of_lanes(by_row[row]);
    }
    return all;
}

// The amperes into the TIAs and the volts of their lines, laid out as the `sums` for grounded
// lines. It returns 0 if the lines are coupled too strongly.
static int settle_lines(const Path *path, Sums sums, long reads, double *restrict amperes,
                        double *restrict line_volts, double *room) {
    long lines = path->sensed, width = rounded_up(lines, WIDTH);
    Matrix among = path->among_sensed;
    // The first round leaves out the currents between the lines, which offsets alone can drive.
    double *load = sums.by_column, coupling = 0, error = 0;
    for (long line = 0; among.values && line < lines; line++) {
        load[line] = among.values[line * (among.row_step + among.column_step)];
        coupling = fmax(coupling, path->r_line[line] * load[line]);
        error = fmax(error, path->v_input[line] ? 1 : coupling);
    }
    if (coupling > WEAK_COUPLING) return 0;
    for (const double *drawn = NULL;; error *= coupling) {
        for (long start = 0; start < reads * width; start += width)
            for (long line = 0, at = start; line < lines; line++, at++) {
                double from_others = drawn ? load[line] * line_volts[at] - drawn[at] : 0;
                double inflow = sums.amperes[at] + from_others - path->v_input[line] * load[line];
                amperes[at] = inflow / (1 + path->r_line[line] * load[line]);
                line_volts[at] = path->v_input[line] + path->r_line[line] * amperes[at];
            }
        if (error <= TOLERANCE) return 1;
        drawn = multiply(among, lines, lines, line_volts, width, reads, room).amperes;
    }
}

// Adds each TIA's read noise to its volts, for the sums of its cells' squared currents.
static void add_noise(Path *path, const double *squares, double *volts) {
    for (long first = 0; first < path->sensed; first += 2 * BAND) {
        int32_t for_radius[BAND], for_angle[BAND];
        float normals[2 * BAND];
        long pairs = smaller(BAND, rounded_up(path->sensed - first, 2 * LANES));
        for (long k = 0; k < pairs; k++) {
            uint64_t word = mixed(path->random + (k + 1) * GOLDEN_STEP);
            for_radius[k] = (int32_t)(word >> 32);
            for_angle[k] = (int32_t)word;
        }
        path->random += BAND * GOLDEN_STEP;
        for (long k = 0; k < pairs; k++)
            normal_pair(for_radius[k], for_angle[k], normals + k, normals + BAND + k);
        for (long line = first; line < smaller(first + 2 * BAND, path->sensed); line++)
            volts[line] += path->noise_ohms[line] * sqrt(squares[line]) * normals[line - first];
    }
}

// Takes the sensors' volts through any ADCs, and adds them to the channels' sums.
static void sum_up(const Path *path, double *volts, double *drive, double *feedthrough) {
    for (long pair = 0; pair < path->pairs; pair++)
        volts[path->pair_line[pair]] -= path->pair_gain[pair] * volts[path->pair_partner[pair]];
    for (long term = 0; term < path->terms; term++) {
        double v = volts[path->term_line[term]];
        if (path->adc.step) v = path->adc.step * code_of(path->adc, v);
        drive[path->term_channel[term]] += path->term_drive[term] * v;
        feedthrough[path->term_channel[term]] += path->term_feedthrough[term] * v;
    }
}

// Adds up to READS_AT_ONCE reads to their `totals`. It returns 0 if it declines them.
static int read_path(Path *path, const double *states, long reads, long neurons, double *totals,
                     long channels, double *room) {
    long driven = path->driven, sensed = path->sensed, width = rounded_up(sensed, WIDTH);
    long size = size_of_sums(reads, larger(driven, sensed));
    double *spare = room + size, *amperes = spare + size, *line_volts = amperes + reads * width;
    double *volts = amperes + size, *outputs = volts + reads * driven;
    for (long read = 0; read < reads; read++)
        drive_lines(path, states + read * neurons, volts + read * driven);
    Sums sums = multiply(path->transfer, driven, sensed, volts, driven, reads, room);
    if (!settle_lines(path, sums, reads, amperes, line_volts, spare)) return 0;
    const double *drawn = NULL;
    if (path->among_driven.values)
        drawn = multiply(path->among_driven, driven, driven, volts, driven, reads, spare).amperes;

    for (long read = 0; read < reads; read++) {
        const double *v = volts + read * driven;
        double *total = totals + read * (2 * channels + 1);
        long start = read * width, is_beyond = 0;
        for (long line = 0; line < sensed; line++) {
            double internal = path->v_input[line] + path->r_internal[line] * amperes[start + line];
            is_beyond |= !(fabs(internal) <= path->limit);
            outputs[line] = path->v_input[line] + path->r_output[line] * amperes[start + line];
        }
        if (path->noise_ohms[0]) add_noise(path, sums.squares + start, outputs);
        if (is_beyond) return 0;
        sum_up(path, outputs, total, total + channels);
        if (!path->is_metered) continue;
        double watts = 0;
        for (long line = 0; line < driven; line++)
            watts += v[line] * (drawn ? drawn[read * rounded_up(driven, WIDTH) + line]
                                      : v[line] * sums.by_row[line]);
        for (long line = 0; line < sensed; line++)
            watts -= sums.amperes[start + line] * line_volts[start + line];
        total[2 * channels] += watts;
    }
    return 1;
}

// For states (reads, neurons), it adds to `totals`, (reads, 2 channels + 1): each channel's sum
// before its rails, then each one's feedthrough, then the drivers' watts.
EXPORTED void read_paths(Job job, Paths *all, const double *states, long reads, long neurons,
                         double *totals, long channels) {
    long lines = 0;
    for (long k = 0; k < all->count; k++)
        lines = larger(lines, larger(all->paths[k]->driven, all->paths[k]->sensed));
    double *room = allocate(job, 4 * size_of_sums(smaller(reads, READS_AT_ONCE), lines));
    if (!room) return;
    all->has_declined = 0;
    for (long k = 0; k < all->count; k++) {
        int is_read = 1;
        for (long first = 0; first < reads && is_read && !has_stopped(job); first += READS_AT_ONCE)
            is_read = read_path(all->paths[k], states + first * neurons,
                                smaller(READS_AT_ONCE, reads - first), neurons,
                                totals + first * (2 * channels + 1), channels, room);
        all->has_declined |= !is_read;
    }
    release(room);
}
