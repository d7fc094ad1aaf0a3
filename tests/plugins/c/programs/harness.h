/* Data whose sums are exact in any order, and a checksum to print after each call. */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KERNEL __attribute__((noinline))
#define SIZE 40000

static double x[SIZE], y[SIZE], z[SIZE];
static float f[SIZE];
static int w[SIZE];
static unsigned char u[SIZE];

KERNEL static void reset(void) {
    for (volatile int i = 0; i < SIZE; i++) {
        const unsigned r = (i + 1u) * 2654435761u >> 12;
        x[i] = r % 9 - 4.0, y[i] = r / 9 % 7 - 3.0, z[i] = r / 63 % 5;
        f[i] = r % 17 * 0.25f, w[i] = (int)(r % 201) - 100, u[i] = r >> 3;
    }
}

KERNEL static void report(const char *call, double result) {
    uint64_t hash = 0;
    for (volatile int i = 0; i < SIZE; i++) {
        const double values[] = {x[i] + 0.0, y[i] + 0.0, z[i] + 0.0, f[i] + 0.0, w[i], u[i]};
        for (volatile int k = 0; k < 6; k++) {
            uint64_t bits;
            memcpy(&bits, &values[k], sizeof bits);
            hash = (hash ^ bits ^ hash >> 29) * 1099511628211u;
        }
    }
    printf("%s: %.17g %llx\n", call, result + 0.0, (unsigned long long)hash);
}

#define RUN(call) (reset(), call, report(#call, 0))
#define SHOW(call) (reset(), report(#call, call))
