// Wired arrays reduced exactly to their terminals, by nested dissection.
//
// A block of cells is described by its mesh: the conductances between its ports, the points where
// wires cross its outline. Two blocks are merged by eliminating the ports that they share. Ports
// run clockwise from the bottom-left corner: left, top, right, bottom. A cell owns the word line
// segment on its left and the bit line segment below it, so an array's terminals are its left and
// bottom.
#include <string.h>

#include "mesh.h"

enum {
    MOST_PARTS = 256,
    PARTS_A_THREAD = 8,
    LEAVES_AT_ONCE = 4 * LANES,
    TO_THE_LEAVES = 64,                            // more halvings than any block has
    SMALLEST_TASK = LEAVES_AT_ONCE * LEAF * LEAF,  // cells
    TRANSPOSED_AT_ONCE = 32,
    UNPACKED_IN_THREADS_FROM = 384,  // ports
};

typedef struct {
    Block first, second;
    Seam seam;
} Halves;

// The left and the right half, or the lower and the upper. The cut crosses the fewest wires, and
// runs between leaves.
static Halves halves_of(const Array *array, Block block) {
    Block first = block;
    Block second = block;
    if (block.columns >= block.rows) {
        first.columns = pieces(block.columns, LEAF) / 2 * LEAF;
        second.left += first.columns;
        second.columns -= first.columns;
        return (Halves){first, second, seam_beside(block.rows, top_ports(array, first))};
    }
    first.rows = pieces(block.rows, LEAF) / 2 * LEAF;
    second.below += first.rows;
    second.rows -= first.rows;
    long ports =
        second.rows + top_ports(array, second) + right_ports(array, second) + block.columns;
    return (Halves){first, second, seam_above(first.rows, block.columns, ports)};
}

INLINE int is_leaf(Block block) { return block.rows <= LEAF && block.columns <= LEAF; }

// What is left of a block after it has been halved some times, with the parts in that order.
typedef struct {
    Job job;
    const Array *array;
    long count;
    Block blocks[MOST_PARTS];
    Mesh meshes[MOST_PARTS];
} Parts;

static void cut(Parts *parts, Block block, int halvings) {
    if (!halvings || is_leaf(block)) {
        parts->meshes[parts->count] = (Mesh){0};
        parts->blocks[parts->count++] = block;
        return;
    }
    Halves halves = halves_of(parts->array, block);
    cut(parts, halves.first, halvings - 1);
    cut(parts, halves.second, halvings - 1);
}

// Undoes `cut`, once the parts have their meshes. `next` moves on through those.
static Mesh joined(Job job, const Array *array, Block block, int halvings, const Mesh **next) {
    if (!halvings || is_leaf(block)) return *(*next)++;
    Halves halves = halves_of(array, block);
    Mesh first = joined(job, array, halves.first, halvings - 1, next);
    Mesh second = joined(job, array, halves.second, halvings - 1, next);
    return merged(job, halves.seam, first, second);
}

// The mesh of a block that has just enough leaves to fill some vectors.
__attribute__((noinline)) static Mesh reduced_from_leaves(Job job, const Array *array,
                                                          Block block) {
    Parts leaves;
    leaves.array = array;
    leaves.count = 0;
    cut(&leaves, block, TO_THE_LEAVES);
    for (long start = 0; start < leaves.count; start += LANES) {
        long count = smaller(LANES, leaves.count - start);
        reduce_leaves(job, array, leaves.blocks + start, count, leaves.meshes + start);
    }
    const Mesh *next = leaves.meshes;
    return joined(job, array, block, TO_THE_LEAVES, &next);
}

// The mesh of a block, on one thread. It goes depth first, so that its work stays in the cache.
static Mesh reduced_alone(Job job, const Array *array, Block block) {
    if (has_stopped(job)) return (Mesh){0};
    if (pieces(block.rows, LEAF) * pieces(block.columns, LEAF) <= LEAVES_AT_ONCE)
        return reduced_from_leaves(job, array, block);
    Halves halves = halves_of(array, block);
    Mesh first = reduced_alone(job, array, halves.first);
    Mesh second = reduced_alone(job, array, halves.second);
    return merged(job, halves.seam, first, second);
}

static void reduce_part(void *context, long number) {
    Parts *parts = context;
    parts->meshes[number] = reduced_alone(alone(parts->job), parts->array, parts->blocks[number]);
}

// The mesh of an array. Threads share out its parts, and then each merge of those. The merges are
// the same for any number of threads, and so is the result to the last bit.
static Mesh reduced(Job job, const Array *array) {
    Block whole = {0, 0, array->rows, array->columns};
    long wanted = job.threads > 1 ? smaller(job.threads * PARTS_A_THREAD, MOST_PARTS) : 1;
    wanted = smaller(wanted, array->rows * array->columns / SMALLEST_TASK);
    int halvings = 0;
    while (2 << halvings <= wanted) halvings++;
    Parts parts = {.job = job, .array = array};
    cut(&parts, whole, halvings);
    run_tasks(job, parts.count, reduce_part, &parts);
    const Mesh *next = parts.meshes;
    return joined(job, array, whole, halvings, &next);
}

// Merges a mesh with resistors at some consecutive ports, whose far ends take those ports' places.
// Their ohms are in the terminals' order, which runs against the ports'.
static Mesh behind_resistors(Job job, Mesh mesh, long start, long count, const double *ohms) {
    if (has_stopped(job) || !ohms[0]) return mesh;
    Mesh resistors = new_mesh(job, 2 * count);
    for (long port = 0; resistors.values && port < resistors.ports; port++) {
        double *row = row_of(resistors, port);
        memset(row + port, 0, (resistors.ports - port) * sizeof(double));
        if (port < count) row[resistors.ports - 1 - port] = 1 / ohms[port];
    }
    return merged(job, (Seam){count, start, count - 1, count}, mesh, resistors);
}

// The mesh of an array as it is seen through so many ohms at each terminal.
static Mesh through_ends(Job job, Mesh mesh, long rows, const double *ohms) {
    long columns = mesh.ports - rows;
    mesh = behind_resistors(job, mesh, 0, rows, ohms);
    return behind_resistors(job, mesh, rows, columns, ohms + rows);
}

// A mesh on its way into a full symmetric matrix. Its first ports are the rows from the last to the
// first, and the others the columns likewise.
typedef struct {
    Mesh mesh;
    long rows;
    double *matrix;
} Unpacking;

INLINE long terminal_of(long port, long rows, long ports) {
    return port < rows ? rows - 1 - port : ports - 1 - (port - rows);
}

static void unpack_rows(void *context, long task) {
    const Unpacking *unpacking = context;
    Mesh mesh = unpacking->mesh;
    long rows = unpacking->rows;
    long start = task * TRANSPOSED_AT_ONCE;
    long end = smaller(start + TRANSPOSED_AT_ONCE, mesh.ports);
    double *to[TRANSPOSED_AT_ONCE];
    for (long port = start; port < end; port++) {
        double *row = unpacking->matrix + terminal_of(port, rows, mesh.ports) * mesh.ports;
        const double *from = row_of(mesh, port);
        row[terminal_of(port, rows, mesh.ports)] = 0;
        for (long later = port + 1; later < rows; later++) row[rows - 1 - later] = from[later];
        for (long later = larger(port + 1, rows); later < mesh.ports; later++)
            row[mesh.ports - 1 - (later - rows)] = from[later];
        to[port - start] = row;
    }
    for (long earlier = 0; earlier < end; earlier++) {
        const double *from = row_of(mesh, earlier);
        long terminal = terminal_of(earlier, rows, mesh.ports);
        for (long port = larger(start, earlier + 1); port < end; port++)
            to[port - start][terminal] = from[port];
    }
}

// Frees the mesh.
static void unpack(Job job, Mesh mesh, long rows, double *matrix) {
    Unpacking unpacking = {mesh, rows, matrix};
    if (mesh.ports < UNPACKED_IN_THREADS_FROM) job = alone(job);
    run_tasks(job, pieces(mesh.ports, TRANSPOSED_AT_ONCE), unpack_rows, &unpacking);
    release(mesh.values);
}

typedef struct {
    Job job;  // of each array
    Array first;
    double *matrices;
} Batch;

static void reduce_member(void *context, long number) {
    const Batch *batch = context;
    Array array = batch->first;
    long terminals = array.rows + array.columns;
    array.g += number * array.rows * array.columns;
    double *matrix = batch->matrices + number * terminals * terminals;
    unpack(batch->job, reduced(batch->job, &array), array.rows, matrix);
}

// See `terminal_conductances` in `reduction.py`.
EXPORTED void reduce_arrays(Job job, const double *g, long count, long rows, long columns,
                            double g_row, double g_column, double *matrices) {
    int shares_out_arrays = count >= job.threads;
    Batch batch = {
        shares_out_arrays ? alone(job) : job, {g, rows, columns, g_row, g_column}, matrices};
    run_tasks(shares_out_arrays ? job : alone(job), count, reduce_member, &batch);
}

// See `behind_ends` in `reduction.py`. There are `ohms` for each terminal.
EXPORTED void behind_ends(Job job, const double *bare, long rows, long columns, const double *ohms,
                          double *matrix) {
    Mesh mesh = new_mesh(job, rows + columns);
    for (long port = 0; mesh.values && port < mesh.ports; port++) {
        const double *from = bare + terminal_of(port, rows, mesh.ports) * mesh.ports;
        double *row = row_of(mesh, port);
        for (long later = port + 1; later < mesh.ports; later++)
            row[later] = from[terminal_of(later, rows, mesh.ports)];
    }
    unpack(job, through_ends(job, mesh, rows, ohms), rows, matrix);
}
