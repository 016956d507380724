// A group's read in one pass: product, noise, ADCs and sums, as `circuit/reads/conversion.py` has
// them. What a tile gives is rounded and added up while it is still in the first cache.
#include <string.h>

#include "jobs.h"
#include "patches.h"
#include "random.h"

enum { MOST_PANELS = 4, BYTES_OF_PANELS = 256 << 10 };

// Normal numbers from the counter. A run of ADCs has one key, and counts its places from 0.
typedef struct {
    const REAL *sigmas;            // (adcs,); NULL if there is no such noise
    const int64_t *keys, *places;  // (adcs,)
    const int64_t *numbers;        // (reads,)
} Noise;

// See `fused.py`.
typedef struct {
    const REAL *lowest, *highest;  // (adcs,); NULL if nothing is rounded
    double half;
    const int64_t *starts, *targets;  // an ADC has the terms from its start to the next ADC's
    const REAL *gains;
    const REAL *squares, *rise;
    long shared_features, has_own_feature;
    Noise of_cells, of_adcs;
    const uint8_t *is_wanted;  // (reads,)
    uint8_t *passes;           // (adcs, reads), whether a gradient does; or NULL
} Tables;

typedef struct {
    uint64_t states[PANEL];
    float pairs[2][PANEL];
} Draws;

// The reads that are worked out side by side.
typedef struct {
    long first, count;
    REAL *volts, *squares, *features;  // each (so many, PANEL)
    REAL wanted[PANEL];
    Draws of_cells, of_adcs;
} Panel;

typedef struct {
    Job job;
    Patches patches;
    const Tables *tables;
    const REAL *matrix;  // (adcs, inputs + 1)
    long adcs, tasks;
    REAL *outputs;  // (outputs, reads)
} Read;

// Up to a strip of a matrix's rows, times a panel.
static void multiply_panel(REAL product[][PANEL], const REAL *matrix, long rows, long columns,
                           const REAL *panel) {
    if (rows == STRIP) {
        memset(product, 0, STRIP * sizeof *product);
        add_piece(product[0], PANEL, matrix, columns, 1, panel, PANEL, columns);
        return;
    }
    for (long row = 0; row < rows; row++) {
        Vector sums[PANEL_VECTORS] = {0};
        for (long k = 0; k < columns; k++)
            for (int v = 0; v < PANEL_VECTORS; v++)
                sums[v] += matrix[row * columns + k] * ((const Vector *)(panel + k * PANEL))[v];
        memcpy(product[row], sums, sizeof sums);
    }
}

// The normal numbers of one ADC. The ADCs must come in order.
INLINE const float *drawn(const Noise *noise, long adc, const Panel *panel, Draws *restrict draws) {
    long place = noise->places[adc];
    for (long k = 0; !place && k < PANEL; k++) {
        uint64_t number = noise->numbers[panel->first + smaller(k, panel->count - 1)];
        draws->states[k] = mixed(noise->keys[adc] + (number + 1) * GOLDEN_STEP);
    }
    if (place % 2) return draws->pairs[1];
    int32_t for_radius[PANEL], for_angle[PANEL];
    for (int k = 0; k < PANEL; k++) {
        uint64_t word = mixed(draws->states[k] += GOLDEN_STEP);
        for_radius[k] = (int32_t)(word >> 32);
        for_angle[k] = (int32_t)word;
    }
    for (int k = 0; k < PANEL; k++)
        normal_pair(for_radius[k], for_angle[k], draws->pairs[0] + k, draws->pairs[1] + k);
    return draws->pairs[0];
}

// See `ReadNoiseModel.deviations`.
static void add_read_noise(const Read *read, long first, long rows, Panel *panel,
                           REAL values[restrict][PANEL]) {
    const Tables *tables = read->tables;
    long inputs = read->patches.inputs, shared = tables->shared_features;
    _Alignas(64) REAL variances[STRIP][PANEL], crossed[STRIP][PANEL];
    multiply_panel(variances, tables->squares + first * inputs, rows, inputs, panel->squares);
    for (long feature = 0; feature < shared + tables->has_own_feature; feature++) {
        const REAL *matrix = tables->rise + (shared + feature * read->adcs + first) * (inputs + 1);
        multiply_panel(crossed, matrix, rows, inputs + 1, panel->volts);
        for (long row = 0; row < rows; row++) {
            const REAL *factors =
                feature < shared ? panel->features + feature * PANEL : values[row];
            for (int k = 0; k < PANEL; k++) variances[row][k] += factors[k] * crossed[row][k];
        }
    }
    for (long row = 0; row < rows; row++) {
        const float *normals = drawn(&tables->of_cells, first + row, panel, &panel->of_cells);
        REAL unit = tables->of_cells.sigmas[first + row];
        for (int k = 0; k < PANEL; k++) {
            REAL variance = variances[row][k] < 0 ? 0 : variances[row][k];
            values[row][k] += sqrt(variance) * normals[k] * unit;
        }
    }
}

// Takes one ADC's inputs to the outputs, for so many reads.
INLINE void convert(const Read *read, long adc, Panel *panel, long count, REAL *restrict values) {
    const Tables *tables = read->tables;
    long reads = read->patches.examples * read->patches.positions;
    if (tables->of_adcs.sigmas) {
        const float *normals = drawn(&tables->of_adcs, adc, panel, &panel->of_adcs);
        REAL sigma = tables->of_adcs.sigmas[adc];
        for (int k = 0; k < PANEL; k++) values[k] += sigma * normals[k];
    }
    REAL half = tables->half;
    REAL lowest = tables->lowest ? tables->lowest[adc] : -INFINITY;
    REAL highest = tables->lowest ? tables->highest[adc] : INFINITY;
    if (tables->passes) {
        uint8_t *restrict passes = tables->passes + adc * reads + panel->first;
        for (long k = 0; k < count; k++)
            passes[k] = (values[k] >= lowest - half) & (values[k] <= highest + half) &
                        (panel->wanted[k] != 0);
    }
    for (int k = 0; tables->lowest && k < PANEL; k++) {
        REAL code = floor(values[k] + half);
        code = code < lowest ? lowest : code;
        values[k] = code > highest ? highest : code;
    }
    for (long term = tables->starts[adc]; term < tables->starts[adc + 1]; term++) {
        REAL *restrict sums = read->outputs + tables->targets[term] * reads + panel->first;
        REAL gain = tables->gains[term];
        for (long k = 0; k < count; k++) sums[k] += gain * (panel->wanted[k] ? values[k] : 0);
    }
}

// The rows of volts, of their squares and of the features that a panel has.
static long panel_rows(const Read *read) {
    long inputs = read->patches.inputs;
    return inputs + 1 + (read->tables->squares ? inputs + read->tables->shared_features : 0);
}

static void fill_panel(const Read *read, long first, REAL *memory, Panel *panel) {
    const Patches *patches = &read->patches;
    const Tables *tables = read->tables;
    long inputs = patches->inputs;
    panel->first = first;
    panel->count = smaller(PANEL, patches->examples * patches->positions - first);
    panel->volts = memory;
    gather_panel(patches, first, 0, inputs, memory);
    for (long k = 0; k < PANEL; k++) {
        memory[inputs * PANEL + k] = 1;
        panel->wanted[k] = k < panel->count && tables->is_wanted[first + k];
    }
    if (!tables->squares) return;
    panel->squares = memory + (inputs + 1) * PANEL;
    panel->features = panel->squares + inputs * PANEL;
    for (long k = 0; k < inputs * PANEL; k++) panel->squares[k] = memory[k] * memory[k];
    for (long feature = 0; feature < tables->shared_features; feature++)
        multiply_panel((REAL(*)[PANEL])panel->features + feature,
                       tables->rise + feature * (inputs + 1), 1, inputs + 1, memory);
}

static void read_some_panels(void *context, long task) {
    const Read *read = context;
    const Tables *tables = read->tables;
    long reads = read->patches.examples * read->patches.positions;
    long start = pieces(reads, PANEL) * task / read->tasks;
    long count = pieces(reads, PANEL) * (task + 1) / read->tasks - start;
    long size = panel_rows(read) * PANEL, columns = read->patches.inputs + 1;
    REAL *memory = (REAL *)allocate(read->job, count * size * sizeof(REAL) / 8);
    if (!memory) return;
    Panel panels[MOST_PANELS];
    for (long number = 0; number < count; number++)
        fill_panel(read, (start + number) * PANEL, memory + number * size, panels + number);
    for (long first = 0; first < read->adcs; first += STRIP) {
        long rows = smaller(STRIP, read->adcs - first);
        for (Panel *panel = panels; panel < panels + count; panel++) {
            _Alignas(64) REAL values[STRIP][PANEL];
            for (long term = tables->starts[first]; term < tables->starts[first + rows]; term++)
                for (int v = 0; v < PANEL_VECTORS; v++)
                    __builtin_prefetch(read->outputs + tables->targets[term] * reads +
                                       panel->first + v * LANES);
            multiply_panel(values, read->matrix + first * columns, rows, columns, panel->volts);
            if (tables->squares) add_read_noise(read, first, rows, panel, values);
            for (long row = 0; row < rows; row++)
                if (panel->count == PANEL) convert(read, first + row, panel, PANEL, values[row]);
                else convert(read, first + row, panel, panel->count, values[row]);
        }
    }
    release((double *)memory);
}

EXPORTED void TYPED(add_read)(Job job, const REAL *nodes, long examples, long node_count,
                              const int32_t *table, long table_step, const int32_t *offsets,
                              long inputs, long positions, const double *gains, long gain_count,
                              const Dac *dac, const Tables *tables, const REAL *matrix, long adcs,
                              REAL *outputs) {
    Patches patches = {nodes,      table,     offsets,
                       table_step, examples,  node_count,
                       inputs,     positions, gain_count ? gains : NULL,
                       dac};
    Read read = {job, patches, tables, matrix, adcs, .outputs = outputs};
    long in_the_cache = BYTES_OF_PANELS / (panel_rows(&read) * PANEL * sizeof(REAL));
    long panels = pieces(examples * positions, PANEL);
    long tasks = pieces(panels, larger(smaller(in_the_cache, MOST_PANELS), 1));
    read.tasks = smaller(rounded_up(tasks, job.threads), panels);
    run_tasks(job, read.tasks, read_some_panels, &read);
}
