/* Loops in odd places and over odd types. Lifted or not, they must build and stay right. */
#include <complex.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "harness.h"

enum colour { RED, GREEN, BLUE };
struct bits { unsigned low : 3; int high : 5; };
union both { float real; unsigned whole; };
struct __attribute__((packed)) tight { char tag; double value; };
struct open { int count; double items[]; };
static _Thread_local double own[300];
static double total;
static int limit;

KERNEL double old_style(n, a, scale) short n; double *a; float scale; {
    register int i;
    register double sum = 0;
    for (i = 0; i < n; i++) sum += a[i] * scale; // lifted
    return sum + i;
}

KERNEL void dangling(int n, int which) {
    if (which) for (int i = 0; i < n; i++) if (x[i] > 0) y[i] = 1; else y[i] = 2; // lifted
    else do z[--n] = 3; while (n > 0); // lifted
}

KERNEL void cases(int n, int which) {
    int i = 0;
    switch (which) {
    case 0: for (; i < n; i++) y[i] += 1; // lifted
    default: for (i /= 2; i < n; i++) z[i] += i; // lifted
    }
    switch (n % 2) {
    case 0: do { x[--n] = 1;
    case 1: x[--n] = 2; } while (n > 0);
    }
}

KERNEL int reentered(int n) {
    int i = 5, rounds = 0;
again:
    for (; i < n; i++) y[i] += rounds; // lifted
    if (rounds++ < 2) { i -= 100; goto again; }
    return i;
}

KERNEL double types(int n) {
    enum colour last = RED;
    bool any = false;
    long double wide = 0;
    double complex turn = 1;
    _Atomic int count = 0;
    __int128 huge = 1;
    for (int i = 0; i < n; i++) last = u[i] % 3, any += w[i] > 99; // lifted
    for (int i = 0; i < n; i++) wide += x[i] / 3;
    for (int i = 0; i < n; i++) turn = turn * I + x[i];
    for (int i = 0; i < n; i++) count += u[i];
    for (int i = 0; i < 70; i++) huge *= 3;
    for (int i = 0; i < n; i++) ((struct bits *)w)[i].high += ((struct bits *)w)[i].low;
    for (int i = 0; i < n; i++) ((union both *)f)[i].whole ^= 1u << 31;
    for (int i = 0; i < n; i++) ((struct tight *)u)[i].value = x[i];
    for (int i = 0; i < 300; i++) own[i] = x[i] + 1; // lifted
    return last + any + wide + creal(turn) + count + (double)(huge >> 100) + own[7];
}

KERNEL void flexible(struct open *list) {
    for (int i = 0; i < list->count; i++) list->items[i] *= 2; // lifted
}

KERNEL double expression(int n) {
    return 1 + ({ double sum = 0; for (int i = 0; i < n; i++) sum += x[i]; sum; });
}

KERNEL void globals(double *a, int *b) {
    for (int i = 0; i < limit; i++) total += a[i], b[i] = 7; // lifted
}

KERNEL int names(int docc_words, int restrict_, double *int64) {
    int size_t_ = 0, docc_state = 3, NULL_ = 1, $dollar = 2, größe = 4;
    for (int docc_lane = 0; docc_lane < docc_words; docc_lane++)
        int64[docc_lane] += restrict_ + docc_state + NULL_ + $dollar + größe, size_t_++;
    return size_t_;
}

KERNEL void shadows(int n) {
    for (int i = 0; i < n; i++) { // lifted
        const int n = i % 5;
        for (int i = 0; i < n; i++) z[i] += n;
        y[i] = n;
    }
}

KERNEL int empty(int n) {
    int i, j = 0;
    for (i = 0; i < n; i++);
    for (;;) if (x[j++] > 3) break;
    while (w[i++] < 90) {}
    return i * 1000 + j;
}

KERNEL int jumping(int n) {
    static jmp_buf place;
    if (setjmp(place)) return 1;
    for (int i = 0; i < n; i++) y[i] = i; // lifted
    longjmp(place, 1);
}

KERNEL void conversions(int n) {
    for (int i = 0; i < n; i++) { // lifted
        w[i] = (int)(x[i] * -1.7) + (short)(w[i] * 1000) + (unsigned)(z[i] * 1e9) % 7 + !f[i];
        y[i] = (uint64_t)w[i] + (float)(i * 100003u) + (u[i] << 23 >> 20) + (w[i] >> 1);
    }
}

KERNEL double unordered(int n) {
    double low = x[0], high = x[0], kept = -0.0;
    for (int i = 1; i < n; i++) { // lifted
        low = low < x[i] ? low : x[i];
        high = x[i] > high ? x[i] : high;
        kept = fmin(kept, x[i]);
        w[i] = !(x[i] < y[i]) + 2 * (x[i] != x[i]) + 4 * (isnan(x[i]) != 0);
    }
    return low * 100 + high * 10 + kept;
}

KERNEL void rounding(int n) {
    for (int i = 0; i < n; i++) { // lifted
        const double half = x[i] / 2;
        y[i] = round(half) + 10 * rint(half) + 100 * fmod(x[i], 3) + 1000 * trunc(half);
        z[i] = copysign(pow(half, 2), y[i]) + abs(w[i]) + lround(half);
    }
}

struct triple { int first, tag, last; };

KERNEL int meeting(long n, struct triple *e) {
    int sum = 1;
    for (long i = 0; i < n; i++) { // lifted
        e[i] = e[i + 1];
        sum += e[n - 1 - i].last > 1 ? i * -3 : e[i].tag + e[n - 1 - i].tag;
    }
    return sum;
}

int main(void) {
    for (volatile int n = 1; n < 20; n++) SHOW(meeting(n, (struct triple *)w));
    SHOW(old_style(999, x, 0.5));
    RUN(dangling(999, 1)), RUN(dangling(999, 0)), RUN(dangling(1, 0));
    RUN(cases(999, 0)), RUN(cases(998, 1));
    SHOW(reentered(999)), SHOW(types(999));
    RUN((*(int *)x = 999, flexible((struct open *)x)));
    SHOW(expression(999));
    SHOW((limit = 999, globals(x, w), total)), SHOW((limit = 1, globals(&total, w), total));
    SHOW(names(999, 5, x)), RUN(shadows(999)), SHOW(empty(999)), SHOW(jumping(999));
    RUN(conversions(999)), RUN(rounding(999));
    SHOW(unordered(999)), SHOW((x[997] = NAN, unordered(999)));
}
