/* Functions that are loaded whole. */
#include <math.h>

void product(int n, int m, int q, double c[n][m], double a[n][q], double b[q][m]) {
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++) {
            double sum = 0;
            for (int k = 0; k < q; k++) sum += a[i][k] * b[k][j];
            c[i][j] = sum;
        }
}

void transpose(int n, int m, double a[n][m], double b[m][n]) {
    for (int i = 0; i < n; i++)
        for (int j = m - 1; j >= 0; j--) b[j][i] = a[i][j];
}

void axpy(int n, double alpha, const double *x, double *y) {
    const double *end = x + n;
    while (x < end) *y++ += alpha * *x++;
}

void apply(int n, int m, double **a, const double *x, double *y) {
    for (int i = 0; i < n; i++) y[i] = 0;
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++) y[i] += x[j] * a[i][j];
}

void outer(int n, int m, double a[n][m], const double *x, const double *y) {
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++) a[i][j] += x[i] * y[j];
}

void jacobi(int steps, int n, int m, double a[n][m], double b[n][m]) {
    for (int t = 0; t < steps; t++) {
        for (int j = 1; j < m - 1; j++)
            for (int i = 1; i < n - 1; i++)
                b[i][j] = 0.25 * (a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1]);
        for (int i = 1; i <= n - 2; i++)
            for (int j = 1; j <= m - 2; j++) a[i][j] = b[i][j];
    }
}

void flat(int n, int m, int q, double *c, const double *a, const double *b) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++)
            for (int k = 0; k < q; k++) c[i * m + j] += a[i * q + k] * b[k * m + j];
}

struct signal { int length; float *samples; };

double energy(const struct signal *s) {
    double sum = 0;
    for (int i = 0; i < s->length; i++) sum += s->samples[i] * s->samples[i];
    return sqrt(sum);
}

void gather(int n, const int *index, const double *x, double *y) {
    for (int i = 0; i < n; i++) y[i] = x[index[i]];
}

int first_negative(int n, const double *x) {
    int i;
    for (i = 0; i < n; i++)
        if (x[i] < 0) goto found;
found:
    return i;
}
