/* Nests that the scheduler tiles, packs or skews, at sizes that leave partial tiles. */
#include "harness.h"

#define N 131
typedef unsigned table[N][N];

KERNEL void factor(int n, table a) {
    for (int i = 0; i < n; i++) { // lifted
        for (int j = 0; j < i; j++) {
            for (int k = 0; k < j; k++) a[i][j] -= a[i][k] * a[k][j];
            a[i][j] *= a[j][j] | 1;
        }
        for (int j = i; j < n; j++)
            for (int k = 0; k < i; k++) a[i][j] -= a[i][k] * a[k][j];
    }
}

KERNEL void triangle_times(int m, int n, const double *a, double *b) {
    for (int i = 0; i < m; i++) // lifted
        for (int j = 0; j < n; j++)
            for (int k = i + 1; k < m; k++) b[i * n + j] += a[k * m + i] * b[k * n + j];
}

KERNEL void intervals(int n, int *best) {
    for (int i = n - 1; i >= 0; i--) // lifted
        for (int j = i + 1; j < n; j++)
            for (int k = i + 1; k < j; k++) {
                const int split = best[i * n + k] + best[k * n + j];
                if (split > best[i * n + j]) best[i * n + j] = split;
            }
}

KERNEL void paths(int n, int *d) {
    for (int k = 0; k < n; k++) // lifted
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++)
                if (d[i * n + k] / 2 + d[k * n + j] / 2 < d[i * n + j])
                    d[i * n + j] = d[i * n + k] / 2 + d[k * n + j] / 2;
}

KERNEL void relax(int n, double a[n][n]) {
    for (int i = 1; i < n - 1; i++) // lifted
        for (int j = 1; j < n - 1; j++)
            a[i][j] = (a[i][j - 1] + a[i - 1][j + 1] + a[i + 1][j]) / 3;
}

int main(void) {
    RUN(factor(N, (void *)w)), RUN(factor(2, (void *)w)), RUN(factor(1, (void *)w));
    RUN(triangle_times(75, 83, x, y)), RUN(triangle_times(1, 5, 0, 0));
    RUN(intervals(90, w)), RUN(intervals(2, w));
    RUN(paths(45, w));
    RUN(relax(190, (void *)x));
}
