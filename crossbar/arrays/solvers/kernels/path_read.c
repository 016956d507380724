// A few reads along one signal path of linear cells, from the states to the sums.
//
// A chip that learns has other cells for every batch. Its time would go into fetching the matrix
// once for each product, and into a hundred small array operations. So this does the equations of
// `circuit/reads/linear.py` in one pass, for as long as no sensor reaches its rail.
// `circuit/reads/changing.py` has the same structures, and explains their fields.
#include "jobs.h"
#include "random.h"

// A band of rows stays in the cache while each read takes its part, and the sums for a few vectors
// of columns stay in registers.
enum { BAND = 64, VECTORS = 4, WIDTH = VECTORS * LANES };
enum { TO_GROUND = -1, TO_REFERENCE = -2 };  // as in `circuit/layer.py`

// Up to this product of a sensed line's resistor and its load, repeating finds the lines' volts.
static const double WEAK_COUPLING = 0.3;
static const double TOLERANCE = 1e-13;

typedef struct {
    double step, half, lowest, highest;  // the step is 0 if there is no converter
} Quantiser;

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
    const double *matrix;
    long width, first_driven, first_sensed;
    uint64_t random;
    long has_declined;
} Path;

INLINE double code_of(Quantiser converter, double volts) {
    double code = floor(volts / converter.step + converter.half);
    code = code < converter.lowest ? converter.lowest : code;
    return code > converter.highest ? converter.highest : code;
}

static void drive_lines(const Path *path, const double *states, double *volts) {
    Quantiser dac = path->dac;
    for (long line = 0; line < path->driven; line++) {
        long node = path->wiring[line];
        double v = node >= 0 ? states[node] * path->volts_per_state
                             : (node == TO_REFERENCE) * path->v_reference;
        if (dac.step) {
            double code = code_of(dac, v);
            if (path->bit >= 0)
                code = copysign(((long)fabs(code) >> path->bit & 1) * dac.highest, code);
            v = dac.step * code;
        }
        volts[line] = v * path->polarity[line];
    }
}

// Adds Σ v g and Σ (v g)² over up to a band of rows, which lie `stride` apart. Inputs of zero,
// which pictures are full of, are passed over.
static void add_rows(const double *g, long stride, const double *volts, long rows, long columns,
                     double *amperes, double *squares) {
    const double *cells[BAND];
    double drive[BAND];
    long count = 0;
    for (long row = 0; row < rows; row++) {
        cells[count] = g + row * stride;
        drive[count] = volts[row];
        count += volts[row] != 0;
    }
    long column = 0;
    for (; column + WIDTH <= columns; column += WIDTH) {
        Vector sums[VECTORS] = {0}, squared[VECTORS] = {0};
        for (long k = 0; k < count; k++)
            for (int v = 0; v < VECTORS; v++) {
                Vector current = drive[k] * ((const Vector *)(cells[k] + column))[v];
                sums[v] += current;
                squared[v] += current * current;
            }
        for (int v = 0; v < VECTORS; v++) {
            ((Vector *)(amperes + column))[v] += sums[v];
            ((Vector *)(squares + column))[v] += squared[v];
        }
    }
    for (long k = 0; column < columns && k < count; k++)
        for (long rest = column; rest < columns; rest++) {
            double current = drive[k] * cells[k][rest];
            amperes[rest] += current;
            squares[rest] += current * current;
        }
}

// The sum of one row, which is also added to the columns' sums.
INLINE double add_to_columns(const double *cells, long columns, double *by_column) {
    Vector sums[VECTORS] = {0};
    long column = 0;
    for (; column + WIDTH <= columns; column += WIDTH)
        for (int v = 0; v < VECTORS; v++) {
            Vector some = ((const Vector *)(cells + column))[v];
            sums[v] += some;
            ((Vector *)(by_column + column))[v] += some;
        }
    double sum = sum_of_lanes(sums[0] + sums[1] + sums[2] + sums[3]);
    for (; column < columns; column++) {
        sum += cells[column];
        by_column[column] += cells[column];
    }
    return sum;
}

INLINE int has_mesh(const Path *path) { return path->width > path->sensed; }

INLINE const double *between_sensed(const Path *path) {
    return path->matrix + path->first_sensed * (path->width + 1);
}

// The amperes into the TIAs, (sensed), from those that would flow into grounded lines. `room` has
// three numbers for each line.
static void settle_lines(const Path *path, const double *into_ground, const double *load,
                         long rounds, double *amperes, double *room) {
    long lines = path->sensed;
    double *line_volts = room, *from_others = room + lines, *unused = room + 2 * lines;
    memset(from_others, 0, 2 * lines * sizeof(double));
    for (long round = 0;; round++) {
        for (long line = 0; line < lines; line++) {
            double inflow =
                into_ground[line] + from_others[line] - path->v_input[line] * load[line];
            amperes[line] = inflow / (1 + path->r_line[line] * load[line]);
            line_volts[line] = path->v_input[line] + path->r_line[line] * amperes[line];
        }
        if (round == rounds) return;
        memset(from_others, 0, lines * sizeof(double));
        for (long top = 0; top < lines; top += BAND)
            add_rows(between_sensed(path) + top * path->width, path->width, line_volts + top,
                     smaller(BAND, lines - top), lines, from_others, unused);
    }
}

// Adds each TIA's read noise to its volts, for the sums of its cells' squared currents.
static void add_noise(Path *path, const double *squares, double *volts) {
    for (long first = 0; first < path->sensed; first += 2 * BAND) {
        int32_t for_radius[BAND], for_angle[BAND];
        float normals[2 * BAND];
        for (long k = 0; k < BAND; k++) {
            uint64_t word = mixed(path->random += GOLDEN_STEP);
            for_radius[k] = (int32_t)(word >> 32);
            for_angle[k] = (int32_t)word;
        }
        for (long k = 0; k < BAND; k++)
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

// For states (reads, neurons), it adds to `sums`, (reads, 2 channels + 1): each channel's sum
// before its rails, then each one's feedthrough, then the drivers' watts.
EXPORTED void read_path(Job job, Path *path, const double *states, long reads, long neurons,
                        double *sums, long channels) {
    long driven = path->driven, sensed = path->sensed, width = path->width;
    long zeroed = (2 * reads + 1) * width;
    double *into_ground = allocate(job, zeroed + (reads + 1) * driven + 4 * sensed);
    if (!into_ground) return;
    memset(into_ground, 0, zeroed * sizeof(double));
    double *squares = into_ground + reads * width, *loads = squares + reads * width;
    double *volts = loads + width, *driven_loads = volts + reads * driven;
    double *amperes = driven_loads + driven, *room = amperes + sensed;

    for (long read = 0; read < reads; read++)
        drive_lines(path, states + read * neurons, volts + read * driven);
    for (long top = 0; top < driven && !has_stopped(job); top += BAND) {
        const double *band = path->matrix + (path->first_driven + top) * width;
        long rows = smaller(BAND, driven - top);
        for (long row = 0; row < rows; row++)
            driven_loads[top + row] = add_to_columns(band + row * width, width, loads);
        for (long read = 0; read < reads; read++)
            add_rows(band, width, volts + read * driven + top, rows, width,
                     into_ground + read * width, squares + read * width);
    }

    double *load = loads + path->first_sensed;
    double coupling = 0;
    for (long line = 0; has_mesh(path) && line < sensed; line++)
        add_to_columns(between_sensed(path) + line * width, sensed, load);
    for (long line = 0; has_mesh(path) && line < sensed; line++)
        coupling = fmax(coupling, path->r_line[line] * load[line]);
    path->has_declined = coupling > WEAK_COUPLING;
    // Each round cuts the error by the coupling at least.
    long rounds = has_mesh(path) ? 1 + log(TOLERANCE) / log(coupling + TOLERANCE) : 0;

    for (long read = 0; read < reads && !path->has_declined; read++) {
        const double *v = volts + read * driven, *own = into_ground + read * width;
        double *total = sums + read * (2 * channels + 1);
        double watts = 0;
        for (long line = 0; line < driven; line++) {
            double from_others = has_mesh(path) ? own[path->first_driven + line] : 0;
            watts += v[line] * (v[line] * driven_loads[line] - from_others);
        }
        own += path->first_sensed;
        settle_lines(path, own, load, rounds, amperes, room);
        double *outputs = room + sensed;
        for (long line = 0; line < sensed; line++) {
            double internal = path->v_input[line] + path->r_internal[line] * amperes[line];
            path->has_declined |= !(fabs(internal) <= path->limit);
            outputs[line] = path->v_input[line] + path->r_output[line] * amperes[line];
            watts -= own[line] * room[line];
        }
        if (path->noise_ohms[0])
            add_noise(path, squares + read * width + path->first_sensed, outputs);
        sum_up(path, outputs, total, total + channels);
        total[2 * channels] += watts;
    }
    release(into_ground);
}
