/* What the entry points of kernels need. docc_sdk/cgen/snippets.py describes the format. */

//: word
/* A value on its way between a nest's place and its kernel. */
typedef union { long i; double d; const volatile void *p; } docc_word;

//: give_up
extern long docc_write(int, const void *, size_t) __asm__("write");

/* A kernel may have written some of its results by then, so the original loops cannot take over. */
__attribute__((cold, noreturn)) static void docc_give_up(void) {
    static const char message[] = "docc: no memory is left for the temporary arrays of a loop nest\n";
    docc_write(2, message, sizeof message - 1);
    __builtin_abort();
}

//: area are_apart
/* The bytes from `low` up to `high` after each of `rows` addresses, which lie `pitch` bytes apart. */
typedef struct {
    const char *addresses;
    __int128 rows, pitch, low, high;
    int is_written;
} docc_area;

typedef struct { int64_t low, high, is_written; } docc_range;

extern void docc_sort(void *, size_t, size_t, int (*)(const void *, const void *)) __asm__("qsort");

static int docc_by_start(const void *first, const void *second) {
    const int64_t a = ((const docc_range *)first)->low, b = ((const docc_range *)second)->low;
    return (a > b) - (a < b);
}

/* Whether no written row meets another row. False also if there are over `most` rows. */
docc_plain static int docc_are_apart(const docc_area *areas, int count, double most) {
    const __int128 far = (__int128)1 << 56;
    __int128 rows = 0;
    size_t size = 0;
    for (const docc_area *area = areas; area < areas + count; ++area) {
        if (area->rows < 0 || area->low < -far || area->high > far) return 0;
        rows += area->rows;
    }
    docc_range *ranges = rows < far && rows <= most ? __builtin_malloc((size_t)rows * sizeof *ranges) : 0;
    if (!ranges) return 0;
    int is_sorted = 1, is_apart = 1;
    for (const docc_area *area = areas; area < areas + count; ++area)
        for (int64_t row = 0; row < area->rows && area->low < area->high; ++row, ++size) {
            const int64_t start = *(const int64_t *)(area->addresses + row * (int64_t)area->pitch);
            ranges[size] = (docc_range){start + area->low, start + area->high, area->is_written};
            is_sorted &= !size || ranges[size - 1].low <= ranges[size].low;
        }
    if (!is_sorted) docc_sort(ranges, size, sizeof *ranges, docc_by_start);
    int64_t ends[2] = {INT64_MIN, INT64_MIN}; /* Of those that are only read, and of the written. */
    for (const docc_range *range = ranges; range < ranges + size; ++range) {
        is_apart &= range->low >= ends[1] && !(range->is_written && range->low < ends[0]);
        if (range->high > ends[range->is_written]) ends[range->is_written] = range->high;
    }
    __builtin_free(ranges);
    return is_apart;
}
