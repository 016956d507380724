// Joining two meshes, by taking out the nodes of their seam one at a time (star-mesh transforms).
//
// A node with conductances g_a to the others and the total G leaves g_a g_b / G between each two of
// them. Its "spokes" are the g_a / √G, so all that the seam leaves is the product spokesᵀ spokes.
// G is always summed from positive conductances, and never updated by a subtraction. So nothing
// cancels, even with microohm wires beside gigaohm cells.
#include <float.h>
#include <math.h>
#include <string.h>

#include "mesh.h"

enum {
    NODES_AT_ONCE = 1536 / PANEL,  // of one panel, which stay in the first cache
    CACHED_VALUES = 24 * 1024,     // of the spokes that a task keeps in the second
    MOST_PANELS_A_TASK = 4,
    THREADS_FROM = 1 << 22,  // multiplications in one merge
};

// The spokes are stored in panels, [panel][node][PANEL]. The first panels hold those to the seam's
// own nodes, and after them one more: the sum of those to all outer ports. It gives each node's
// total, so every panel of outer ports can then be worked out on its own.
typedef struct {
    Seam seam;
    Mesh first, second, mesh;
    long nodes;  // of the seam, padded to whole strips
    long seam_panels, outer_panels, panels_a_task;
    double *spokes;
    double *scales;  // 1 / √G of each node
} Merge;

INLINE double *panel_of(const Merge *merge, long panel) {
    return merge->spokes + panel * merge->nodes * PANEL;
}

// The spokes of all nodes to one column of the panels. They lie PANEL apart.
INLINE double *column_of(const Merge *merge, long column) {
    return panel_of(merge, column / PANEL) + column % PANEL;
}

// The sum of the vectors in one row of a panel.
INLINE Vector folded(const double *row) {
    return ((const Vector *)row)[0] + ((const Vector *)row)[1] + ((const Vector *)row)[2];
}

// Adds to a piece what the nodes from `start` to `end` leave between a strip and a panel.
static void add_paths(double *piece, long row_length, const double *strip, const double *panel,
                      long start, long end) {
    const double *a = strip + start * PANEL;
    add_piece(piece, row_length, a, 1, PANEL, panel + start * PANEL, PANEL, end - start);
}

// Consecutive outer ports that come from one of the two meshes.
typedef struct {
    Mesh mesh;
    long port;        // the first of them in that mesh
    long start, end;  // their places in the merged mesh
    long seam_port;   // that mesh's port at node 0 of the seam
    long seam_step;   // and from there to the next node
} Run;

enum { BEFORE, SECOND, AFTER, RUNS };

INLINE Run run_of(const Merge *merge, int which) {
    Seam seam = merge->seam;
    long start = seam.first_start;
    long end = start + merge->second.ports - seam.shared;
    if (which == BEFORE) return (Run){merge->first, 0, 0, start, start, 1};
    if (which == SECOND)
        return (Run){merge->second, seam.second_kept, start, end, seam.second_start, -1};
    return (Run){merge->first, start + seam.shared, end, merge->mesh.ports, start, 1};
}

// Fills one panel with the conductances from the seam to its outer ports.
static void gather_outer(void *context, long outer_panel) {
    const Merge *merge = context;
    long shared = merge->seam.shared;
    long offset = outer_panel * PANEL;
    double *panel = panel_of(merge, merge->seam_panels + outer_panel);
    long filled = offset + PANEL <= merge->mesh.ports ? shared : 0;
    memset(panel + filled * PANEL, 0, (merge->nodes - filled) * PANEL * sizeof(double));
    for (int which = 0; which < RUNS; which++) {
        Run run = run_of(merge, which);
        long start = larger(run.start, offset);
        long count = smaller(run.end, offset + PANEL) - start;
        long port = run.port + start - run.start;
        double *to = panel + start - offset;
        if (count > 0 && port > run.seam_port) {
            for (long node = 0; node < shared; node++) {
                const double *from = row_of(run.mesh, run.seam_port + node * run.seam_step) + port;
                if (count == PANEL) memcpy(to + node * PANEL, from, PANEL * sizeof(double));
                else memcpy(to + node * PANEL, from, count * sizeof(double));
            }
            continue;
        }
        // These ports come before the seam, so its conductances lie in their rows.
        const double *from[PANEL];
        for (long k = 0; k < count; k++) from[k] = row_of(run.mesh, port + k) + run.seam_port;
        for (long node = 0; count > 0 && node < shared; node++) {
            long along = node * run.seam_step;
            if (count == PANEL)
#pragma GCC unroll 24
                for (long k = 0; k < PANEL; k++) to[node * PANEL + k] = from[k][along];
            else
                for (long k = 0; k < count; k++) to[node * PANEL + k] = from[k][along];
        }
    }
}

// Fills the seam's own panels, once those of the outer ports are full.
static void gather_seam(const Merge *merge) {
    Seam seam = merge->seam;
    memset(merge->spokes, 0, merge->seam_panels * merge->nodes * PANEL * sizeof(double));
    for (long later = 1; later < seam.shared; later++) {
        const double *from = row_of(merge->second, seam.second_start - later) + seam.second_start;
        double *to = column_of(merge, later);
        for (long node = 0; node < later; node++) to[node * PANEL] = from[-node];
    }
    for (long node = 0; node < seam.shared; node++) {
        const double *from = row_of(merge->first, seam.first_start + node) + seam.first_start;
        for (long later = node + 1; later < seam.shared;) {
            double *to = column_of(merge, later) + node * PANEL;
            long end = smaller(rounded_up(later + 1, PANEL), seam.shared);
            while (later < end) *to++ += from[later++];
        }
    }
    for (long first = 0; first < seam.shared; first += NODES_AT_ONCE) {
        long count = smaller(NODES_AT_ONCE, seam.shared - first);
        Vector outward[NODES_AT_ONCE];
        memset(outward, 0, count * sizeof(Vector));
        for (long panel = 0; panel < merge->outer_panels; panel++) {
            const double *g = panel_of(merge, merge->seam_panels + panel) + first * PANEL;
            for (long node = 0; node < count; node++) outward[node] += folded(g + node * PANEL);
        }
        double *to_all = column_of(merge, seam.shared) + first * PANEL;
        for (long node = 0; node < count; node++)
            to_all[node * PANEL] = sum_of_lanes(outward[node]);
    }
}

// Adds to one node's row of a panel what the nodes before it in its strip leave.
INLINE void add_paths_in_strip(const Merge *merge, double *panel, long strip, long node) {
    const double *to_node = column_of(merge, node);
    Vector *row = (Vector *)(panel + node * PANEL);
    for (long earlier = strip; earlier < node; earlier++)
        for (int v = 0; v < PANEL_VECTORS; v++)
            row[v] += to_node[earlier * PANEL] * ((Vector *)(panel + earlier * PANEL))[v];
}

INLINE void scale_row(double *panel, long node, double scale) {
    for (int v = 0; v < PANEL_VECTORS; v++) ((Vector *)(panel + node * PANEL))[v] *= scale;
}

// Adds to the rows of a panel, from `start` up to the next panel's, what all nodes before leave.
static void add_paths_before(const Merge *merge, double *panel, long start) {
    long end = smaller(start + PANEL, merge->nodes);
    for (long from = 0; from < start; from += NODES_AT_ONCE)
        for (long strip = start; strip < end; strip += STRIP)
            add_paths(panel + strip * PANEL, PANEL, column_of(merge, strip), panel, from,
                      smaller(from + NODES_AT_ONCE, start));
}

// Turns the conductances within the seam into spokes, and finds each node's scale.
static void eliminate_seam(const Merge *merge) {
    for (long node = 0; node < merge->seam.shared; node++) {
        long start = node / PANEL * PANEL;
        long strip = node / STRIP * STRIP;
        Vector total = {DBL_MIN};
        for (long number = node / PANEL; number < merge->seam_panels; number++) {
            double *panel = panel_of(merge, number);
            if (node == start) add_paths_before(merge, panel, start);
            else if (node == strip)
                add_paths(panel + strip * PANEL, PANEL, column_of(merge, strip), panel, start,
                          strip);
            add_paths_in_strip(merge, panel, strip, node);
            double *row = panel + node * PANEL;
            // The node itself and those before it are gone.
            if (number == node / PANEL) memset(row, 0, (node - start + 1) * sizeof(double));
            total += folded(row);
        }
        merge->scales[node] = 1 / sqrt(sum_of_lanes(total));
        for (long number = node / PANEL; number < merge->seam_panels; number++)
            scale_row(panel_of(merge, number), node, merge->scales[node]);
    }
}

// The same for the conductances to one panel of outer ports.
static void eliminate_outer(void *context, long outer_panel) {
    const Merge *merge = context;
    double *panel = panel_of(merge, merge->seam_panels + outer_panel);
    for (long strip = 0; strip < merge->seam.shared; strip += STRIP) {
        long start = strip / PANEL * PANEL;
        if (strip == start) add_paths_before(merge, panel, start);
        else add_paths(panel + strip * PANEL, PANEL, column_of(merge, strip), panel, start, strip);
#pragma GCC unroll 8
        for (long node = strip; node < strip + STRIP; node++) {
            if (node == merge->seam.shared) break;
            add_paths_in_strip(merge, panel, strip, node);
            scale_row(panel, node, merge->scales[node]);
        }
    }
}

// Copies to a row of the merged mesh the conductances from its port to the later ones of a run.
INLINE void copy_run(double *row, long port, const double *from, Run run) {
    long start = larger(run.start, port + 1);
    if (start < run.end)
        memcpy(row + start, from + run.port + start - run.start,
               (run.end - start) * sizeof(double));
}

// Some rows of the merged mesh: the paths that avoid the seam, in parallel with those through it.
static void join_rows(void *context, long task) {
    const Merge *merge = context;
    Mesh mesh = merge->mesh;
    long start = task * merge->panels_a_task * PANEL;
    long end = smaller(start + merge->panels_a_task * PANEL, rounded_up(mesh.ports, STRIP));
    double *last = row_of(mesh, end - 1) + padded_ports(mesh);
    memset(row_of(mesh, start) + start, 0, (last - row_of(mesh, start) - start) * sizeof(double));
    for (int which = 0; which < RUNS; which++) {
        Run run = run_of(merge, which);
        for (long port = larger(start, run.start); port < smaller(end, run.end); port++) {
            const double *from = row_of(run.mesh, run.port + port - run.start);
            copy_run(row_of(mesh, port), port, from, run);
            if (which == BEFORE) copy_run(row_of(mesh, port), port, from, run_of(merge, AFTER));
        }
    }

    long outer = merge->seam_panels * PANEL;
    long shared = merge->seam.shared;
    for (long column = start; column < mesh.ports; column += PANEL)
        for (long from = 0; from < shared; from += NODES_AT_ONCE)
            for (long first = start; first < smaller(end, column + PANEL); first += PANEL) {
                double *piece = row_of(mesh, first) + column;
                long length = row_length(mesh, first);
                const double *strips = column_of(merge, outer + first);
                for (long strip = 0; strip < smaller(PANEL, end - first); strip += STRIP)
                    add_paths(piece + strip * length, length, strips + strip,
                              column_of(merge, outer + column), from,
                              smaller(from + NODES_AT_ONCE, shared));
            }
}

Mesh merged(Job job, Seam seam, Mesh first, Mesh second) {
    long ports = first.ports + second.ports - 2 * seam.shared;
    Merge merge = {
        .seam = seam,
        .first = first,
        .second = second,
        .nodes = rounded_up(seam.shared, STRIP),
        .seam_panels = pieces(seam.shared + 1, PANEL),
        .outer_panels = pieces(ports, PANEL),
        .panels_a_task =
            larger(smaller(CACHED_VALUES / PANEL / seam.shared, MOST_PANELS_A_TASK), 1),
    };
    long values = (merge.seam_panels + merge.outer_panels) * merge.nodes * PANEL;
    if (!has_stopped(job)) {
        merge.mesh = new_mesh(job, ports);
        merge.spokes = allocate(job, values + merge.nodes);
    }
    if (seam.shared * ports * ports / 2 < THREADS_FROM) job = alone(job);
    run_tasks(job, merge.outer_panels, gather_outer, &merge);
    if (!has_stopped(job)) {
        merge.scales = merge.spokes + values;
        gather_seam(&merge);
        eliminate_seam(&merge);
    }
    run_tasks(job, merge.outer_panels, eliminate_outer, &merge);
    run_tasks(job, pieces(merge.outer_panels, merge.panels_a_task), join_rows, &merge);
    release(merge.spokes);
    release(first.values);
    release(second.values);
    return merge.mesh;
}
