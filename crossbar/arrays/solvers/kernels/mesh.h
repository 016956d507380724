// Blocks of cells, and their meshes. See `reduction.c` for the method.
#pragma once

#include "jobs.h"
#include "vectors.h"

// The side of the smallest blocks, which are reduced LANES at a time.
enum { LEAF = 16 };

typedef struct {
    const double *g;  // (rows, columns), the cells' siemens
    long rows, columns;
    double g_row, g_column;  // the siemens of one segment
} Array;

// A rectangle of cells, with so many rows below it and so many columns on its left.
typedef struct {
    long below, left, rows, columns;
} Block;

// No wire leaves the top or the right of an array, so a block there has no ports on that side.
INLINE long top_ports(const Array *array, Block block) {
    return block.below + block.rows < array->rows ? block.columns : 0;
}

INLINE long right_ports(const Array *array, Block block) {
    return block.left + block.columns < array->columns ? block.rows : 0;
}

// The siemens between the ports of a block. Only those above the diagonal mean anything, so a row
// is stored from the panel that holds its diagonal. Rows and columns are padded to whole panels.
typedef struct {
    double *values;
    long ports;
} Mesh;

INLINE long padded_ports(Mesh mesh) { return rounded_up(mesh.ports, PANEL); }

// How far the next row of the same panel lies from this one.
INLINE long row_length(Mesh mesh, long port) { return padded_ports(mesh) - port / PANEL * PANEL; }

// The row of a port, to be indexed by later ports.
INLINE double *row_of(Mesh mesh, long port) {
    long first = port / PANEL * PANEL;
    long panels_before = first * padded_ports(mesh) - first * (first - PANEL) / 2;
    return mesh.values + panels_before + (port - first) * row_length(mesh, port) - first;
}

// Its values are uninitialised, and NULL if the job has run out of memory.
INLINE Mesh new_mesh(Job job, long ports) {
    long padded = rounded_up(ports, PANEL);
    return (Mesh){allocate(job, padded * (padded + PANEL) / 2), ports};
}

// Where two meshes join. The ports that the second keeps take the place of the seam among the
// ports of the first. Both outlines are clockwise, so the second meets the seam backwards.
typedef struct {
    long shared;        // the nodes of the seam
    long first_start;   // the port of the first mesh at node 0
    long second_start;  // that of the second
    long second_kept;   // the first of the ports that the second keeps, which are consecutive
} Seam;

// A block's right side meets the left of the next, and its top has so many ports.
INLINE Seam seam_beside(long rows, long top_ports) {
    return (Seam){rows, rows + top_ports, rows - 1, rows};
}

// A block's top meets the bottom of the one above it, which has so many ports in all.
INLINE Seam seam_above(long rows, long columns, long upper_ports) {
    return (Seam){columns, rows, upper_ports - 1, 0};
}

// The mesh of two joined ones, which it frees.
Mesh merged(Job job, Seam seam, Mesh first, Mesh second);

// The meshes of up to LANES blocks of at most LEAF by LEAF cells.
void reduce_leaves(Job job, const Array *array, const Block *blocks, long count, Mesh *meshes);
