// The smallest blocks. Their meshes are too short for vectors to run along them, so each lane of a
// vector holds another block. All go through the same steps, those at an edge padded with nothing.
#include <float.h>

#include "mesh.h"

enum { LEAF_PORTS = 4 * LEAF };
enum { LEFT, TOP, RIGHT, BOTTOM };  // the ports of one cell

// Where the conductance between ports a < b lies, in a triangle that is stored row by row.
#define PAIR(ports, a, b) ((a) * (2 * (ports) - (a) - 3) / 2 + (b) - 1)
#define PAIRS(ports) ((ports) * ((ports) - 1) / 2)

// What the blocks have at each place, [rows below][columns on the left].
typedef struct {
    Vector g[LEAF][LEAF];
    Vector is_row[LEAF + 1], is_column[LEAF + 1];  // 1 inside the array, and 0 beyond it
    double g_row, g_column;
} Cells;

// A cell owns the segments on its left and below it, and lies between its right and its top port.
// Where a wire ends, it reaches the opposite port instead, in series with the last segment.
INLINE void reduce_1x1(const Cells *cells, int below, int left, Vector *mesh, Vector *room) {
    (void)room;
    Vector has_top = cells->is_row[below + 1] * cells->is_column[left];
    Vector has_right = cells->is_row[below] * cells->is_column[left + 1];
    Vector ends_column = 1 - has_top;
    Vector ends_row = 1 - has_right;
    Vector r_series = ends_row * (1 / cells->g_row) + ends_column * (1 / cells->g_column);
    Vector g = cells->g[below][left] / (1 + cells->g[below][left] * r_series);
    mesh[PAIR(4, LEFT, RIGHT)] = cells->g_row * has_right;
    mesh[PAIR(4, TOP, BOTTOM)] = cells->g_column * has_top;
    mesh[PAIR(4, LEFT, TOP)] = g * ends_row * has_top;
    mesh[PAIR(4, LEFT, BOTTOM)] = g * ends_row * ends_column;
    mesh[PAIR(4, TOP, RIGHT)] = g * has_right * has_top;
    mesh[PAIR(4, RIGHT, BOTTOM)] = g * has_right * ends_column;
}

INLINE Vector between(const Vector *mesh, int ports, int a, int b) {
    return a < b ? mesh[PAIR(ports, a, b)] : mesh[PAIR(ports, b, a)];
}

// The steps of `merge.c`, for two meshes of so many ports. Every size is a constant once inlined.
INLINE void merge(Seam seam, int ports, const Vector *first, const Vector *second, Vector *mesh) {
    const int shared = seam.shared;
    const int kept = ports - shared;
    const int start = seam.first_start;
    const int outer = 2 * kept;

    // [node of the seam][the seam's nodes, and then the outer ports]
    Vector spokes[LEAF][LEAF + LEAF_PORTS];
#pragma GCC unroll 16
    for (int node = 0; node < shared; node++) {
        int in_first = start + node;
        int in_second = seam.second_start - node;
        Vector *to_outer = spokes[node] + shared;
        for (int later = node + 1; later < shared; later++)
            spokes[node][later] = between(first, ports, in_first, start + later) +
                                  between(second, ports, in_second, seam.second_start - later);
        for (int port = 0; port < start; port++)
            to_outer[port] = first[PAIR(ports, port, in_first)];
        for (int port = 0; port < kept; port++)
            to_outer[start + port] = between(second, ports, in_second, seam.second_kept + port);
        for (int port = start; port < kept; port++)
            to_outer[kept + port] = first[PAIR(ports, in_first, shared + port)];
    }

    Vector ohms[LEAF];  // one over each node's total conductance, as it is taken out
#pragma GCC unroll 16
    for (int node = 0; node < shared; node++) {
        Vector shares[LEAF];
        for (int earlier = 0; earlier < node; earlier++)
            shares[earlier] = spokes[earlier][node] * ohms[earlier];
        Vector total = (Vector){0} + DBL_MIN;  // a node of the padding has no conductance at all
        for (int other = node + 1; other < shared + outer; other++) {
            Vector g = spokes[node][other];
            for (int earlier = 0; earlier < node; earlier++)
                g += shares[earlier] * spokes[earlier][other];
            spokes[node][other] = g;
            total += g;
        }
        ohms[node] = 1 / total;
    }

    for (int a = 0; a < outer - 1; a++) {
        Vector shares[LEAF];
        for (int node = 0; node < shared; node++)
            shares[node] = spokes[node][shared + a] * ohms[node];
        Vector *row = mesh + PAIR(outer, a, 0);
        for (int b = a + 1; b < outer; b++) {
            Vector g = shares[0] * spokes[0][shared + b];
            for (int node = 1; node < shared; node++) g += shares[node] * spokes[node][shared + b];
            row[b] = g;
        }
        // The paths that avoid the seam lie in parallel with those through it.
        if (a >= start && a < start + kept) {
            int shift = seam.second_kept - start;
            for (int b = a + 1; b < start + kept; b++)
                row[b] += second[PAIR(ports, a + shift, b + shift)];
            continue;
        }
        int shift = shared - kept;
        int in_first = a < start ? a : a + shift;
        for (int b = a + 1; b < start; b++) row[b] += first[PAIR(ports, in_first, b)];
        for (int b = larger(a + 1, start + kept); b < outer; b++)
            row[b] += first[PAIR(ports, in_first, b + shift)];
    }
}

// Defines the reduction of blocks of one shape, from that of their halves. Those are kept in
// `room`.
#define REDUCE(name, half, rows, columns)                                            \
    static void name(const Cells *cells, int below, int left, Vector *restrict mesh, \
                     Vector *restrict room) {                                        \
        enum { BESIDE = columns > rows };                                            \
        enum { PORTS = BESIDE ? 2 * rows + columns : rows + 2 * columns };           \
        Vector *first = room;                                                        \
        Vector *second = first + PAIRS(PORTS);                                       \
        half(cells, below, left, first, second + PAIRS(PORTS));                      \
        if (BESIDE) {                                                                \
            half(cells, below, left + columns / 2, second, second + PAIRS(PORTS));   \
            merge(seam_beside(rows, columns / 2), PORTS, first, second, mesh);       \
        } else {                                                                     \
            half(cells, below + rows / 2, left, second, second + PAIRS(PORTS));      \
            merge(seam_above(rows / 2, columns, PORTS), PORTS, first, second, mesh); \
        }                                                                            \
    }

REDUCE(reduce_1x2, reduce_1x1, 1, 2)
REDUCE(reduce_2x2, reduce_1x2, 2, 2)
REDUCE(reduce_2x4, reduce_2x2, 2, 4)
REDUCE(reduce_4x4, reduce_2x4, 4, 4)
REDUCE(reduce_4x8, reduce_4x4, 4, 8)
REDUCE(reduce_8x8, reduce_4x8, 8, 8)
REDUCE(reduce_8x16, reduce_8x8, 8, 16)
REDUCE(reduce_16x16, reduce_8x16, 16, 16)

static void load_lane(const Array *array, Block block, int lane, Cells *cells) {
    for (int place = 0; place <= LEAF; place++) {
        cells->is_row[place][lane] = block.below + place < array->rows;
        cells->is_column[place][lane] = block.left + place < array->columns;
    }
    for (int below = 0; below < block.rows; below++) {
        long row = array->rows - 1 - block.below - below;
        const double *g = array->g + row * array->columns + block.left;
        for (int left = 0; left < block.columns; left++) cells->g[below][left][lane] = g[left];
    }
}

// The mesh of one lane, without the ports of the padding and those that no wire crosses.
static Mesh mesh_of_lane(Job job, const Array *array, Block block, int lane, const Vector *leaf) {
    int kept[LEAF_PORTS];
    int ports = 0;
    for (int k = 0; k < block.rows; k++) kept[ports++] = k;
    for (int k = 0; k < top_ports(array, block); k++) kept[ports++] = LEAF + k;
    for (int k = right_ports(array, block); k > 0; k--) kept[ports++] = 3 * LEAF - k;
    for (int k = block.columns; k > 0; k--) kept[ports++] = 4 * LEAF - k;
    Mesh mesh = new_mesh(job, ports);
    for (int a = 0; mesh.values && a < ports; a++) {
        double *row = row_of(mesh, a);
        const double *from = (const double *)(leaf + PAIR(LEAF_PORTS, kept[a], kept[a] + 1)) + lane;
        for (int b = a + 1; b < ports; b++) row[b] = from[(kept[b] - kept[a] - 1) * LANES];
    }
    return mesh;
}

void reduce_leaves(Job job, const Array *array, const Block *blocks, long count, Mesh *meshes) {
    Cells cells = {.g_row = array->g_row, .g_column = array->g_column};
    for (int lane = 0; lane < count; lane++) load_lane(array, blocks[lane], lane, &cells);
    // Each level of halves takes about half the room of the last. It is too much for some stacks.
    Vector *leaf = (Vector *)allocate(job, 4 * PAIRS(LEAF_PORTS) * LANES);
    if (!leaf) return;
    reduce_16x16(&cells, 0, 0, leaf, leaf + PAIRS(LEAF_PORTS));
    for (int lane = 0; lane < count; lane++)
        meshes[lane] = mesh_of_lane(job, array, blocks[lane], lane, leaf);
    release((double *)leaf);
}
