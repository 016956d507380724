// The steps of the march down an array's rows. `steps.py` has each of them in plain array code.
//
// Solutions are independent, so they lie side by side in the lanes of some vectors.
#include <string.h>

#include "jobs.h"
#include "vectors.h"

enum {
    SIDE_BY_SIDE = 2,  // vectors of solutions, whose running sums hide each other's latency
    SOLUTIONS = SIDE_BY_SIDE * LANES,
    ROWS_SUMMED_AT_ONCE = 32,
};

typedef struct {
    const REAL *g, *shares;  // (arrays, rows, columns)
    const REAL *row_ends;    // (arrays, rows)
    long rows, columns;
    REAL r_row, r_col;
    long top, crossed;  // the rows to march across
} Ladders;

// Some solutions at one column.
typedef struct {
    Vector volts[SIDE_BY_SIDE], amperes[SIDE_BY_SIDE];
    Vector
        rises[SIDE_BY_SIDE];  // along the row's segment before it, were that grounded at its start
} Column;

// Solves one row, counted through all the arrays, and moves the solutions past it.
// It is given the volts of the row's terminal, and leaves the amperes that a grounded one would
// take. It adds to any `products` those of the two vectors' volts across each cell.
INLINE void cross_row(const Ladders *ladders, long row, int upwards, Column *restrict columns,
                      Vector terminal[SIDE_BY_SIDE], Vector *restrict products) {
    long count = ladders->columns;
    const REAL *g = ladders->g + row * count, *shares = ladders->shares + row * count;
    REAL r_row = ladders->r_row, r_col = ladders->r_col;
    Vector amperes[SIDE_BY_SIDE] = {0}, volts[SIDE_BY_SIDE];
    for (long k = count - 1; k >= 0; k--) {
        Vector share = shares[k] - (Vector){0}, g_seen = share * g[k];
        for (int v = 0; v < SIDE_BY_SIDE; v++) {
            if (upwards) columns[k].volts[v] -= r_col * columns[k].amperes[v];
            amperes[v] = share * amperes[v] + g_seen * columns[k].volts[v];
            columns[k].rises[v] = r_row * amperes[v];
        }
    }
    for (int v = 0; v < SIDE_BY_SIDE; v++) {
        columns[0].rises[v] += ladders->row_ends[row] * amperes[v];
        volts[v] = terminal[v];
        terminal[v] = amperes[v];
    }
    // The next row is first read backwards, which the processor does not foresee.
    for (long k = count; !upwards && k < 2 * count; k += 64 / sizeof(REAL)) {
        __builtin_prefetch(g + k);
        __builtin_prefetch(shares + k);
    }
    for (long k = 0; k < count; k++) {
        REAL share = shares[k], g_cell = g[k];
        Column *column = columns + k;
        Vector across[SIDE_BY_SIDE];
        for (int v = 0; v < SIDE_BY_SIDE; v++) {
            volts[v] = share * volts[v] + column->rises[v];
            across[v] = column->volts[v] - volts[v];
            if (upwards) {
                column->amperes[v] -= g_cell * across[v];
            } else {
                column->amperes[v] += g_cell * across[v];
                column->volts[v] += r_col * column->amperes[v];
            }
        }
        if (products) products[k] += across[0] * across[1];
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

typedef struct {
    Ladders ladders;
    long all_rows;
    REAL *shares, *admittances;
} LadderTasks;

// LANES rows at a time, as each waits for its own divisions.
static void solve_some_ladders(void *context, long task) {
    const LadderTasks *all = context;
    const Ladders *ladders = &all->ladders;
    long first = task * LANES, count = smaller(LANES, all->all_rows - first);
    long columns = ladders->columns;
    Vector beyond = {0};
    for (long k = columns - 1; k >= 0; k--) {
        Vector load = {0}, r_before = ladders->r_row + load;
        for (long row = 0; row < count; row++) load[row] = ladders->g[(first + row) * columns + k];
        if (!k) r_before += loaded(ladders->row_ends + first, count);
        load += beyond;
        Vector share = 1 / (1 + r_before * load);
        beyond = load * share;
        for (long row = 0; row < count; row++)
            all->shares[(first + row) * columns + k] = share[row];
    }
    store(all->admittances + first, count, beyond);
}

EXPORTED void TYPED(solve_ladders)(Job job, const REAL *g, const REAL *row_ends, long all_rows,
                                   long columns, double r_row, REAL *shares, REAL *admittances) {
    Ladders ladders = {.g = g, .row_ends = row_ends, .columns = columns, .r_row = r_row};
    LadderTasks all = {ladders, all_rows, shares, admittances};
    run_tasks(job, pieces(all_rows, LANES), solve_some_ladders, &all);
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
    Solutions sets[SIDE_BY_SIDE];  // for each vector; the same, unless it is a pair
    int upwards;
    REAL *results;  // the outflows, or a pair's products
} MarchTasks;

// Fills vector v of each column with the solutions of one array from the `first` on.
INLINE void load_columns(const MarchTasks *all, long array, long first, int v, Column *columns) {
    const Solutions *set = all->sets + v;
    long left = all->solutions - first;
    for (long k = 0; k < all->ladders.columns; k++) {
        long at = (array * all->ladders.columns + k) * all->solutions + first;
        columns[k].volts[v] = loaded(set->volts + at, left);
        columns[k].amperes[v] = set->amperes ? loaded(set->amperes + at, left) : (Vector){0};
    }
}

INLINE void store_columns(const MarchTasks *all, long array, long first, int v,
                          const Column *columns) {
    REAL *volts = all->sets[v].beyond;
    REAL *amperes = volts + all->arrays * all->ladders.columns * all->solutions;
    for (long k = 0; k < all->ladders.columns; k++) {
        long at = (array * all->ladders.columns + k) * all->solutions + first;
        store(volts + at, all->solutions - first, columns[k].volts[v]);
        store(amperes + at, all->solutions - first, columns[k].amperes[v]);
    }
}

// The volts on the terminal of a row, which is counted through the crossed ones of all the arrays.
INLINE Vector drive_of(const MarchTasks *all, long row, long first, int v) {
    const REAL *drives = all->sets[v].drives;
    return drives ? loaded(drives + row * all->solutions + first, all->solutions - first)
                  : (Vector){0};
}

static void march_some_solutions(void *context, long task) {
    const MarchTasks *all = context;
    const Ladders *ladders = &all->ladders;
    long tasks_an_array = pieces(all->solutions, SOLUTIONS);
    long array = task / tasks_an_array, first = task % tasks_an_array * SOLUTIONS;
    Column *columns = (Column *)allocate(all->job, ladders->columns * sizeof(Column) / 8);
    if (!columns) return;
    for (int v = 0; v < SIDE_BY_SIDE; v++) load_columns(all, array, first + v * LANES, v, columns);
    for (long step = 0; step < ladders->crossed; step++) {
        long row = all->upwards ? ladders->crossed - 1 - step : step;
        long among_crossed = array * ladders->crossed + row;
        long among_all = array * ladders->rows + ladders->top + row;
        Vector terminal[SIDE_BY_SIDE];
        for (int v = 0; v < SIDE_BY_SIDE; v++)
            terminal[v] = drive_of(all, among_crossed, first + v * LANES, v);
        if (all->upwards) cross_row(ladders, among_all, 1, columns, terminal, NULL);
        else cross_row(ladders, among_all, 0, columns, terminal, NULL);
        REAL *outflows = all->results + among_crossed * all->solutions + first;
        for (int v = 0; v < SIDE_BY_SIDE; v++)
            store(outflows + v * LANES, all->solutions - first - v * LANES, terminal[v]);
    }
    for (int v = 0; v < SIDE_BY_SIDE; v++) store_columns(all, array, first + v * LANES, v, columns);
    release((double *)columns);
}

EXPORTED void TYPED(march)(Job job, const REAL *g, const REAL *shares, const REAL *row_ends,
                           long arrays, long rows, long columns, double r_row, double r_col,
                           long top, long crossed, long solutions, const REAL *volts,
                           const REAL *amperes_or_null, const REAL *drives_or_null, REAL *beyond,
                           long upwards, REAL *outflows) {
    Ladders ladders = {g, shares, row_ends, rows, columns, r_row, r_col, top, crossed};
    Solutions set = {volts, amperes_or_null, drives_or_null, beyond};
    MarchTasks all = {job, ladders, arrays, solutions, {set, set}, upwards, outflows};
    run_tasks(job, arrays * pieces(solutions, SOLUTIONS), march_some_solutions, &all);
}

_Static_assert(SIDE_BY_SIDE == 2, "a vector for each set of a pair");

// Adding up a vector's lanes is slow, so all the solutions cross some rows before that is done.
static void march_pair_in_one_array(void *context, long array) {
    const MarchTasks *all = context;
    const Ladders *ladders = &all->ladders;
    long count = ladders->columns, groups = pieces(all->solutions, LANES);
    size_t bytes = count * (ROWS_SUMMED_AT_ONCE * sizeof(Vector) + groups * sizeof(Column));
    Vector *sums = (Vector *)allocate(all->job, bytes / 8);
    if (!sums) return;
    Column *columns = (Column *)(sums + ROWS_SUMMED_AT_ONCE * count);
    for (long group = 0; group < groups; group++)
        for (int v = 0; v < 2; v++)
            load_columns(all, array, group * LANES, v, columns + group * count);
    for (long end = ladders->crossed; end > 0 && !has_stopped(all->job);
         end -= ROWS_SUMMED_AT_ONCE) {
        long start = larger(end - ROWS_SUMMED_AT_ONCE, 0), cells = (end - start) * count;
        memset(sums, 0, cells * sizeof(Vector));
        for (long group = 0; group < groups; group++)
            for (long row = end - 1; row >= start; row--) {
                Vector terminal[2];
                for (int v = 0; v < 2; v++)
                    terminal[v] = drive_of(all, array * ladders->crossed + row, group * LANES, v);
                cross_row(ladders, array * ladders->rows + ladders->top + row, 1,
                          columns + group * count, terminal, sums + (row - start) * count);
            }
        REAL *products = all->results + (array * ladders->crossed + start) * count;
        for (long cell = 0; cell < cells; cell++) products[cell] = sum_by_halves(sums[cell]);
    }
    for (long group = 0; group < groups; group++)
        for (int v = 0; v < 2; v++)
            store_columns(all, array, group * LANES, v, columns + group * count);
    release((double *)sums);
}

EXPORTED void TYPED(march_pair)(Job job, const REAL *g, const REAL *shares, const REAL *row_ends,
                                long arrays, long rows, long columns, double r_row, double r_col,
                                long top, long crossed, long solutions, const REAL *volts,
                                const REAL *amperes_or_null, const REAL *drives_or_null,
                                REAL *beyond, const REAL *other_volts,
                                const REAL *other_amperes_or_null, const REAL *other_drives_or_null,
                                REAL *other_beyond, REAL *products) {
    Ladders ladders = {g, shares, row_ends, rows, columns, r_row, r_col, top, crossed};
    Solutions first = {volts, amperes_or_null, drives_or_null, beyond};
    Solutions second = {other_volts, other_amperes_or_null, other_drives_or_null, other_beyond};
    MarchTasks all = {job, ladders, arrays, solutions, {first, second}, 1, products};
    run_tasks(job, arrays, march_pair_in_one_array, &all);
}
