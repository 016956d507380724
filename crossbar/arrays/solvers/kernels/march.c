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
    long first, last;  // the rows to march down, without the last
} Ladders;

// Some solutions at one column.
typedef struct {
    Vector volts[SIDE_BY_SIDE], amperes[SIDE_BY_SIDE];
    Vector to_terminal[SIDE_BY_SIDE];  // the amperes in the row, were it grounded before this cell
} Column;

// Solves one row, counted through all the arrays, and moves the solutions down past it.
// It is given the volts of the row's terminal, and leaves the amperes that a grounded one would
// take. It adds to any `products` those of the two vectors' volts across each cell.
INLINE void cross_row(const Ladders *ladders, long row, Column *restrict columns,
                      Vector terminal[SIDE_BY_SIDE], Vector *restrict products) {
    long count = ladders->columns;
    const REAL *g = ladders->g + row * count, *shares = ladders->shares + row * count;
    Vector amperes[SIDE_BY_SIDE] = {0}, volts[SIDE_BY_SIDE];
    for (long k = count - 1; k >= 0; k--) {
        REAL share = shares[k], g_seen = share * g[k];
        for (int v = 0; v < SIDE_BY_SIDE; v++) {
            amperes[v] = share * amperes[v] + g_seen * columns[k].volts[v];
            columns[k].to_terminal[v] = amperes[v];
        }
    }
    for (int v = 0; v < SIDE_BY_SIDE; v++) {
        volts[v] = terminal[v];
        terminal[v] = amperes[v];
    }
    REAL r_row = ladders->r_row, r_col = ladders->r_col;
    REAL r_before = r_row + ladders->row_ends[row];
    for (long k = 0; k < count; k++, r_before = r_row) {
        REAL share = shares[k], g_cell = g[k];
        Column *column = columns + k;
        Vector across[SIDE_BY_SIDE];
        for (int v = 0; v < SIDE_BY_SIDE; v++) {
            volts[v] = share * volts[v] + r_before * column->to_terminal[v];
            across[v] = column->volts[v] - volts[v];
            column->amperes[v] += g_cell * across[v];
            column->volts[v] += r_col * column->amperes[v];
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

typedef struct {
    Job job;
    Ladders ladders;
    long solutions;
    const REAL *drives;     // (arrays, the rows marched, solutions); or NULL
    REAL *volts, *amperes;  // (arrays, columns, solutions)
    REAL *outflows;         // as the drives
} MarchTasks;

static void march_some_solutions(void *context, long task) {
    const MarchTasks *all = context;
    const Ladders *ladders = &all->ladders;
    long tasks_an_array = pieces(all->solutions, SOLUTIONS);
    long array = task / tasks_an_array, first = task % tasks_an_array * SOLUTIONS;
    long left = all->solutions - first;
    Column *columns = (Column *)allocate(all->job, ladders->columns * sizeof(Column) / 8);
    if (!columns) return;
    for (long k = 0; k < ladders->columns; k++)
        for (int v = 0; v < SIDE_BY_SIDE; v++) {
            long at = (array * ladders->columns + k) * all->solutions + first + v * LANES;
            columns[k].volts[v] = loaded(all->volts + at, left - v * LANES);
            columns[k].amperes[v] = loaded(all->amperes + at, left - v * LANES);
        }
    long marched = ladders->last - ladders->first;
    for (long row = 0; row < marched; row++) {
        long at = (array * marched + row) * all->solutions + first;
        Vector terminal[SIDE_BY_SIDE] = {0};
        for (int v = 0; all->drives && v < SIDE_BY_SIDE; v++)
            terminal[v] = loaded(all->drives + at + v * LANES, left - v * LANES);
        cross_row(ladders, array * ladders->rows + ladders->first + row, columns, terminal, NULL);
        for (int v = 0; v < SIDE_BY_SIDE; v++)
            store(all->outflows + at + v * LANES, left - v * LANES, terminal[v]);
    }
    for (long k = 0; k < ladders->columns; k++)
        for (int v = 0; v < SIDE_BY_SIDE; v++) {
            long at = (array * ladders->columns + k) * all->solutions + first + v * LANES;
            store(all->volts + at, left - v * LANES, columns[k].volts[v]);
            store(all->amperes + at, left - v * LANES, columns[k].amperes[v]);
        }
    release((double *)columns);
}

// It overwrites the volts and the amperes.
EXPORTED void TYPED(march)(Job job, const REAL *g, const REAL *shares, const REAL *row_ends,
                           long arrays, long rows, long columns, double r_row, double r_col,
                           long first, long last, long solutions, const REAL *drives,
                           long is_driven, REAL *volts, REAL *amperes, REAL *outflows) {
    Ladders ladders = {g, shares, row_ends, rows, columns, r_row, r_col, first, last};
    MarchTasks all = {job, ladders, solutions, is_driven ? drives : NULL, volts, amperes, outflows};
    run_tasks(job, arrays * pieces(solutions, SOLUTIONS), march_some_solutions, &all);
}

// Two sets of solutions, each as in `MarchTasks`.
typedef struct {
    Job job;
    Ladders ladders;
    long solutions;
    const REAL *drives[2], *volts[2], *amperes[2];
    REAL *products;  // (arrays, the rows marched, columns)
} PairTasks;

_Static_assert(SIDE_BY_SIDE == 2, "a vector for each of the two sets");

// Adding up a vector's lanes is slow, so all the solutions cross some rows before that is done.
static void pair_in_one_array(void *context, long array) {
    const PairTasks *all = context;
    const Ladders *ladders = &all->ladders;
    long count = ladders->columns, marched = ladders->last - ladders->first;
    long groups = pieces(all->solutions, LANES);
    size_t bytes_of_sums = ROWS_SUMMED_AT_ONCE * count * sizeof(Vector);
    Vector *sums =
        (Vector *)allocate(all->job, (bytes_of_sums + groups * count * sizeof(Column)) / 8);
    if (!sums) return;
    Column *columns = (Column *)(sums + ROWS_SUMMED_AT_ONCE * count);
    for (long k = 0; k < count; k++)
        for (long group = 0; group < groups; group++)
            for (int set = 0; set < 2; set++) {
                long at = (array * count + k) * all->solutions + group * LANES;
                long left = all->solutions - group * LANES;
                columns[group * count + k].volts[set] = loaded(all->volts[set] + at, left);
                columns[group * count + k].amperes[set] = loaded(all->amperes[set] + at, left);
            }
    for (long top = 0; top < marched && !has_stopped(all->job); top += ROWS_SUMMED_AT_ONCE) {
        long rows = smaller(ROWS_SUMMED_AT_ONCE, marched - top);
        memset(sums, 0, rows * count * sizeof(Vector));
        for (long group = 0; group < groups; group++)
            for (long row = top; row < top + rows; row++) {
                long at = (array * marched + row) * all->solutions + group * LANES;
                long left = all->solutions - group * LANES;
                Vector terminal[2] = {0};
                for (int set = 0; set < 2; set++)
                    if (all->drives[set]) terminal[set] = loaded(all->drives[set] + at, left);
                cross_row(ladders, array * ladders->rows + ladders->first + row,
                          columns + group * count, terminal, sums + (row - top) * count);
            }
        REAL *products = all->products + (array * marched + top) * count;
        for (long cell = 0; cell < rows * count; cell++) products[cell] = sum_by_halves(sums[cell]);
    }
    release((double *)sums);
}

EXPORTED void TYPED(march_pairs)(Job job, const REAL *g, const REAL *shares, const REAL *row_ends,
                                 long arrays, long rows, long columns, double r_row, double r_col,
                                 long first, long last, long solutions, const REAL *drives,
                                 long is_driven, const REAL *volts, const REAL *amperes,
                                 const REAL *other_drives, long other_is_driven,
                                 const REAL *other_volts, const REAL *other_amperes,
                                 REAL *products) {
    PairTasks all = {job,
                     {g, shares, row_ends, rows, columns, r_row, r_col, first, last},
                     solutions,
                     {is_driven ? drives : NULL, other_is_driven ? other_drives : NULL},
                     {volts, other_volts},
                     {amperes, other_amperes},
                     products};
    run_tasks(job, arrays, pair_in_one_array, &all);
}
