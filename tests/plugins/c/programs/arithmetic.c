/* C's own rules for numbers, loops and small functions. */
#include "harness.h"

static inline double square(double value) { return value * value; }

static int clamp(int value, int low, int high) {
    if (value < low) return low;
    return value > high ? high : value;
}

KERNEL void division(int n, int by) {
    for (int i = -n; i < n; i++) w[i + n] = w[i + n] / by + i % by * 1000 + i / 4; // lifted
}

KERNEL unsigned wrapping(unsigned n) {
    unsigned sum = -5;
    for (unsigned i = 0; i < n; i++) sum += (i - 7) * 2654435761u / 3; // lifted
    return sum;
}

KERNEL void promotions(int n) {
    for (int i = 0; i < n; i++) { // lifted
        w[i] = (u[i] - 200) / 3 + (w[i] < 5u) + (signed char)u[i] + (~u[i] >> 2);
        u[i] += u[i] * 3 > 300;
    }
}

KERNEL void precisions(int n) {
    for (int i = 0; i < n; i++) x[i] = f[i] / 3, y[i] = f[i] / 3.0, f[i] *= 0.1; // lifted
}

KERNEL void mathematics(int n) {
    for (int i = 0; i < n; i++) // lifted
        x[i] = fmax(sqrt(square(x[i]) + 1), fabs(y[i])) + floor(y[i] / 2) + sqrtf(f[i]);
}

KERNEL void blur(int n) {
    for (int i = 0; i < n; i++) y[i] = x[clamp(i - 2, 0, n - 1)] + x[clamp(i + 2, 0, n - 1)]; // lifted
}

KERNEL int downward(int n) {
    int i;
    for (i = n - 1; i >= 0; i -= 3) y[i] = x[i] > 0 ? x[i] : -i; // lifted
    return i;
}

KERNEL double countdown(size_t n) {
    while (n--) y[n] += x[n]; // lifted
    return n;
}

KERNEL int narrow(unsigned char from, unsigned char to) {
    unsigned char i;
    for (i = from; i != to; i++) w[i] += i; // lifted
    return i;
}

KERNEL int afterwards(int n, int m) {
    int i = -1, j = -2;
    for (i = 0; i < n; i++) // lifted
        for (j = i; j < m; j++) x[i * 100 + j] = i;
    return 1000 * i + j;
}

KERNEL double largest(int n) {
    double best = -INFINITY;
    for (int i = 0; i < n; i++) // lifted
        if (x[i] * y[i] > best) best = x[i] * y[i];
    return best;
}

KERNEL void histogram(int n) {
    for (int i = 0; i < n; i++) w[u[i]]++; // lifted
}

KERNEL void jumps(int n) {
    for (int i = 0; i < n; i++) { // not lifted: it has a goto
        if (x[i] > 3) goto done;
        y[i] = 1;
    }
done:;
}

KERNEL void device(int n, volatile double *port) {
    for (int i = 0; i < n; i++) port[i] = x[i]; // not lifted: .*volatile
}

KERNEL void calls(int n) {
    for (int i = 0; i < n; i++) { // not lifted: it calls `putchar`
        putchar('.');
        for (int j = 0; j < 100; j++) y[j] += x[i]; // lifted
    }
}

KERNEL void own_threads(int n) {
#pragma omp parallel for
    for (int i = 0; i < n; i++) y[i] = x[i]; // not lifted: .*omp parallel
}

int main(void) {
    RUN(division(500, 7)), RUN(division(500, -3)), RUN(division(0, 0));
    SHOW(wrapping(5000));
    RUN(promotions(999)), RUN(precisions(999)), RUN(mathematics(999));
    RUN(blur(999)), RUN(blur(1));
    SHOW(downward(1000)), SHOW(downward(-7));
    SHOW(countdown(999)), SHOW(countdown(0));
    SHOW(narrow(3, 200)), SHOW(narrow(200, 3));
    SHOW(afterwards(50, 70)), SHOW(afterwards(70, 50)), SHOW(afterwards(0, 5));
    SHOW(largest(999)), SHOW((x[0] = x[500] = NAN, largest(999))), SHOW(largest(0));
    RUN(histogram(SIZE));
    RUN(jumps(999)), RUN(device(999, y)), RUN(calls(3)), RUN(own_threads(999));
}
