/* The ways in which real code reaches its arrays. */
#include <assert.h>

#include "harness.h"

#define AT(a, i, j) (a)[(i) * n + (j)]
#define FOR(i, n) for (int i = 0; i < (n); i++)
typedef double real;
enum { SIDE = 50 };
typedef struct { int rows, columns; real *data; } matrix;
typedef struct { real position[2], mass; } body;

KERNEL void flat(int n, const real *a, const real *b, real *c) {
    FOR(i, n) FOR(j, n) { // lifted
        real sum = 0;
        FOR(k, n) sum += AT(a, i, k) * AT(b, k, j);
        AT(c, i, j) = sum;
    }
}

KERNEL void variable(int n, int m, real a[n][m], real b[m][n]) {
    FOR(i, n) FOR(j, m) b[j][i] = a[i][j]; // lifted
}

KERNEL void viewed(int n, int m, real *data, void *other) {
    real (*a)[m] = (real (*)[m])data, (*b)[m] = other;
    FOR(i, n) FOR(j, m) b[i][j] += a[i][j]; // lifted
}

KERNEL void scratch(int steps, int n, real *a) {
    FOR(t, steps) { // lifted
        real old[n], pairs[n + t][2];
        FOR(i, n) old[i] = pairs[i + t][1] = a[t * n + i];
        FOR(i, n) a[t * n + i] = old[n - 1 - i] + pairs[t][1];
    }
}

KERNEL void fixed(real a[SIDE][SIDE]) {
#pragma scop
    FOR(j, SIDE) for (int i = 1; i < SIDE; i++) a[i][j] += a[i - 1][j]; // lifted
#pragma endscop
}

KERNEL void rows(int n, real **a, real **b, real **c) {
    FOR(i, n) FOR(j, n) FOR(k, n) c[i][j] += a[i][k] * b[k][j]; // lifted
}

static void tables(int n, real *first, real *second, real *third, int pitch) {
    real *a[64], *b[64], *c[64];
    for (volatile int i = 0; i < n; i++)
        a[i] = first + i * n, b[i] = second + (n - 1 - i) * n, c[i] = third + i * pitch;
    rows(n, a, b, c);
}

KERNEL void members(const matrix *a, matrix *b) {
    FOR(i, a->rows) FOR(j, a->columns) // lifted
        b->data[j * b->columns + i] = a->data[i * a->columns + j];
}

KERNEL void bodies(size_t n, body *all) {
    for (size_t i = 0; i < n; i++) // lifted
        FOR(axis, 2) all[i].position[axis] *= all[i].mass;
}

KERNEL real walk(const real *from, const real *end, real *to) {
    real *const start = to;
    while (from != end) *to++ = 2 * *from++; // lifted
    return to - start;
}

KERNEL real swap(int steps, int n, real *now, real *next) {
    FOR(t, steps) { // lifted
        for (int i = 1; i < n - 1; i++) next[i] = now[i - 1] - now[i + 1];
        real *old = now;
        now = next, next = old;
    }
    return now[5];
}

KERNEL void bound_in_memory(int *count, int *out) {
    for (int i = 0; i < *count; i++) out[i] = 3; // lifted
}

KERNEL void sparse(int n, const unsigned char *index, const real *restrict a, real *restrict b) {
    FOR(i, n) b[i] = a[index[i]]; // lifted
}

KERNEL void cube(int n, const real *a, real *b) {
    for (int i = 1; i < n - 1; i++) // lifted
        for (int j = 1; j < n - 1; j++)
            for (int k = 1; k < n - 1; k++) {
                const int here = (i * n + j) * n + k;
                b[here] = a[here - n * n] + a[here + n] - a[here + 1];
            }
}

int is_checking = 1;
KERNEL void complain(const char *what) { w[0]++, w[1] = *what; }

static inline real entry(const matrix *m, size_t i, size_t j) {
    if (is_checking) {
        if (i >= m->rows) do { complain("row"); return 0; } while (0);
        else if (j >= m->columns) { complain("column"); return 1; }
    }
    return m->data[i * m->columns + j];
}

KERNEL void checked(int n, int most, const matrix *a, real *sums) {
    FOR(i, n) FOR(j, n) { // lifted
        assert(i < most && j >= 0);
        sums[i] += entry(a, i, j);
    }
}

KERNEL int refusing(int n, int most, real *a) {
    FOR(i, n) { // lifted
        if (i > most) { complain("too far"); return i; }
        a[i] *= 2;
    }
    FOR(i, n) { // not lifted: it has a check that cannot be made before
        if (a[i] > 7) { complain("too large"); return -i; }
        a[i] += 1;
    }
    return 0;
}

int main(void) {
    RUN(checked(30, 30, &(matrix){30, 41, x}, y)), RUN(checked(31, 99, &(matrix){30, 41, x}, y));
    RUN(checked(42, 99, &(matrix){50, 41, x}, y)), RUN(checked(0, 0, 0, 0));
    SHOW(refusing(500, 499, x)), SHOW(refusing(500, 498, x));
    RUN(flat(67, x, y, z)), RUN(flat(0, 0, 0, 0)), RUN(flat(3, x, y, x + 1));
    RUN(variable(31, 45, (void *)x, (void *)y)), RUN(variable(31, 45, (void *)x, (void *)x));
    RUN(viewed(31, 45, x, y)), RUN(viewed(31, 45, x, x + 1));
    RUN(scratch(20, 33, x));
    RUN(fixed((void *)x));
    RUN(tables(37, x, y, z, 40)), RUN(tables(37, x, y, z, 0)), RUN(tables(3, x, y, x, 3));
    RUN(members(&(matrix){30, 41, x}, &(matrix){41, 30, y}));
    RUN(members(&(matrix){30, 41, x}, &(matrix){41, 7, y}));
    RUN(members(&(matrix){0, 41, 0}, 0));
    RUN(bodies(1001, (body *)x));
    SHOW(walk(x, x + 999, y)), SHOW(walk(x, x + 9, x + 1)), SHOW(walk(x, x, 0));
    SHOW(swap(7, 500, x, y)), SHOW(swap(8, 500, x, y)), SHOW(swap(2, 9, x, x));
    RUN((w[900] = 500, bound_in_memory(w + 900, w))), RUN((w[9] = 500, bound_in_memory(w + 9, w)));
    RUN(sparse(999, u, x, y));
    RUN(cube(21, x, y)), RUN(cube(5, x, x));
}
