// Vectors, and the small matrix product on which the kernels spend their time.
// The build defines VECTOR_BYTES and STRIP; see `compiler.py`.
#pragma once

#ifndef REAL
#define REAL double
#define TYPED(name) name##_float64
#endif

#define INLINE static inline __attribute__((always_inline))

// A product is worked out in pieces of STRIP rows by PANEL columns, which fill the registers.
enum { LANES = VECTOR_BYTES / sizeof(REAL), PANEL_VECTORS = 3, PANEL = PANEL_VECTORS * LANES };
_Static_assert(PANEL % STRIP == 0, "a strip must not straddle two panels");

typedef REAL Vector __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(REAL)), may_alias));

INLINE long smaller(long a, long b) { return a < b ? a : b; }

INLINE long larger(long a, long b) { return a > b ? a : b; }

// How many pieces of `size` it takes to hold `count`.
INLINE long pieces(long count, long size) { return (count + size - 1) / size; }

INLINE long rounded_up(long count, long size) { return pieces(count, size) * size; }

INLINE double sum_of_lanes(Vector values) {
    double sum = 0;
    for (int lane = 0; lane < LANES; lane++) sum += values[lane];
    return sum;
}

// The same in `REAL`s, and in fewer steps.
INLINE REAL sum_by_halves(Vector values) {
    typedef REAL Narrow __attribute__((vector_size(16)));
    union {
        Vector whole;
        Narrow parts[VECTOR_BYTES / 16];
    } split = {values};
    Narrow sums = split.parts[0];
    for (int part = 1; part < VECTOR_BYTES / 16; part++) sums += split.parts[part];
    REAL sum = sums[0];
    for (int lane = 1; lane < (int)(16 / sizeof(REAL)); lane++) sum += sums[lane];
    return sum;
}

// c += a b, for one piece of c. The rows of b and of c are contiguous, and lie `b_row` and `c_row`
// apart. The element (row, k) of a is a[row * a_row + k * a_column].
INLINE void add_piece(REAL *c, long c_row, const REAL *a, long a_row, long a_column, const REAL *b,
                      long b_row, long depth) {
    Vector sums[STRIP][PANEL_VECTORS];
#pragma GCC unroll 8
    for (int row = 0; row < STRIP; row++)
#pragma GCC unroll 3
        for (int v = 0; v < PANEL_VECTORS; v++) {
            sums[row][v] = (Vector){0};
            __builtin_prefetch(c + row * c_row + v * LANES);
        }
    for (long k = 0; k < depth; k++) {
        // Loaded first, and by name. GCC otherwise keeps a's in registers, and runs out of them.
        const Vector *from_b = (const Vector *)(b + k * b_row);
        Vector left = from_b[0];
        Vector middle = from_b[1];
        Vector right = from_b[2];
#pragma GCC unroll 8
        for (int row = 0; row < STRIP; row++) {
            REAL factor = a[row * a_row + k * a_column];
            sums[row][0] += factor * left;
            sums[row][1] += factor * middle;
            sums[row][2] += factor * right;
#if defined(__AVX2__) && VECTOR_BYTES == 32
            // All 16 registers are in use, and Clang would spill one to start the next row early.
            __asm__("" : "+x"(sums[row][0]), "+x"(sums[row][1]), "+x"(sums[row][2]));
#endif
        }
    }
#pragma GCC unroll 8
    for (int row = 0; row < STRIP; row++)
#pragma GCC unroll 3
        for (int v = 0; v < PANEL_VECTORS; v++) ((Vector *)(c + row * c_row))[v] += sums[row][v];
}

// The same for a strip of c that is any number of vectors wide, and for contiguous rows of a.
INLINE void add_strip(REAL *c, long c_row, const REAL *a, long a_row, const REAL *b, long b_row,
                      long depth, long vectors) {
    long column = 0;
    for (; column + PANEL <= vectors * LANES; column += PANEL)
        add_piece(c + column, c_row, a, a_row, 1, b + column, b_row, depth);
    for (; column < vectors * LANES; column += LANES) {
        Vector sums[STRIP] = {0};
        for (long k = 0; k < depth; k++)
#pragma GCC unroll 8
            for (int row = 0; row < STRIP; row++)
                sums[row] += a[row * a_row + k] * *(const Vector *)(b + k * b_row + column);
#pragma GCC unroll 8
        for (int row = 0; row < STRIP; row++) *(Vector *)(c + row * c_row + column) += sums[row];
    }
}
