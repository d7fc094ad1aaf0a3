/* What a kernel reads or assumes on entry, where the loop as written would not. */
#include <limits.h>

#include "harness.h"

struct level { int size; };

KERNEL void replaced(int *current, const struct level *levels) {
    for (int round = 0; round < 3; round++) {
        *current = round;
        for (int i = 0; i < levels[*current].size; i++) y[i] += 1; // lifted
    }
}

KERNEL void through_alias(int *written, const int *current, const struct level *levels) {
    for (int round = 0; round < 3; round++) {
        *written = 1;
        for (int i = 0; i < levels[*current].size; i++) y[i] += 1;
    }
}

KERNEL void untested(const int *bound) {
    int i = 0;
    do {
        y[i] = 5;
        if (z[i] >= 0) break;
    } while (++i < *bound);
}

KERNEL void far_bounds(const long *low, const long *high) {
    for (int row = 0; row < 4; row++) // lifted
        for (long i = low[row]; i < high[row]; i++) y[i] += x[i];
    for (int row = 0; row < 4; row++)
        for (long i = high[row]; i > low[row]; i -= 2) z[i] += 1;
}

KERNEL void other_rows(int n, double a[][n]) {
    for (int i = 0; i < 50; i++)
        for (int j = 0; j < 8; j++) ((double (*)[8])a)[i][j] += i;
}

KERNEL void variable_rows(int n, double a[][8]) {
    for (int i = 0; i < 50; i++)
        for (int j = 0; j < n; j++) ((double (*)[n])a)[i][j] += i;
}

KERNEL void two_views(void *a) {
    for (int i = 0; i < 50; i++) ((double (*)[2][3])a)[i][1][2] += ((double (*)[3][2])a)[i][1][1];
}

KERNEL void signs(int n) {
    for (int i = 0; i < n; i++) { // lifted
        const double zeros[2] = {-0.0, -0.0};
        y[i] = 1 / zeros[i % 2], z[i] = 1 / pow(x[i] < 0 ? -INFINITY : -0.0, 0.5);
    }
}

KERNEL void table(int n) {
    for (int i = 0; i < n; i++) { // lifted
        static const double taps[] = {1, -2, 4};
        y[i] = taps[i % 3] * x[i];
    }
}

int main(void) {
    const struct level levels[] = {{100}, {999}, {30}};
    const long low[] = {0, LONG_MAX, 7, 5}, high[] = {999, LONG_MIN, LONG_MIN, 500};
    RUN((w[0] = INT_MAX, replaced(w, levels)));
    RUN((w[0] = INT_MAX, through_alias(w, w, levels)));
    RUN(untested(NULL)), RUN(far_bounds(low, high));
    RUN(other_rows(8, (void *)x)), RUN(other_rows(11, (void *)x));
    RUN(variable_rows(11, (void *)x)), RUN(two_views(x));
    RUN(signs(999)), RUN(table(999));
}
