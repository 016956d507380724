// The steps of the march across an array's rows. `steps.py` has each of them in plain array code.
//
// Solutions are independent, so they lie side by side in the lanes of some vectors. A row takes
// one pass: from its volts and its amperes at the start of a *run* of cells, Ohm's law gives those
// at each next cell. Rounding errors grow on the way, so the runs are short enough for that not to
// matter, and each starts from what the rest of the row sends it. That is a weighted sum of the
// columns' volts, which is added up during the pass along the row before.
#include <string.h>

#include "jobs.h"
#include "vectors.h"

enum {
    SIDE_BY_SIDE = 4,  // vectors of solutions, which hide each other's latency
    SOLUTIONS = SIDE_BY_SIDE * LANES,
    OF_A_SET = SIDE_BY_SIDE / 2,  // in a pair
    LADDERS_AT_ONCE = 8,
    LADDERS_A_TASK = 16 * LADDERS_AT_ONCE,
    ROWS_SUMMED_AT_ONCE = 16,
};

typedef Vector Vectors[SIDE_BY_SIDE];

// A row's factors are a weight for each cell, and then these for each run.
typedef struct {
    REAL share;       // the volts at its last cell over those before it, if the cells are grounded
    REAL admittance;  // of it and all beyond it
} Run;

typedef struct {
    const REAL *g;         // (arrays, rows, columns)
    const REAL *factors;   // (arrays, rows, columns + 2 runs)
    const REAL *row_ends;  // (arrays, rows)
    long rows, columns, runs;
    REAL r_row, r_col;
    long top, crossed;  // the rows to march across
} Ladders;

typedef struct {
    Ladders ladders;
    long all_rows;
    REAL *factors, *admittances;
} LadderTasks;

// From the open end, with a volt at the last cell of each run. All the terms are positive.
INLINE void solve_ladders_side_by_side(const LadderTasks *all, long first, long count) {
    const Ladders *ladders = &all->ladders;
    long columns = ladders->columns, width = columns + 2 * ladders->runs;
    long length = pieces(columns, ladders->runs);
    const REAL *restrict g = ladders->g + first * columns;
    REAL *restrict factors = all->factors + first * width;
    REAL amperes[LADDERS_AT_ONCE] = {0}, volts[LADDERS_AT_ONCE];
    for (long run = ladders->runs - 1; run >= 0; run--) {
        for (long row = 0; row < count; row++) volts[row] = 1;
        for (long k = smaller((run + 1) * length, columns) - 1; k >= run * length; k--)
            for (long row = 0; row < count; row++) {
                amperes[row] += factors[row * width + k] = volts[row] * g[row * columns + k];
                volts[row] += ladders->r_row * amperes[row];
            }
        for (long row = 0; row < count; row++) {
            amperes[row] /= volts[row];
            ((Run *)(factors + row * width + columns))[run] = (Run){1 / volts[row], amperes[row]};
        }
    }
    for (long row = 0; row < count; row++)
        all->admittances[first + row] =
            amperes[row] / (1 + ladders->row_ends[first + row] * amperes[row]);
}

static void solve_some_ladders(void *context, long task) {
    const LadderTasks *all = context;
    long row = task * LADDERS_A_TASK, end = smaller(row + LADDERS_A_TASK, all->all_rows);
    for (; row + LADDERS_AT_ONCE <= end; row += LADDERS_AT_ONCE)
        solve_ladders_side_by_side(all, row, LADDERS_AT_ONCE);
    solve_ladders_side_by_side(all, row, end - row);
}

EXPORTED void TYPED(solve_ladders)(Job job, const REAL *g, const REAL *row_ends, long all_rows,
                                   long columns, long runs, double r_row, REAL *factors,
                                   REAL *admittances) {
    Ladders ladders = {
        .g = g, .row_ends = row_ends, .columns = columns, .runs = runs, .r_row = r_row};
    LadderTasks all = {ladders, all_rows, factors, admittances};
    run_tasks(job, pieces(all_rows, LADDERS_A_TASK), solve_some_ladders, &all);
}

// Some solutions at one column.
typedef struct {
    Vectors volts, amperes;
} Column;

typedef struct {
    Column *columns;
    Vectors *sums;  // (runs,), of the columns' volts times the next row's weights
} State;

INLINE const REAL *factors_of(const Ladders *ladders, long row) {
    return ladders->factors + row * (ladders->columns + 2 * ladders->runs);
}

// Works out the sums for the first row that is crossed.
static void start_sums(const Ladders *ladders, long row, State state) {
    const REAL *weights = factors_of(ladders, row);
    long length = pieces(ladders->columns, ladders->runs);
    memset(state.sums, 0, ladders->runs * sizeof(Vectors));
    for (long run = 0; run < ladders->runs; run++)
        for (long k = run * length; k < smaller((run + 1) * length, ladders->columns); k++)
            for (int v = 0; v < SIDE_BY_SIDE; v++)
                state.sums[run][v] += weights[k] * state.columns[k].volts[v];
}

// Solves one row, counted through all the arrays, and takes the solutions down so many segments
// towards the `next`: 1, −1 on the way up, or 0. It is given the volts of the row's terminal, and
// leaves the amperes that a grounded one would take. It adds to any `products` those of a pair's
// volts across each cell.
INLINE void cross_row(const Ladders *ladders, long row, long next, int upwards, int segments,
                      State state, Vectors terminal, Vector *restrict products) {
    long count = ladders->columns, length = pieces(count, ladders->runs);
    const REAL *g = ladders->g + row * count, *next_weights = factors_of(ladders, next);
    const Run *runs = (const Run *)(factors_of(ladders, row) + count);
    REAL r_row = ladders->r_row, r_down = segments * ladders->r_col;
    // The sums become the amperes that each run would send to a grounded start.
    Vectors amperes = {0}, volts;
    for (long run = ladders->runs - 1; run >= 0; run--)
        for (int v = 0; v < SIDE_BY_SIDE; v++)
            state.sums[run][v] = amperes[v] = runs[run].share * (amperes[v] + state.sums[run][v]);
    REAL r_end = ladders->row_ends[row], share_of_end = 1 / (1 + r_end * runs[0].admittance);
    for (int v = 0; v < SIDE_BY_SIDE; v++) {
        volts[v] = share_of_end * (terminal[v] + r_end * amperes[v]);
        terminal[v] = share_of_end * amperes[v];
    }
    for (long run = 0; run < ladders->runs; run++) {
        Vectors sums = {0};
        for (int v = 0; v < SIDE_BY_SIDE; v++)
            amperes[v] = state.sums[run][v] - runs[run].admittance * volts[v];
        for (long k = run * length; k < smaller((run + 1) * length, count); k++) {
            Column *restrict column = state.columns + k;
            REAL g_cell = g[k], weight = next_weights[k];
            Vectors across;
#pragma GCC unroll 4
            for (int v = 0; v < SIDE_BY_SIDE; v++) {
                Vector on_column = column->volts[v], in_column = column->amperes[v];
                volts[v] += r_row * amperes[v];
                across[v] = on_column - volts[v];
                amperes[v] -= g_cell * across[v];
                in_column =
                    upwards ? in_column - g_cell * across[v] : in_column + g_cell * across[v];
                on_column += r_down * in_column;
                sums[v] += weight * on_column;
                column->volts[v] = on_column;
                column->amperes[v] = in_column;
            }
            if (products) products[k] = products[k] + across[0] * across[2] + across[1] * across[3];
        }
        for (int v = 0; v < SIDE_BY_SIDE; v++) state.sums[run][v] = sums[v];
    }
}

// Up to LANES values as a vector that is padded with zeros, and back.
INLINE Vector loaded(const REAL *values, long count) {
    if (count >= LANES) return *(const Vector *)values;
    Vector vector = {0};
    for (long lane = 0; lane < count; lane++) vector[lane] = values[lane];
    return vector;
}

INLINE void store(REAL *values, long count, Vector vector) {
    if (count >= LANES) *(Vector *)values = vector;
    else
        for (long lane = 0; lane < count; lane++) values[lane] = vector[lane];
}

// As in `steps.py`.
typedef struct {
    const REAL *volts, *amperes, *drives;
    REAL *beyond;  // the volts, and then the amperes
} Solutions;

typedef struct {
    Job job;
    Ladders ladders;
    long arrays, solutions;
    Solutions sets[2];
    int is_a_pair, upwards;
    REAL *results;  // the outflows, or a pair's products
} MarchTasks;

// The march of as many solutions as lie side by side: those of an array from the `first` on.
typedef struct {
    const MarchTasks *all;
    long array, first;
    State state;
} Bundle;

INLINE const Solutions *set_of(const Bundle *bundle, int v) {
    return bundle->all->sets + (bundle->all->is_a_pair && v >= OF_A_SET);
}

INLINE long first_of(const Bundle *bundle, int v) {
    return bundle->first + (bundle->all->is_a_pair ? v % OF_A_SET : v) * LANES;
}

// The row that is crossed in some step, from the top of those that are.
INLINE long row_in_step(const MarchTasks *all, long step) {
    return all->upwards ? all->ladders.crossed - 1 - step : step;
}

INLINE long vectors_of_a_state(const Ladders *ladders) {
    return (2 * ladders->columns + ladders->runs) * SIDE_BY_SIDE;
}

static Bundle load_bundle(const MarchTasks *all, long array, long first, Vector *memory) {
    const Ladders *ladders = &all->ladders;
    Column *columns = (Column *)memory;
    Bundle bundle = {all, array, first, {columns, (Vectors *)(columns + ladders->columns)}};
    for (long k = 0; k < ladders->columns; k++)
        for (int v = 0; v < SIDE_BY_SIDE; v++) {
            const Solutions *set = set_of(&bundle, v);
            long at = (array * ladders->columns + k) * all->solutions + first_of(&bundle, v);
            long left = all->solutions - first_of(&bundle, v);
            columns[k].volts[v] = loaded(set->volts + at, left);
            columns[k].amperes[v] = set->amperes ? loaded(set->amperes + at, left) : (Vector){0};
            if (all->upwards) columns[k].volts[v] -= ladders->r_col * columns[k].amperes[v];
        }
    start_sums(ladders, array * ladders->rows + ladders->top + row_in_step(all, 0), bundle.state);
    return bundle;
}

INLINE void take_step(const Bundle *bundle, long step, int upwards, Vectors terminal,
                      Vector *products) {
    const MarchTasks *all = bundle->all;
    const Ladders *ladders = &all->ladders;
    long row = row_in_step(all, step), top = bundle->array * ladders->rows + ladders->top;
    for (int v = 0; v < SIDE_BY_SIDE; v++) {
        const REAL *drives = set_of(bundle, v)->drives;
        long at = (bundle->array * ladders->crossed + row) * all->solutions + first_of(bundle, v);
        terminal[v] =
            drives ? loaded(drives + at, all->solutions - first_of(bundle, v)) : (Vector){0};
    }
    // A row owns the segments below it.
    int is_last = step == ladders->crossed - 1;
    long next = is_last ? row : row_in_step(all, step + 1);
    int segments = upwards ? -!is_last : 1;
    cross_row(ladders, top + row, top + next, upwards, segments, bundle->state, terminal, products);
}

static void store_bundle(const Bundle *bundle) {
    const MarchTasks *all = bundle->all;
    long columns = all->ladders.columns;
    for (long k = 0; k < columns; k++)
        for (int v = 0; v < SIDE_BY_SIDE; v++) {
            long at = (bundle->array * columns + k) * all->solutions + first_of(bundle, v);
            long left = all->solutions - first_of(bundle, v);
            REAL *volts = set_of(bundle, v)->beyond + at;
            store(volts, left, bundle->state.columns[k].volts[v]);
            store(volts + all->arrays * columns * all->solutions, left,
                  bundle->state.columns[k].amperes[v]);
        }
}

static void march_some_solutions(void *context, long task) {
    const MarchTasks *all = context;
    const Ladders *ladders = &all->ladders;
    Vector *memory = (Vector *)allocate(all->job, vectors_of_a_state(ladders) * sizeof(Vector) / 8);
    if (!memory) return;
    long tasks_an_array = pieces(all->solutions, SOLUTIONS);
    Bundle bundle =
        load_bundle(all, task / tasks_an_array, task % tasks_an_array * SOLUTIONS, memory);
    for (long step = 0; step < ladders->crossed; step++) {
        Vectors terminal;
        if (all->upwards) take_step(&bundle, step, 1, terminal, NULL);
        else take_step(&bundle, step, 0, terminal, NULL);
        long row = bundle.array * ladders->crossed + row_in_step(all, step);
        for (int v = 0; v < SIDE_BY_SIDE; v++)
            store(all->results + row * all->solutions + first_of(&bundle, v),
                  all->solutions - first_of(&bundle, v), terminal[v]);
    }
    store_bundle(&bundle);
    release((double *)memory);
}

EXPORTED void TYPED(march)(Job job, const REAL *g, const REAL *factors, const REAL *row_ends,
                           long arrays, long rows, long columns, long runs, double r_row,
                           double r_col, long top, long crossed, long solutions, const REAL *volts,
                           const REAL *amperes_or_null, const REAL *drives_or_null, REAL *beyond,
                           long upwards, REAL *outflows) {
    Ladders ladders = {g, factors, row_ends, rows, columns, runs, r_row, r_col, top, crossed};
    Solutions set = {volts, amperes_or_null, drives_or_null, beyond};
    MarchTasks all = {job, ladders, arrays, solutions, {set}, 0, upwards, outflows};
    run_tasks(job, arrays * pieces(solutions, SOLUTIONS), march_some_solutions, &all);
}

// Adding up a vector's lanes is slow, so all the solutions cross some rows before that is done.
static void march_pair_in_one_array(void *context, long array) {
    const MarchTasks *all = context;
    const Ladders *ladders = &all->ladders;
    long columns = ladders->columns, count = pieces(all->solutions, OF_A_SET * LANES);
    long vectors = ROWS_SUMMED_AT_ONCE * columns + count * vectors_of_a_state(ladders);
    Vector *sums =
        (Vector *)allocate(all->job, (vectors * sizeof(Vector) + count * sizeof(Bundle)) / 8);
    if (!sums) return;
    Bundle *bundles = (Bundle *)(sums + vectors);
    for (long number = 0; number < count; number++) {
        Vector *memory =
            sums + ROWS_SUMMED_AT_ONCE * columns + number * vectors_of_a_state(ladders);
        bundles[number] = load_bundle(all, array, number * OF_A_SET * LANES, memory);
    }
    for (long start = 0; start < ladders->crossed && !has_stopped(all->job);
         start += ROWS_SUMMED_AT_ONCE) {
        long steps = smaller(ROWS_SUMMED_AT_ONCE, ladders->crossed - start);
        memset(sums, 0, steps * columns * sizeof(Vector));
        for (long number = 0; number < count; number++)
            for (long step = 0; step < steps; step++) {
                Vectors terminal;
                take_step(bundles + number, start + step, 1, terminal, sums + step * columns);
            }
        for (long step = 0; step < steps; step++) {
            long row = array * ladders->crossed + row_in_step(all, start + step);
            for (long k = 0; k < columns; k++)
                all->results[row * columns + k] = sum_by_halves(sums[step * columns + k]);
        }
    }
    for (long number = 0; number < count; number++) store_bundle(bundles + number);
    release((double *)sums);
}

EXPORTED void TYPED(march_pair)(Job job, const REAL *g, const REAL *factors, const REAL *row_ends,
                                long arrays, long rows, long columns, long runs, double r_row,
                                double r_col, long top, long crossed, long solutions,
                                const REAL *volts, const REAL *amperes_or_null,
                                const REAL *drives_or_null, REAL *beyond, const REAL *other_volts,
                                const REAL *other_amperes_or_null, const REAL *other_drives_or_null,
                                REAL *other_beyond, REAL *products) {
    Ladders ladders = {g, factors, row_ends, rows, columns, runs, r_row, r_col, top, crossed};
    Solutions first = {volts, amperes_or_null, drives_or_null, beyond};
    Solutions second = {other_volts, other_amperes_or_null, other_drives_or_null, other_beyond};
    MarchTasks all = {job, ladders, arrays, solutions, {first, second}, 1, 1, products};
    run_tasks(job, arrays, march_pair_in_one_array, &all);
}
