// The cell currents of a wired array, by conjugate gradients in the wires' modes.
//
// It solves (1 + g Z) i = source; see `modes.py`. That system is symmetric in the inner product
// a · Z b, so the method uses that one. An iteration is three passes over bands of rows. The bands
// depend on the array's shape alone, so any number of threads gives the same result to the last
// bit.
#include <assert.h>
#include <math.h>
#include <string.h>

#include "jobs.h"
#include "vectors.h"

enum { BAND_CELLS = 1 << 15, MOST_BANDS = 16 };

// Lines' totals have cancelled if their square is below this share of the cell currents' i · i.
static const double CANCELLED_SQUARED = 1e-6;

// The word lines, or the bit lines. `_Lines` in `modes.py` has the same fields.
typedef struct {
    long length;
    double segment, end;  // ohms
    long modes;
    const double *shapes;  // (mode, node), from the node that is nearest to the terminal
    const double *ohms;    // (mode,), falling
} Lines;

typedef struct {
    double *values;
    long rows, columns;  // padded with zeros to whole strips and panels
} Matrix;

INLINE double *row_of(Matrix matrix, long row) { return matrix.values + row * matrix.columns; }

INLINE void clear(Matrix matrix) {
    memset(matrix.values, 0, matrix.rows * matrix.columns * sizeof(double));
}

INLINE Matrix some_rows(Matrix matrix, long start, long count) {
    return (Matrix){row_of(matrix, start), count, matrix.columns};
}

// c += a b, with so many rows of b. The element (row, k) of a is a[row * a_row + k * a_column].
static void add_product(Matrix c, const double *a, long a_row, long a_column, Matrix b,
                        long depth) {
    for (long column = 0; depth && column < c.columns; column += PANEL)
        for (long row = 0; row < c.rows; row += STRIP)
            add_piece(row_of(c, row) + column, c.columns, a + row * a_row, a_row, a_column,
                      b.values + column, b.columns, depth);
}

// What one band adds to the sums over the whole array.
typedef struct {
    long start, end;  // its rows
    Matrix wide;
    double *column_totals;
    double largest_row, squares;
    // First its correction's total, and the drop that this makes at its first row. Then the amperes
    // that come from the bands above it, and the whole drop at that row.
    double *column_flow, *column_drop;
    double power, curvature;
} Band;

typedef struct {
    Job job;
    Lines word, bit;
    long row_rank, column_rank;  // the smooth modes of a word line and of a bit line
    double g_mean, g_max;

    // (rows, columns). A correction is the preconditioned residual, and a drop is Z times its name.
    Matrix g, i, residual, correction, correction_drop, direction, direction_drop;
    double alpha, beta;

    // The smooth modes: (columns, row_rank), its transpose, and (rows, column_rank).
    Matrix row_shapes, row_shapes_by_mode, column_shapes;
    // The residual in those: (rows, row_rank), (column_rank, columns), and in both kinds at once.
    Matrix tall, wide, overlap;
    // Shaped as `tall` and `wide`; see `divide_ladders`.
    Matrix tall_dividers, wide_dividers;
    double *by_node, *by_mode;  // room for `solve_ladders`

    long band_count;
    Band bands[MOST_BANDS];
} Solve;

// One line for each smooth mode of the lines that cross it, with the mean cell at every node.
typedef struct {
    const Lines *line;
    long count;
    const double *crossing_ohms;
    long first, node_step, mode_step;  // where a value lies
    double *dividers, *values;
} Ladders;

INLINE Ladders tall_ladders(const Solve *s) {
    long step = s->tall.columns;
    return (Ladders){&s->bit,
                     s->row_rank,
                     s->word.ohms,
                     (s->bit.length - 1) * step,
                     -step,
                     1,
                     s->tall_dividers.values,
                     s->tall.values};
}

INLINE Ladders wide_ladders(const Solve *s) {
    return (Ladders){&s->word,        s->column_rank,          s->bit.ohms,   0, 1,
                     s->wide.columns, s->wide_dividers.values, s->wide.values};
}

INLINE double ohms_before(const Lines *line, long node) {
    return node ? line->segment : line->segment + line->end;
}

// The share of a node's voltage that reaches the next, with all that lies beyond as its load.
static void divide_ladders(Ladders ladders, double g_mean) {
    for (long mode = 0; mode < ladders.count; mode++) {
        double g_node = g_mean / (1 + g_mean * ladders.crossing_ohms[mode]);
        double g_beyond = 0;
        for (long node = ladders.line->length - 1; node >= 0; node--) {
            double divider = 1 / (1 + (g_node + g_beyond) * ohms_before(ladders.line, node));
            ladders.dividers[ladders.first + node * ladders.node_step + mode * ladders.mode_step] =
                divider;
            g_beyond = (g_node + g_beyond) * divider;
        }
    }
}

// Replaces each ladder's values x by (1 + g_mean Z)⁻¹ x − x. One sweep gathers the Norton current
// of all that lies beyond each node, and one the other way gives the nodes' voltages.
INLINE void solve_ladders(const Solve *s, Ladders ladders) {
    long count = ladders.count;
    double *restrict norton = s->by_node;
    double *restrict carried = s->by_mode;
    double *restrict kept = s->by_mode + count;  // what the crossing line leaves of a current
    for (long mode = 0; mode < count; mode++) {
        kept[mode] = 1 / (1 + s->g_mean * ladders.crossing_ohms[mode]);
        carried[mode] = 0;
    }
    for (long node = ladders.line->length - 1; node >= 0; node--)
        for (long mode = 0; mode < count; mode++) {
            long at = ladders.first + node * ladders.node_step + mode * ladders.mode_step;
            norton[node * count + mode] = carried[mode] + kept[mode] * ladders.values[at];
            carried[mode] = norton[node * count + mode] * ladders.dividers[at];
        }
    double *restrict volts = carried;
    memset(volts, 0, count * sizeof(double));
    for (long node = 0; node < ladders.line->length; node++) {
        double ohms = ohms_before(ladders.line, node);
        for (long mode = 0; mode < count; mode++) {
            long at = ladders.first + node * ladders.node_step + mode * ladders.mode_step;
            volts[mode] = ladders.dividers[at] * (volts[mode] + ohms * norton[node * count + mode]);
            double x = ladders.values[at];
            ladders.values[at] = kept[mode] * (x - s->g_mean * volts[mode]) - x;
        }
    }
}

// Finds the next direction and steps along it. Its drop follows by linearity.
INLINE void step_row(const Solve *s, Band *band, long row) {
    const Vector *g = (Vector *)row_of(s->g, row);
    const Vector *correction = (Vector *)row_of(s->correction, row);
    const Vector *correction_drop = (Vector *)row_of(s->correction_drop, row);
    Vector *direction = (Vector *)row_of(s->direction, row);
    Vector *direction_drop = (Vector *)row_of(s->direction_drop, row);
    Vector *residual = (Vector *)row_of(s->residual, row);
    Vector *i = (Vector *)row_of(s->i, row);
    Vector *column_totals = (Vector *)band->column_totals;
    double alpha = s->alpha;
    double beta = s->beta;
    Vector total = {0};
    Vector squares = {0};
    for (long v = 0, end = s->g.columns / LANES; v < end; v++) {
        Vector along = correction[v] + beta * direction[v];
        Vector drop = correction_drop[v] + beta * direction_drop[v];
        Vector amperes = i[v] + alpha * along;
        residual[v] -= alpha * (along + g[v] * drop);
        direction[v] = along;
        direction_drop[v] = drop;
        i[v] = amperes;
        column_totals[v] += amperes;
        total += amperes;
        squares += amperes * amperes;
    }
    band->largest_row = fmax(band->largest_row, fabs(sum_of_lanes(total)));
    band->squares += sum_of_lanes(squares);
}

// The first pass: a step, and the new residual in the smooth modes.
static void step_band(void *context, long number) {
    Solve *s = context;
    Band *band = &s->bands[number];
    band->largest_row = 0;
    band->squares = 0;
    memset(band->column_totals, 0, s->g.columns * sizeof(double));
    clear(band->wide);
    for (long start = band->start; start < band->end; start += PANEL) {
        long count = smaller(PANEL, band->end - start);
        for (long row = start; s->alpha && row < start + count; row++) step_row(s, band, row);
        Matrix residual = some_rows(s->residual, start, count);
        Matrix tall = some_rows(s->tall, start, count);
        clear(tall);
        add_product(tall, residual.values, residual.columns, 1, s->row_shapes, s->word.length);
        add_product(band->wide, row_of(s->column_shapes, start), 1, s->column_shapes.columns,
                    residual, count);
    }
}

// (1 + g_mean Z)⁻¹ is the identity, plus a term for each pair of a row's and a column's mode in
// which either is smooth. `tall` gets those with a smooth row mode, and `wide` the others.
static void precondition(Solve *s) {
    clear(s->wide);
    for (long number = 0; number < s->band_count; number++)
        for (long k = 0; k < s->wide.rows * s->wide.columns; k++)
            s->wide.values[k] += s->bands[number].wide.values[k];
    clear(s->overlap);
    add_product(s->overlap, s->wide.values, s->wide.columns, 1, s->row_shapes, s->word.length);
    for (long k = 0; k < s->overlap.rows * s->overlap.columns; k++) s->overlap.values[k] *= -1;
    add_product(s->wide, s->overlap.values, s->overlap.columns, 1, s->row_shapes_by_mode,
                s->row_rank);
    solve_ladders(s, tall_ladders(s));
    solve_ladders(s, wide_ladders(s));
}

// The second pass: the correction, and what the band's part of it does to the bit lines.
static void correct_band(void *context, long number) {
    Solve *s = context;
    Band *band = &s->bands[number];
    long columns = s->g.columns;
    double *restrict flow = band->column_flow;
    double *restrict drop = band->column_drop;
    memset(flow, 0, columns * sizeof(double));
    memset(drop, 0, columns * sizeof(double));
    for (long start = band->start; start < band->end; start += STRIP) {
        Matrix correction = some_rows(s->correction, start, STRIP);
        memcpy(correction.values, row_of(s->residual, start), STRIP * columns * sizeof(double));
        add_product(correction, row_of(s->tall, start), s->tall.columns, 1, s->row_shapes_by_mode,
                    s->row_rank);
        add_product(correction, row_of(s->column_shapes, start), s->column_shapes.columns, 1,
                    s->wide, s->column_rank);
        for (long row = start; row < start + STRIP; row++) {
            const double *amperes = row_of(s->correction, row);
            double ohms = (s->bit.length - row) * s->bit.segment + s->bit.end;
            for (long column = 0; column < columns; column++) {
                flow[column] += amperes[column];
                drop[column] += ohms * amperes[column];
            }
        }
    }
}

// Turns each band's own flow and drop into those of the whole bit lines at its first row.
static void join_bands(Solve *s) {
    for (long column = 0; column < s->word.length; column++) {
        for (long number = s->band_count - 1; number > 0; number--)
            s->bands[number - 1].column_drop[column] += s->bands[number].column_drop[column];
        double from_above = 0;
        for (Band *band = s->bands; band < s->bands + s->band_count; band++) {
            double ohms = (s->bit.length - band->start) * s->bit.segment + s->bit.end;
            double own = band->column_flow[column];
            band->column_drop[column] += ohms * from_above;
            band->column_flow[column] = from_above;
            from_above += own;
        }
    }
}

// The drop along some word lines. Each is a chain of additions, so several go side by side.
INLINE void drop_along_rows(const Solve *s, long start) {
    long columns = s->g.columns;
    const double *amperes = row_of(s->correction, start);
    double *drop = row_of(s->correction_drop, start);
    double segment = s->word.segment;
    double flow[STRIP], volts[STRIP];
    for (int row = 0; row < STRIP; row++) {
        Vector total = {0};
        for (long v = 0; v < columns / LANES; v++)
            total += ((Vector *)(amperes + row * columns))[v];
        flow[row] = sum_of_lanes(total);
        volts[row] = s->word.end * flow[row];
    }
    for (long column = 0; column < columns; column++)
#pragma GCC unroll 8
        for (int row = 0; row < STRIP; row++) {
            volts[row] += segment * flow[row];
            flow[row] -= amperes[row * columns + column];
            drop[row * columns + column] = volts[row];
        }
}

// The third pass: the correction's drop, and the inner products that give the next step.
static void drop_band(void *context, long number) {
    Solve *s = context;
    Band *band = &s->bands[number];
    Vector *flow = (Vector *)band->column_flow;
    Vector *column_drop = (Vector *)band->column_drop;
    double segment = s->bit.segment;
    Vector power = {0};
    Vector curvature = {0};
    for (long row = band->start; row < band->end; row++) {
        if (row % STRIP == 0) drop_along_rows(s, row);
        const Vector *g = (Vector *)row_of(s->g, row);
        const Vector *residual = (Vector *)row_of(s->residual, row);
        const Vector *correction = (Vector *)row_of(s->correction, row);
        Vector *correction_drop = (Vector *)row_of(s->correction_drop, row);
        for (long v = 0, end = s->g.columns / LANES; v < end; v++) {
            Vector amperes = correction[v];
            Vector drop = correction_drop[v] + column_drop[v];
            Vector through = flow[v] + amperes;
            column_drop[v] -= segment * through;
            flow[v] = through;
            correction_drop[v] = drop;
            power += residual[v] * drop;
            curvature += drop * (amperes + g[v] * drop);
        }
    }
    band->power = sum_of_lanes(power);
    band->curvature = sum_of_lanes(curvature);
}

// The amperes squared that the error is measured against. Lines' totals are small differences in a
// large array, so they set it, unless they cancel down to rounding.
static double signal_squared(const Solve *s) {
    double largest_row = 0;
    double largest_column = 0;
    double squares = 0;
    for (const Band *band = s->bands; band < s->bands + s->band_count; band++) {
        largest_row = fmax(largest_row, band->largest_row);
        squares += band->squares;
    }
    for (long column = 0; column < s->word.length; column++) {
        double total = 0;
        for (long number = 0; number < s->band_count; number++)
            total += s->bands[number].column_totals[column];
        if (fabs(total) > largest_column) largest_column = fabs(total);
    }
    double total = fmin(largest_row, largest_column);
    return fmax(total * total, CANCELLED_SQUARED * squares);
}

// Whether the currents have converged within so many iterations.
static int iterate(Solve *s, double tolerance, long limit) {
    double last_power = 0;
    for (long iteration = 0; iteration < limit; iteration++) {
        run_tasks(s->job, s->band_count, step_band, s);
        precondition(s);
        run_tasks(s->job, s->band_count, correct_band, s);
        join_bands(s);
        run_tasks(s->job, s->band_count, drop_band, s);
        double power = 0;  // the residual's squared norm, in watts
        double curvature = 0;
        for (const Band *band = s->bands; band < s->bands + s->band_count; band++) {
            power += band->power;
            curvature += band->curvature;
        }
        if (has_stopped(s->job) || !isfinite(power)) return 0;
        double error_bound = fabs(power) * s->g_max * larger(s->word.length, s->bit.length);
        if (error_bound <= tolerance * tolerance * signal_squared(s)) return 1;
        // The direction's curvature follows from the correction's (Chronopoulos and Gear), which
        // saves a pass.
        if (iteration) {
            s->beta = power / last_power;
            curvature -= s->beta * power / s->alpha;
        }
        s->alpha = power / curvature;
        last_power = power;
    }
    return 0;
}

// The memory of one solve. As a single block it would seldom fit where the last one was freed.
typedef struct {
    Job job;
    long count;
    double *blocks[17 + 4 * MOST_BANDS];  // what `lay_out` takes
} Room;

// Zeros, unless the job runs out of memory.
static double *take_values(Room *room, long count) {
    double *values = allocate(room->job, count);
    if (values) memset(values, 0, count * sizeof(double));
    assert(room->count < (long)(sizeof room->blocks / sizeof *room->blocks));
    room->blocks[room->count++] = values;
    return values;
}

static Matrix take(Room *room, long rows, long columns) {
    rows = rounded_up(rows, STRIP);
    columns = rounded_up(columns, PANEL);
    return (Matrix){take_values(room, rows * columns), rows, columns};
}

static void lay_out(Solve *s, Room *room) {
    long rows = s->bit.length;
    long columns = s->word.length;
    s->g = take(room, rows, columns);
    s->i = take(room, rows, columns);
    s->residual = take(room, rows, columns);
    s->correction = take(room, rows, columns);
    s->correction_drop = take(room, rows, columns);
    s->direction = take(room, rows, columns);
    s->direction_drop = take(room, rows, columns);
    s->row_shapes = take(room, columns, s->row_rank);
    s->row_shapes_by_mode = take(room, s->row_rank, columns);
    s->column_shapes = take(room, rows, s->column_rank);
    s->tall = take(room, rows, s->row_rank);
    s->tall_dividers = take(room, rows, s->row_rank);
    s->wide = take(room, s->column_rank, columns);
    s->wide_dividers = take(room, s->column_rank, columns);
    s->overlap = take(room, s->column_rank, s->row_rank);
    s->by_node = take_values(room, larger(rows * s->row_rank, columns * s->column_rank));
    s->by_mode = take_values(room, 2 * larger(s->row_rank, s->column_rank));

    long wanted = smaller(pieces(rows * columns, BAND_CELLS), MOST_BANDS);
    long height = rounded_up(pieces(rows, wanted), STRIP);
    s->band_count = pieces(rows, height);
    for (long number = 0; number < s->band_count; number++) {
        Band *band = &s->bands[number];
        band->start = number * height;
        band->end = smaller(band->start + height, s->g.rows);
        band->wide = take(room, s->column_rank, columns);
        band->column_totals = take_values(room, s->g.columns);
        band->column_flow = take_values(room, s->g.columns);
        band->column_drop = take_values(room, s->g.columns);
    }
}

static long smooth_modes(const Lines *line, double g_mean, double negligible) {
    long count = 0;
    while (count < line->modes && g_mean * line->ohms[count] > negligible) count++;
    return count;
}

static void load_modes(Solve *s) {
    long rows = s->bit.length;
    long columns = s->word.length;
    for (long mode = 0; mode < s->row_rank; mode++)
        for (long column = 0; column < columns; column++) {
            double shape = s->word.shapes[mode * columns + column];
            row_of(s->row_shapes, column)[mode] = shape;
            row_of(s->row_shapes_by_mode, mode)[column] = shape;
        }
    // A bit line's terminal is at the last row.
    for (long mode = 0; mode < s->column_rank; mode++)
        for (long node = 0; node < rows; node++)
            row_of(s->column_shapes, rows - 1 - node)[mode] = s->bit.shapes[mode * rows + node];
    divide_ladders(tall_ladders(s), s->g_mean);
    divide_ladders(wide_ladders(s), s->g_mean);
}

typedef struct {
    Job job;  // of each member
    Lines word, bit;
    const double *g, *g_mean, *g_max;
    int shares_g;
    const double *source;
    double *i;
    double negligible_mode, tolerance;
    long limit;
} Batch;

static void solve_laid_out(Solve *s, const Batch *batch, const double *g, long number) {
    long rows = batch->bit.length;
    long columns = batch->word.length;
    load_modes(s);
    for (long row = 0; row < rows; row++) {
        size_t bytes = columns * sizeof(double);
        memcpy(row_of(s->g, row), g + row * columns, bytes);
        memcpy(row_of(s->residual, row), batch->source + (number * rows + row) * columns, bytes);
    }
    if (!iterate(s, batch->tolerance, batch->limit)) {
        if (!has_stopped(s->job)) *s->job.status = NOT_CONVERGED;
        return;
    }
    for (long row = 0; row < rows; row++) {
        double *i = batch->i + (number * rows + row) * columns;
        for (long column = 0; column < columns; column++)
            i[column] = row_of(s->i, row)[column] + row_of(s->correction, row)[column];
    }
}

static void solve_member(void *context, long number) {
    const Batch *batch = context;
    long own = batch->shares_g ? 0 : number;
    Solve s = {.job = batch->job, .word = batch->word, .bit = batch->bit};
    s.g_mean = batch->g_mean[own];
    s.g_max = batch->g_max[own];
    s.row_rank = smooth_modes(&s.word, s.g_mean, batch->negligible_mode);
    s.column_rank = smooth_modes(&s.bit, s.g_mean, batch->negligible_mode);
    Room room = {.job = s.job};
    lay_out(&s, &room);
    if (!has_stopped(s.job))
        solve_laid_out(&s, batch, batch->g + own * s.bit.length * s.word.length, number);
    while (room.count) release(room.blocks[--room.count]);
}

// See `Wires.currents` in `modes.py`. There are `g_count` sets of conductances: one, or `count`.
EXPORTED void cell_currents(Job job, const Lines *word, const Lines *bit, const double *g,
                            const double *g_mean, const double *g_max, long g_count,
                            const double *source, long count, double negligible_mode,
                            double tolerance, long limit, double *i) {
    int shares_out_members = count >= job.threads;
    Batch batch = {
        .job = shares_out_members ? alone(job) : job,
        .word = *word,
        .bit = *bit,
        .g = g,
        .g_mean = g_mean,
        .g_max = g_max,
        .shares_g = g_count == 1,
        .source = source,
        .i = i,
        .negligible_mode = negligible_mode,
        .tolerance = tolerance,
        .limit = limit,
    };
    run_tasks(shares_out_members ? job : alone(job), count, solve_member, &batch);
}
