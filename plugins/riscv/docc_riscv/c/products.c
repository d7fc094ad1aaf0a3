/* Matrix products and the tiles of contractions, in RVV for any vector length.
   docc_sdk/cgen/snippets.py describes the format. */

//: axis AXES each_row
/* One index of a sum: its length, and how far each operand moves with it. */
typedef struct { int64_t extent, left, right; } docc_axis;
#define DOCC_AXES 4
/* Six rows of four registers, and four for the right operand, leave four free. */
#define docc_each_row(step) step(0) step(1) step(2) step(3) step(4) step(5)

//: rvv_tile | f
typedef struct {
    /* Where each row of the left operand starts. */
    const $T *const *rows;
    int64_t count;
    /* The last is the fastest. */
    docc_axis axes[DOCC_AXES];
    /* The first column, and the distance to the next. */
    const $T *right;
    int64_t step, columns;
    /* The distances between the result's rows and between its columns. */
    $T *result;
    int64_t pitch, result_step;
    $T scale;
    int accumulates;
} docc_rvv_tile_$t;

//: rvv_put | f
docc_inline void docc_rvv_put_$t(const docc_rvv_tile_$t *tile, $T *to, vfloat${bits}m4_t sum, size_t docc_vl) {
    const ptrdiff_t stride = tile->result_step * (ptrdiff_t)sizeof *to;
    if (tile->scale != 1) sum = __riscv_vfmul(sum, tile->scale, docc_vl);
    if (tile->result_step == 1) {
        if (tile->accumulates) sum = __riscv_vfadd(sum, __riscv_vle${bits}_v_${t}m4(to, docc_vl), docc_vl);
        __riscv_vse$bits(to, sum, docc_vl);
    } else {
        if (tile->accumulates)
            sum = __riscv_vfadd(sum, __riscv_vlse${bits}_v_${t}m4(to, stride, docc_vl), docc_vl);
        __riscv_vsse$bits(to, stride, sum, docc_vl);
    }
}

//: rvv_registers | f
/* The micro-kernel: the whole sum for a few rows and one strip of columns. */
docc_inline void docc_rvv_registers_$t(const int rows, const int is_dense, const docc_rvv_tile_$t *tile,
                                       int64_t first, int64_t column, size_t docc_vl) {
    const docc_axis *const axes = tile->axes, last = axes[3];
    const ptrdiff_t stride = tile->step * (ptrdiff_t)sizeof($T);
#define DOCC_START(r) \
    const $T *const row##r = tile->rows[first + (r < rows ? r : 0)]; \
    vfloat${bits}m4_t sum##r = __riscv_vfmv_v_f_${t}m4(0, docc_vl);
#define DOCC_ADD(r) if (r < rows) sum##r = __riscv_vfmacc(sum##r, row##r[at], factors, docc_vl);
#define DOCC_PUT(r) \
    if (r < rows) \
        docc_rvv_put_$t(tile, tile->result + (first + r) * tile->pitch + column * tile->result_step, sum##r, docc_vl);
    docc_each_row(DOCC_START)
    for (int64_t a = 0; a < axes[0].extent; ++a)
        for (int64_t b = 0; b < axes[1].extent; ++b)
            for (int64_t c = 0; c < axes[2].extent; ++c) {
                int64_t at = a * axes[0].left + b * axes[1].left + c * axes[2].left;
                const $T *right = tile->right + column * tile->step + a * axes[0].right + b * axes[1].right
                    + c * axes[2].right;
                for (int64_t k = 0; k < last.extent; ++k, at += last.left, right += last.right) {
                    const vfloat${bits}m4_t factors = is_dense ? __riscv_vle${bits}_v_${t}m4(right, docc_vl)
                                                          : __riscv_vlse${bits}_v_${t}m4(right, stride, docc_vl);
                    docc_each_row(DOCC_ADD)
                }
            }
    docc_each_row(DOCC_PUT)
#undef DOCC_START
#undef DOCC_ADD
#undef DOCC_PUT
}

//: rvv_strips | f
docc_inline void docc_rvv_strips_$t(const int is_dense, const docc_rvv_tile_$t *tile) {
    size_t docc_vl;
    for (int64_t column = 0; column < tile->columns; column += (int64_t)docc_vl) {
        docc_vl = __riscv_vsetvl_e${bits}m4((size_t)(tile->columns - column));
        int64_t row = 0;
        for (; tile->count - row >= 6; row += 6) docc_rvv_registers_$t(6, is_dense, tile, row, column, docc_vl);
        for (; tile->count - row >= 2; row += 2) docc_rvv_registers_$t(2, is_dense, tile, row, column, docc_vl);
        if (row < tile->count) docc_rvv_registers_$t(1, is_dense, tile, row, column, docc_vl);
    }
}

//: rvv_dense | f
/* For neighbouring columns of the right operand. */
__attribute__((noinline)) static void docc_rvv_dense_$t(const docc_rvv_tile_$t *tile) {
    docc_rvv_strips_$t(1, tile);
}

//: rvv_strided | f
__attribute__((noinline)) static void docc_rvv_strided_$t(const docc_rvv_tile_$t *tile) {
    docc_rvv_strips_$t(0, tile);
}

//: BLOCK_ROWS BLOCK_COLUMNS PANEL_DEPTH PANEL_BYTES
/* A thread takes a block of the result. A panel of the right operand is copied, and then stays in
   the first cache while the block's rows pass. */
enum { DOCC_BLOCK_ROWS = 96, DOCC_BLOCK_COLUMNS = 128, DOCC_PANEL_DEPTH = 128, DOCC_PANEL_BYTES = 128 };

//: rvv_product | f
typedef struct {
    int64_t rows, columns, depth;
    struct { const $T *data; int64_t row, column; } left, right;
    struct { $T *data; int64_t row, column; } result;
    $T scale;
    int accumulates;
} docc_rvv_product_$t;

//: rvv_block | f
static void docc_rvv_block_$t(const docc_rvv_product_$t *p, int64_t top, int64_t start, int64_t k) {
    enum { WIDTH = DOCC_PANEL_BYTES / sizeof($T) };
    $T panel[DOCC_PANEL_DEPTH * WIDTH] __attribute__((aligned(64)));
    const $T *rows[DOCC_BLOCK_ROWS];
    const int64_t count = docc_min_i64(p->rows - top, DOCC_BLOCK_ROWS);
    const int64_t stop = docc_min_i64(p->columns, start + DOCC_BLOCK_COLUMNS);
    const int64_t depth = docc_min_i64(p->depth - k, DOCC_PANEL_DEPTH);
    for (int64_t row = 0; row < count; ++row) rows[row] = p->left.data + (top + row) * p->left.row + k * p->left.column;
    size_t docc_vl;
    for (int64_t column = start; column < stop; column += (int64_t)docc_vl) {
        docc_vl = __riscv_vsetvl_e${bits}m4((size_t)docc_min_i64(stop - column, WIDTH));
        const $T *from = p->right.data + k * p->right.row + column * p->right.column;
        const ptrdiff_t stride = p->right.column * (ptrdiff_t)sizeof($T);
        for (int64_t line = 0; line < depth; ++line, from += p->right.row)
            __riscv_vse$bits(panel + line * WIDTH,
                            p->right.column == 1 ? __riscv_vle${bits}_v_${t}m4(from, docc_vl)
                                                 : __riscv_vlse${bits}_v_${t}m4(from, stride, docc_vl), docc_vl);
        docc_rvv_dense_$t(&(docc_rvv_tile_$t){
            rows, count, {{1, 0, 0}, {1, 0, 0}, {1, 0, 0}, {depth, p->left.column, WIDTH}}, panel, 1,
            (int64_t)docc_vl, p->result.data + top * p->result.row + column * p->result.column, p->result.row,
            p->result.column, depth > 0 ? p->scale : 1, p->accumulates || k});
    }
}

//: rvv_blocks | f
static int docc_rvv_blocks_$t(const void *context, int part, int parts, docc_status *status) {
    const docc_rvv_product_$t *p = context;
    const int64_t across = (p->columns - 1) / DOCC_BLOCK_COLUMNS + 1;
    const int64_t blocks = ((p->rows - 1) / DOCC_BLOCK_ROWS + 1) * across;
    const int64_t work = docc_min_i64(p->rows, DOCC_BLOCK_ROWS) * docc_min_i64(p->columns, DOCC_BLOCK_COLUMNS)
        * docc_min_i64(p->depth, DOCC_PANEL_DEPTH);
    for (int64_t block = docc_cut(0, blocks, part, parts); block < docc_cut(0, blocks, part + 1, parts); ++block)
        for (int64_t k = 0; !k || k < p->depth; k += DOCC_PANEL_DEPTH) {
            docc_rvv_block_$t(p, block / across * DOCC_BLOCK_ROWS, block % across * DOCC_BLOCK_COLUMNS, k);
            if (docc_spend(&status->fuel, work, status)) return DOCC_INTERRUPTED;
        }
    return DOCC_OK;
}

//: rvv_matmul | f
static int docc_rvv_matmul_$t(docc_status *status, const docc_rvv_product_$t *p) {
    if (p->rows <= 0 || p->columns <= 0 || (p->depth <= 0 && p->accumulates)) return DOCC_OK;
    const int64_t blocks = ((p->rows - 1) / DOCC_BLOCK_ROWS + 1) * ((p->columns - 1) / DOCC_BLOCK_COLUMNS + 1);
    const int threads = blocks > 1 ? docc_threads(status, (double)p->rows * p->columns * p->depth) : 1;
    if (threads < 2) return docc_rvv_blocks_$t(p, 0, 1, status);
    return docc_fork(status, docc_rvv_blocks_$t, p, (int)docc_min_i64(blocks, 4 * threads), threads);
}
