/* C: heat spreads through a plate. Nothing in this file is special to docc.

       docc-cc -O2 -march=native -fdocc-report heat.c -o heat -lm && ./heat */

#include <math.h>
#include <stdio.h>

enum { N = 400, STEPS = 200 };

static double plate[N][N], next[N][N];

static void diffuse(int n, int steps, double u[n][n], double v[n][n]) {
    for (int t = 0; t < steps; t++) {
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++)
                v[i][j] = 0.25 * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]);
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++)
                u[i][j] = v[i][j];
    }
}

int main(void) {
    /* Each step multiplies this wave by the same factor, so the exact answer is known. */
    const double angle = 5 * acos(-1) / (N - 1), decay = pow(cos(angle), STEPS);
    double wave[N], error = 0;
    for (int i = 0; i < N; i++) wave[i] = sin(angle * i);
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            plate[i][j] = wave[i] * wave[j];

    diffuse(N, STEPS, plate, next);

    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            error += fabs(plate[i][j] - decay * wave[i] * wave[j]) / (N * N);
    printf("The plate differs from the exact answer by %.0e on average\n", error);
    return !(error < 1e-12);
}
