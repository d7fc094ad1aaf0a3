/* What kernels need at run time. snippets.py describes the format. */

//: BUFFER_FIELDS
/* What a target adds to the header of a buffer. It starts as zeros. */
#define DOCC_BUFFER_FIELDS

//: discard
#define docc_discard __builtin_free

//: buffer ARGUMENT IS_BUFFER UNBOUND SPARES
/* A block from malloc that starts with this header. Its data is aligned to 64 bytes. */
typedef struct docc_buffer {
    int64_t references, capacity;
    char *data;
    DOCC_BUFFER_FIELDS
} docc_buffer;

/* In the place of a buffer, an odd number stands for the memory of an argument. */
#define DOCC_ARGUMENT(index) ((docc_buffer *)(uintptr_t)(2 * (index) + 1))
#define DOCC_IS_BUFFER(owner) ((owner) && !((uintptr_t)(owner) & 1))
/* Where a handle points before it is bound: not null, so that offsets from it are defined. */
#define DOCC_UNBOUND ((void *)(uintptr_t)4096)
/* A thread keeps a few buffers that nothing refers to, for later allocations. */
#define DOCC_SPARES 4

//: plain
/* For code that runs seldom: optimizing it would only slow down the build. */
#ifdef __clang__
#define docc_plain __attribute__((noinline, minsize))
#else
#define docc_plain __attribute__((noinline, optimize("O1", "expensive-optimizations")))
#endif

//: once
/* For a few steps that run once a call. */
#ifdef __clang__
#define docc_once __attribute__((noinline, optnone))
#else
#define docc_once __attribute__((noinline, optimize("O0")))
#endif

//: long
/* For thousands of lines with no inner loop: gcc's time at -O3 grows with their square. */
#ifdef __clang__
#define docc_long __attribute__((noinline))
#else
#define docc_long __attribute__((noinline, optimize("O1")))
#endif

//: release
docc_plain static void docc_release(docc_status *status, docc_buffer **slot) {
    docc_buffer *buffer = *slot;
    *slot = 0;
    if (!DOCC_IS_BUFFER(buffer) || --buffer->references) return;
    for (int spare = 0; spare < DOCC_SPARES && buffer; ++spare) {
        docc_buffer *older = status->spares[spare];
        status->spares[spare] = buffer;
        buffer = older;
    }
    docc_discard(buffer);
}

//: release_all
docc_plain static void docc_release_all(docc_status *status, docc_buffer **slots, int count) {
    for (int slot = 0; slot < count; ++slot)
        if (slots[slot]) docc_release(status, slots + slot);
}

//: drop_spares
docc_once static void docc_drop_spares(docc_status *status) {
    for (int spare = 0; spare < DOCC_SPARES; ++spare) {
        docc_buffer *buffer = status->spares[spare];
        status->spares[spare] = 0;
        docc_discard(buffer);
    }
}

//: hold
static inline void docc_hold(docc_status *status, docc_buffer **slot, docc_buffer *owner) {
    if (DOCC_IS_BUFFER(owner)) ++owner->references;
    if (*slot) docc_release(status, slot);
    *slot = owner;
}

//: obtain
extern int docc_madvise(void *, size_t, int) __asm__("madvise");

/* Like malloc or calloc. A large block gets huge pages, which take far fewer faults to fill. */
docc_plain static void *docc_obtain(size_t bytes, int is_cleared) {
    /* Until a large block has been freed, glibc gives back all but 128 kB of its spare memory, and
       each call would fault its buffers in again. That can take far longer than a small kernel. */
    static int is_primed;
    if (!__atomic_load_n(&is_primed, __ATOMIC_RELAXED)) {
        __atomic_store_n(&is_primed, 1, __ATOMIC_RELAXED);
        void *volatile large = __builtin_malloc(4 << 20);
        __builtin_free(large);
    }
    char *block = (char *)(is_cleared ? __builtin_calloc(bytes, 1) : __builtin_malloc(bytes));
    const size_t gap = -(uintptr_t)block & 4095;
    if (block && bytes >= 4 << 20) docc_madvise(block + gap, bytes - gap, 14 /* MADV_HUGEPAGE */);
    return block;
}

//: new_buffer
docc_plain static docc_buffer *docc_new_buffer(int64_t bytes, int is_cleared) {
    docc_buffer *buffer = (docc_buffer *)docc_obtain(sizeof *buffer + 63 + (size_t)bytes, is_cleared);
    if (buffer) *buffer = (docc_buffer){1, bytes, (char *)(buffer + 1) + (-(uintptr_t)(buffer + 1) & 63)};
    return buffer;
}

//: replace
/* Give a slot another buffer. Outside loops, spares that do not fit are freed first. */
docc_plain static void *docc_replace(docc_status *status, docc_buffer **slot, int64_t bytes,
                                     int in_loop) {
    docc_buffer *buffer = *slot;
    if (buffer && !--buffer->references) {
        /* An array that grows is likely to grow again. */
        if (bytes < 1 << 24) bytes += bytes / 2;
        docc_discard(buffer);
    }
    *slot = buffer = 0;
    /* The smallest spare that fits. A loop keeps the others, so there a looser fit saves memory. */
    docc_buffer **best = 0;
    int64_t most = (bytes + 512) * (in_loop ? 8 : 2);
    for (int spare = 0; spare < DOCC_SPARES; ++spare) {
        const docc_buffer *found = status->spares[spare];
        if (found && found->capacity >= bytes && found->capacity < most) {
            best = status->spares + spare;
            most = found->capacity;
        }
    }
    if (best) {
        buffer = *best;
        *best = 0;
    } else {
        if (!in_loop) docc_drop_spares(status);
        if (!(buffer = docc_new_buffer(bytes, 0))) return 0;
    }
    buffer->references = 1;
    *slot = buffer;
    return buffer->data;
}

//: allocate
static inline void *docc_allocate(docc_status *status, docc_buffer **slot, __int128 bytes, int in_loop) {
    const docc_buffer *buffer = *slot;
    if (bytes > (int64_t)1 << 56) return 0;
    if (in_loop && buffer && buffer->references == 1 && buffer->capacity >= bytes) return buffer->data;
    return docc_replace(status, slot, bytes < 0 ? 0 : (int64_t)bytes, in_loop);
}

//: allocate_zeros CLEARED_BYTES
/* From this size on, glibc takes new pages from the system, so calloc has nothing to clear. */
#ifndef DOCC_CLEARED_BYTES
#define DOCC_CLEARED_BYTES (32 << 20)
#endif

/* For an empty slot. The caller clears a buffer of less than DOCC_CLEARED_BYTES itself. */
docc_plain static void *docc_allocate_zeros(docc_status *status, docc_buffer **slot, __int128 bytes) {
    if (bytes < DOCC_CLEARED_BYTES || bytes > (int64_t)1 << 56) return docc_allocate(status, slot, bytes, 0);
    docc_drop_spares(status);
    *slot = docc_new_buffer((int64_t)bytes, 1);
    return *slot ? (*slot)->data : 0;
}

//: share
docc_once static docc_memory docc_share(docc_buffer *owner) {
    if (!DOCC_IS_BUFFER(owner)) return (docc_memory){0, 0, owner ? (int64_t)((uintptr_t)owner / 2) : -1};
    ++owner->references;
    return (docc_memory){owner, owner->data - (char *)owner + owner->capacity, -1};
}

//: unshare
docc_once static void docc_unshare(docc_memory *memory) {
    docc_buffer *buffer = (docc_buffer *)memory->block;
    memory->block = 0;
    if (buffer && !--buffer->references) __builtin_free(buffer);
}

//: clock time
struct docc_time { long seconds, nanoseconds; };
extern int docc_clock(int, struct docc_time *) __asm__("clock_gettime");

//: poll FUEL
/* The work, in additions, between two looks at the clock. */
#define DOCC_FUEL (1 << 19)

/* Whether the kernel should stop. It asks the caller at most every 50 ms. */
docc_once __attribute__((cold)) static int docc_poll(docc_status *status) {
    struct docc_time time;
    if (status->first_failure && __atomic_load_n(status->first_failure, __ATOMIC_RELAXED) < status->part)
        return 1;
    if (!status->poll || docc_clock(1 /* CLOCK_MONOTONIC */, &time)) return 0;
    const int64_t now = (int64_t)time.seconds * 1000 + time.nanoseconds / 1000000;
    if (status->next_poll && now < status->next_poll) return 0;
    const int is_first = !status->next_poll;
    status->next_poll = now + 50;
    if (!is_first && !status->interrupted) status->interrupted = status->poll();
    return status->interrupted;
}

//: spend
docc_inline int docc_spend(int64_t *fuel, int64_t work, docc_status *status) {
    if (__builtin_expect((*fuel -= work) >= 0, 1)) return 0;
    *fuel = DOCC_FUEL;
    return docc_poll(status);
}

//: work
docc_inline int64_t docc_work(double estimate) { return (int64_t)(estimate < 0x1p30 ? estimate : 0x1p30); }

//: stretch
/* Where a run of at most `length` iterations from `start` ends. */
docc_inline int64_t docc_stretch(int64_t start, int64_t stop, int64_t length) {
    return (uint64_t)stop - (uint64_t)start > (uint64_t)length ? start + length : stop;
}

//: task
/* One of the `parts` of a piece of work. It gives a status code. */
typedef int docc_task(const void *context, int part, int parts, docc_status *status);

//: cut
/* Where one of the equal parts of a range starts. */
docc_inline int64_t docc_cut(int64_t start, int64_t stop, int part, int parts) {
    const uint64_t count = (uint64_t)stop - (uint64_t)start, rest = count % (unsigned)parts;
    return (int64_t)((uint64_t)start + count / (unsigned)parts * part + rest * part / (unsigned)parts);
}

//: threads
/* How many threads some work, counted in additions, is worth. */
docc_inline int docc_threads(docc_status *status, double work) { return 1; }

//: fork
/* Run all parts of a task, and give the code of the first that fails. */
static int docc_fork(docc_status *status, docc_task *task, const void *context, int parts, int threads) {
    int code = DOCC_OK;
    for (int part = 0; part < parts && !code; ++part) code = task(context, part, parts, status);
    return code;
}

//: python
/* What the loader knows about the process. */
typedef struct {
    int64_t header; /* The size of a Python object's header, which ends with its type. */
    void *ndarray, *memmap;
    int (*poll)(void);
    unsigned long main_thread;
    int64_t serial, check_only;
    struct docc_team *team;
} docc_python;

extern unsigned long docc_thread(void) __asm__("pthread_self");

//: ndarray
/* The fields that follow the header in NumPy 2's arrays and descriptors. */
typedef struct {
    char *data;
    int rank;
    const int64_t *shape, *strides;
    void *base;
    const char *descriptor;
    int flags;
} docc_ndarray;

typedef struct {
    void *scalar_type;
    char kind, letter, byte_order, unused;
    int number;
    uint64_t flags;
    int64_t itemsize;
} docc_descriptor;

/* The fields of an aligned ndarray of one type and rank, or null. */
docc_once static const docc_ndarray *docc_ndarray_of(
    const docc_python *python, uintptr_t object, char kind, int itemsize, int rank) {
    const docc_ndarray *array = (const docc_ndarray *)(object + python->header);
    const void *class = ((void *const *)array)[-1];
    if ((class != python->ndarray && class != python->memmap) || array->rank != rank) return 0;
    const docc_descriptor *type = (const docc_descriptor *)(array->descriptor + python->header);
    const char swapped = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '>' : '<';
    if (type->kind != kind || type->itemsize != itemsize || type->byte_order == swapped) return 0;
    return (unsigned)type->number < 24 && array->flags & 0x100 ? array : 0;
}

//: steps
/* Whether the stride of an axis matters. */
docc_once static int docc_steps(const docc_ndarray *array, int axis) {
    for (int other = 0; other < array->rank; ++other)
        if (array->shape[other] == 0) return 0;
    return array->shape[axis] > 1;
}

//: bounds
/* The bytes from `low` up to `high` hold all of an array. */
typedef struct { uintptr_t low, high; } docc_bounds;

docc_once static docc_bounds docc_bounds_of(const docc_ndarray *array, int itemsize) {
    docc_bounds bounds = {(uintptr_t)array->data, (uintptr_t)array->data + itemsize};
    for (int axis = 0; axis < array->rank; ++axis) {
        const uintptr_t reach = (uintptr_t)array->strides[axis] * (uintptr_t)(array->shape[axis] - 1);
        if (array->shape[axis] == 0) return (docc_bounds){0, 0};
        if (array->strides[axis] < 0) bounds.low += reach;
        else bounds.high += reach;
    }
    return bounds;
}

//: overlaps_itself
/* False if each axis steps over all that the axes with shorter steps reach. */
docc_once static int docc_overlaps_itself(const docc_ndarray *array, int itemsize) {
    for (int axis = 0; axis < array->rank; ++axis) {
        const uint64_t step = (uint64_t)__builtin_llabs(array->strides[axis]);
        uint64_t reach = itemsize;
        for (int other = 0; other < array->rank; ++other) {
            const uint64_t other_step = (uint64_t)__builtin_llabs(array->strides[other]);
            if (other != axis && other_step <= step) reach += other_step * (array->shape[other] - 1);
        }
        if (step < reach && docc_steps(array, axis)) return 1;
    }
    return 0;
}

//: failure
/* For the loader: a block that it frees, with a failure's code and values; 1 if there is no room. */
docc_once static int64_t docc_failure(int code, const docc_status *status) {
    int64_t *record = __builtin_malloc(sizeof(int64_t) + sizeof status->values);
    if (!record) return 1;
    record[0] = code;
    __builtin_memcpy(record + 1, status->values, sizeof status->values);
    return (int64_t)(uintptr_t)record;
}
