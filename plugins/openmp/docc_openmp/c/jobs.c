/* Work that threads share. docc_sdk/cgen/snippets.py describes the format. */

//: job seat MOST_THREADS MOST_PARTS START_WORK THREAD_WORK
#define DOCC_MOST_THREADS 256
#define DOCC_MOST_PARTS 1024
/* The work, in additions, that pays for starting OpenMP's threads, and for one that is waiting. */
#ifndef DOCC_START_WORK
#define DOCC_START_WORK 300e3
#endif
#ifndef DOCC_THREAD_WORK
#define DOCC_THREAD_WORK 12e3
#endif

#ifdef _OPENMP
extern int omp_get_max_threads(void), omp_get_num_threads(void), omp_get_thread_num(void);
#endif

/* Each thread has a run of the parts, of which it or an idle thread takes the `next`. */
typedef struct __attribute__((aligned(128))) {
    int next, state, processor;
    struct docc_job *job;
    union { char bytes[64]; long alignment; } bell;
    unsigned long thread;
} docc_seat;

typedef struct __attribute__((aligned(64))) docc_job {
    docc_task *task;
    const void *context;
    docc_seat *seats;
    int parts, threads;
    /* The lowest part that has failed, or `parts`; -1 after an interrupt. */
    int first_failure, code;
    char is_locked;
    int64_t values[sizeof((docc_status *)0)->values / sizeof(int64_t)];
} docc_job;

//: parts
/* Into how many parts to cut a loop: at least `least` for each thread, and at most `most`. */
docc_plain static int docc_parts(int threads, uint64_t trips, double work, int least, int most) {
    const double wanted = work / threads / (least > 1 ? 0x1p16 : 0x1p21);
    int parts = threads * (wanted < least ? least : wanted > most ? most : (int)wanted);
    if (parts > DOCC_MOST_PARTS) parts = DOCC_MOST_PARTS;
    /* Parts of one iteration and of two would be badly balanced. */
    const uint64_t few = most > 1 ? 2 * (uint64_t)parts : (uint64_t)parts;
    return trips <= few && trips <= DOCC_MOST_PARTS ? (int)trips : parts;
}

//: begin
docc_plain static void docc_begin(docc_job *job, docc_task *task, const void *context,
                                  docc_seat *seats, int parts, int threads) {
    job->task = task;
    job->context = context;
    job->seats = seats;
    job->parts = job->first_failure = parts;
    job->threads = threads < parts ? threads : parts;
    job->code = job->is_locked = 0;
    for (int seat = 0; seat < job->threads; ++seat) seats[seat].next = parts * seat / job->threads;
}

//: record
docc_plain static void docc_record(docc_job *job, int part, int code, const docc_status *status) {
    while (__atomic_test_and_set(&job->is_locked, __ATOMIC_ACQUIRE)) {}
    if (part < job->first_failure) {
        __atomic_store_n(&job->first_failure, part, __ATOMIC_RELAXED);
        job->code = code;
        __builtin_memcpy(job->values, status->values, sizeof job->values);
    }
    __atomic_clear(&job->is_locked, __ATOMIC_RELEASE);
}

//: help
/* Run the parts of one's own seat, and then those that others have not begun. */
docc_plain static void docc_help(docc_job *job, int own, docc_status *status) {
    const int parts = job->parts, threads = job->threads;
    status->serial = 1;
    status->first_failure = &job->first_failure;
    for (int visit = 0; visit < (own && parts == threads ? 1 : threads); ++visit) {
        const int seat = (own + visit) % threads, end = parts * (seat + 1) / threads;
        int *next = &job->seats[seat].next, part;
        while (__atomic_load_n(next, __ATOMIC_RELAXED) < end
               && (part = __atomic_fetch_add(next, 1, __ATOMIC_RELAXED)) < end
               && part < __atomic_load_n(&job->first_failure, __ATOMIC_RELAXED)) {
            status->part = part;
            const int code = job->task(job->context, part, parts, status);
            if (code) docc_record(job, status->interrupted ? -1 : part, code, status);
        }
    }
    status->first_failure = 0;
    status->serial = 0;
}

//: worth
/* How many of the threads have enough to do. */
docc_plain static int docc_worth(int threads, double work) {
    if (threads > DOCC_MOST_THREADS) threads = DOCC_MOST_THREADS;
    return work < threads * DOCC_THREAD_WORK ? (int)(work / DOCC_THREAD_WORK) : threads;
}
