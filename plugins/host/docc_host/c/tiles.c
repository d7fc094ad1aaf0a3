/* Tiles of matrix products and convolutions: some rows by one panel of columns.
   docc_sdk/cgen/snippets.py describes the format. tiles.py defines docc_vector_T and the zips
   for the machine, and a function for each width of panel, which calls docc_tile_T. */

//: level LEVELS BLOCK_DEPTH TILE_ROWS unrolled
/* One index of the sum: its length, and how far each operand moves with it. */
typedef struct { int64_t extent, left, right; } docc_level;
#define DOCC_LEVELS 4
/* The panel is taken in blocks that stay in the first cache while all rows pass. This is the
   most places of a block; with over two vectors in each, it has half as many. */
#define DOCC_BLOCK_DEPTH 288
#define DOCC_TILE_ROWS 6
#define docc_unrolled _Pragma("GCC unroll 16")

//: shuffle
#if defined __clang__ || __GNUC__ >= 12
#define docc_shuffle(a, b, type, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define docc_shuffle(a, b, type, ...) \
    __builtin_shuffle(a, b, (type __attribute__((vector_size(sizeof(a))))){__VA_ARGS__})
#endif

//: walk
/* The offsets of both operands at the next `count` places of the sum. The last level is fastest. */
static void docc_walk(const docc_level *levels, int64_t *at, int count, int64_t *left, int64_t *right) {
    const docc_level last = levels[DOCC_LEVELS - 1];
    while (count) {
        int64_t a = 0, b = 0, run = last.extent - at[DOCC_LEVELS - 1];
        for (int level = 0; level < DOCC_LEVELS; ++level) {
            a += at[level] * levels[level].left;
            b += at[level] * levels[level].right;
        }
        if (run > count) run = count;
        for (int64_t k = 0; k < run; ++k, a += last.left, b += last.right) {
            *left++ = a;
            *right++ = b;
        }
        count -= (int)run;
        at[DOCC_LEVELS - 1] += run;
        for (int level = DOCC_LEVELS - 1; level && at[level] == levels[level].extent; --level) {
            at[level] = 0;
            ++at[level - 1];
        }
    }
}

//: product | f
typedef struct {
    /* Where each row starts. There is room for 8 more entries. */
    const $T **rows;
    int64_t count;
    docc_level levels[DOCC_LEVELS];
    /* The first column, the distance to the next, and how many of the panel's columns exist. */
    const $T *right;
    int64_t step, width;
    /* Whether `right` is a whole panel already, with one row for each place of the sum. */
    int is_packed;
    /* If so many taps are the fastest levels, a block is summed tap by tap. */
    int taps;
    /* It has whole rows of the panel's width, `pitch` apart. */
    $T *result;
    int64_t pitch;
    int accumulates;
} docc_product_$t;

//: registers | f
/* Sum one block for a few rows, in registers. Meanwhile fetch a share of the memory from `ahead`
   on, and the next rows if the panel is wide: a narrow one has too little work to hide that. */
static inline __attribute__((always_inline)) void docc_registers_$t(
    const int rows, const int vectors, const $T *const *from, const int64_t *offsets, int depth,
    const docc_vector_$t *block, $T *result, int64_t pitch, int accumulates, const char *ahead,
    int64_t pace) {
    docc_vector_$t sums[DOCC_TILE_ROWS][4];
    const $T *row[DOCC_TILE_ROWS];
    docc_unrolled for (int r = 0; r < rows; ++r) {
        row[r] = from[r];
        docc_unrolled for (int v = 0; v < vectors; ++v) sums[r][v] = (docc_vector_$t){0};
    }
    const int64_t *const end = offsets + depth;
    _Pragma("GCC unroll 1") do {
        const int64_t at = *offsets;
        __builtin_prefetch(ahead, 0, 2);
        ahead += pace;
        if (vectors > 2)
            __builtin_prefetch(*(const $T *const *)((const char *)(from + rows) + ((uintptr_t)offsets & 56)) + at, 0, 2);
        docc_unrolled for (int r = 0; r < rows; ++r)
            docc_unrolled for (int v = 0; v < vectors; ++v) sums[r][v] += row[r][at] * block[v];
        block += vectors;
    } while (++offsets != end);
    docc_unrolled for (int r = 0; r < rows; ++r) {
        docc_vector_$t *to = (docc_vector_$t *)(result + r * pitch);
        docc_unrolled for (int v = 0; v < vectors; ++v) to[v] = accumulates ? to[v] + sums[r][v] : sums[r][v];
    }
}

//: transpose | f
/* Turn a square of neighbouring elements in distant columns into rows of a block. */
static inline __attribute__((always_inline)) void docc_transpose_$t(
    $T *block, int64_t pitch, const int *places, const $T *from, int64_t step) {
    enum { LANES = sizeof(docc_vector_$t) / sizeof($T) };
    docc_vector_$t now[LANES], next[LANES];
    docc_unrolled for (int i = 0; i < LANES; ++i) now[i] = *(const docc_vector_$t *)(from + i * step);
    docc_unrolled for (int round = 1; round < LANES; round *= 2) {
        docc_unrolled for (int i = 0; i < LANES / 2; ++i) {
            next[2 * i] = docc_zip_low_$t(now[i], now[i + LANES / 2]);
            next[2 * i + 1] = docc_zip_high_$t(now[i], now[i + LANES / 2]);
        }
        docc_unrolled for (int i = 0; i < LANES; ++i) now[i] = next[i];
    }
    docc_unrolled for (int i = 0; i < LANES; ++i) *(docc_vector_$t *)(block + places[i] * pitch) = now[i];
}

//: pack | f
/* Copy the elements at some offsets from each column into these rows of a block. */
__attribute__((noinline)) static void docc_pack_$t(
    $T *restrict block, int64_t pitch, const int *places, const docc_product_$t *product,
    const int64_t *offsets, int depth, int is_run) {
    enum { LANES = sizeof(docc_vector_$t) / sizeof($T) };
    const int64_t step = product->step, width = product->width;
    const int64_t whole = step == 1 || (is_run && depth >= LANES) ? width - width % LANES : 0;
    if (step == 1) {
        for (int k = 0; k < depth; ++k)
            _Pragma("GCC unroll 1") for (int64_t j = 0; j < whole; j += LANES)
                *(docc_vector_$t *)(block + places[k] * pitch + j) =
                    *(const docc_vector_$t *)(product->right + offsets[k] + j);
    } else {
        for (int64_t j = 0; j < whole; j += LANES)
            for (int k = 0; k < depth; k += LANES) {
                const int first = k + LANES > depth ? depth - LANES : k;
                const $T *from = product->right + j * step + offsets[first];
                docc_transpose_$t(block + j, pitch, places + first, from, step);
            }
    }
    for (int64_t j = whole; j < pitch; j += LANES)
        for (int k = 0; k < depth; ++k) *(docc_vector_$t *)(block + k * pitch + j) = (docc_vector_$t){0};
    for (int64_t j = whole; j < width; ++j)
        for (int k = 0; k < depth; ++k) block[places[k] * pitch + j] = product->right[j * step + offsets[k]];
}

//: tile | f
static inline __attribute__((always_inline)) void docc_tile_$t(const int vectors, const docc_product_$t *product) {
    enum { LANES = sizeof(docc_vector_$t) / sizeof($T) };
    const int64_t width = vectors * LANES, count = product->count, pitch = product->pitch;
    const int64_t groups = (count + DOCC_TILE_ROWS - 1) / DOCC_TILE_ROWS;
    $T buffer[DOCC_BLOCK_DEPTH * 2 * LANES] __attribute__((aligned(64)));
    int64_t left[DOCC_BLOCK_DEPTH], right[DOCC_BLOCK_DEPTH], sorted[DOCC_BLOCK_DEPTH];
    int64_t at[DOCC_LEVELS] = {0}, total = 1;
    int places[DOCC_BLOCK_DEPTH], is_run = 1, accumulates = product->accumulates;
    for (int level = DOCC_LEVELS; level--; total *= product->levels[level].extent)
        is_run &= product->levels[level].extent == 1 || product->levels[level].right == total;
    if (count <= 0) return;
    for (int spare = 0; spare < 8; ++spare) product->rows[count + spare] = product->rows[0];
    if (total <= 0) {
        for (int64_t r = 0; r < count && !accumulates; ++r)
            __builtin_memset(product->result + r * pitch, 0, width * sizeof($T));
        return;
    }
    const int taps = product->taps, room = vectors > 2 ? DOCC_BLOCK_DEPTH / 2 : DOCC_BLOCK_DEPTH;
    /* A long sum is cut at a power of two, which divides most lengths. */
    const int most = taps > 1 ? room / taps * taps : total <= room ? room : vectors > 2 ? 128 : 256;
    int depth = total < most ? (int)total : most;
    docc_walk(product->levels, at, depth, left, right);
    for (int64_t done = 0; depth; accumulates = 1) {
        const $T *block = product->is_packed ? product->right + done * width : buffer;
        for (int tap = 0, place = 0; tap < taps; ++tap)
            for (int k = tap; k < depth; k += taps, ++place) sorted[places[k] = place] = left[k];
        if (!product->is_packed) docc_pack_$t(buffer, width, places, product, right, depth, is_run);
        done += depth;
        const int next = total - done < most ? (int)(total - done) : most;
        docc_walk(product->levels, at, next, left, right);
        /* What is needed next comes from memory while this block is summed: the next block of a
           packed panel, a like share of the next panel's columns, or the next rows. */
        const int64_t row_bytes = width * sizeof($T), lines = (row_bytes + 63) / 64;
        const int is_by_rows = !product->is_packed && product->step == 1;
        const $T *coming = product->is_packed ? block + depth * width
            : is_by_rows ? product->right + (next ? right[0] : width)
            : product->right + width * product->step + (done - depth) * width;
        for (int64_t group = 0; group < groups; ++group) {
            const int64_t first = group * DOCC_TILE_ROWS;
            int64_t pace = lines > groups ? 64 : (row_bytes + groups - 1) / groups;
            const char *ahead = (const char *)coming + group * pace * depth;
            if (is_by_rows) {
                const int64_t line = group * lines / groups;
                const int is_due = !group || line != (group - 1) * lines / groups;
                ahead = (const char *)coming + 64 * line;
                pace = is_due * product->levels[DOCC_LEVELS - 1].right * (int64_t)sizeof($T);
            }
#define DOCC_ROWS(number) \
    docc_registers_$t(number, vectors, product->rows + first, sorted, depth, (const docc_vector_$t *)block, \
                      product->result + first * pitch, pitch, accumulates, ahead, pace)
            switch (count - first) {
                case 1: DOCC_ROWS(1); break;
                case 2: DOCC_ROWS(2); break;
                case 3: DOCC_ROWS(3); break;
                case 4: DOCC_ROWS(4); break;
                case 5: DOCC_ROWS(5); break;
                default: DOCC_ROWS(DOCC_TILE_ROWS);
            }
#undef DOCC_ROWS
        }
        depth = next;
    }
}
