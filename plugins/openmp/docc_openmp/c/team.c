/* The threads that help with jobs: a parallel region that never ends, which all kernels of a process
   share. No barrier is passed in a call, so the caller never waits for a thread that the system has
   not let start. Without -fopenmp, pthreads.c provides the threads.
   docc_sdk/cgen/snippets.py describes the format. */

//: pause yield processor
#if defined __x86_64__
#define docc_pause() __builtin_ia32_pause()
#elif defined __aarch64__
#define docc_pause() __asm__ volatile("yield")
#else
#define docc_pause() ((void)0)
#endif
extern int docc_yield(void) __asm__("sched_yield"), docc_processor(void) __asm__("sched_getcpu");

//: team change
extern int docc_bell_init(void *, int, unsigned) __asm__("sem_init");
extern int docc_bell_wait(void *) __asm__("sem_wait"), docc_bell_ring(void *) __asm__("sem_post");

/* The state of a seat. Its thread reads the job only after it has made the state BUSY. */
enum { DOCC_IDLE, DOCC_ASLEEP, DOCC_POSTED, DOCC_BUSY, DOCC_VACANT, DOCC_DISMISSED };

/* Seat 0 is for the caller that has taken the team. */
struct docc_team {
    char is_taken;
    int size;
    docc_seat seats[DOCC_MOST_THREADS];
};

docc_plain static int docc_change(docc_seat *seat, int from, int to) {
    return __atomic_compare_exchange_n(&seat->state, &from, to, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

//: variable
extern char *docc_variable(const char *) __asm__("getenv");

//: doze
/* Sleep until a job is posted. False if the thread is to end instead. */
docc_plain static int docc_doze(docc_seat *seat) {
#ifdef _OPENMP
    if (docc_change(seat, DOCC_IDLE, DOCC_ASLEEP))
        while (docc_bell_wait(&seat->bell)) {}
    return 1;
#else
    return docc_doze_or_leave(seat);
#endif
}

//: serve
/* Help with each job that is posted. Between jobs, spin for about a millisecond and then sleep. */
docc_plain static void docc_serve(docc_seat *seat, int own) {
    const char *policy = docc_variable("OMP_WAIT_POLICY");
    const int spins = policy && (*policy | 32) == 'p' ? 256 : 1 << 15;
    docc_status mine = {0};
    for (int turn = 0;; ++turn) {
        if (__atomic_load_n(&seat->state, __ATOMIC_RELAXED) == DOCC_POSTED) {
            turn = 0;
            __atomic_store_n(&seat->processor, docc_processor(), __ATOMIC_RELAXED);
            if (!docc_change(seat, DOCC_POSTED, DOCC_BUSY)) continue;
            docc_help(seat->job, own, &mine);
            __atomic_store_n(&seat->state, DOCC_IDLE, __ATOMIC_RELEASE);
        } else if (turn < spins) {
            docc_pause();
            /* On a shared core, the thread gives way now rather than in the middle of a part. */
            if (turn % 512 == 511) docc_yield();
        } else {
            docc_drop_spares(&mine);
            if (!docc_doze(seat)) return;
            turn = 0;
        }
    }
}

//: start_thread
extern int docc_start_thread(unsigned long *, const void *, void *(*)(void *), void *)
    __asm__("pthread_create");

//: hire
#ifdef _OPENMP
extern int docc_suspend(void) __asm__("pause");

typedef struct { docc_seat *seats; int first, stop; } docc_vacancies;

/* The first thread of the region stands for the caller, so it only sleeps. */
docc_once static void *docc_fill(void *context) {
    const docc_vacancies open = *(docc_vacancies *)context;
    __builtin_free(context);
    #pragma omp parallel num_threads(open.stop - open.first + 1)
    {
        const int own = open.first + omp_get_thread_num() - 1;
        if (own >= open.first) docc_serve(open.seats + own, own);
        while (docc_suspend()) {}
    }
    return 0;
}

/* Start threads for more seats. The parts of a seat that stays empty are taken by the others. */
docc_once static void docc_hire(struct docc_team *team, int size) {
    docc_vacancies *open = __builtin_malloc(sizeof *open);
    unsigned long thread;
    if (!open) return;
    *open = (docc_vacancies){team->seats, team->size, size};
    for (int seat = team->size; seat < size; ++seat) docc_bell_init(&team->seats[seat].bell, 0, 0);
    if (docc_start_thread(&thread, 0, docc_fill, open)) __builtin_free(open);
    else team->size = size;
}
#else
#define docc_hire docc_add_seats
#endif

//: take
/* The team, unless another call is using it. */
docc_plain static struct docc_team *docc_take(docc_status *status) {
#ifdef _OPENMP
    static struct docc_team own;
    struct docc_team *team = 0;
    if (!status->team || __atomic_compare_exchange_n(status->team, &team, &own, 0, __ATOMIC_ACQ_REL,
                                                     __ATOMIC_ACQUIRE))
        team = &own;
#else
    struct docc_team *team = &docc_module_team;
#endif
    if (__atomic_test_and_set(&team->is_taken, __ATOMIC_ACQUIRE)) return 0;
    if (!team->size) team->size = 1;
    return team;
}

//: await
extern int docc_sleep(unsigned) __asm__("usleep");

/* Wait for a thread to finish its part, and look out for interrupts. Yielding to another process
   would cost a whole time slice, while a sleeper leaves its core to the thread and is soon back. */
docc_plain static void docc_await(docc_job *job, docc_seat *seat, docc_status *status) {
    for (int64_t turn = 0; __atomic_load_n(&seat->state, __ATOMIC_ACQUIRE) == DOCC_BUSY; ++turn) {
        docc_pause();
        if (turn < 256) continue;
        const int is_here = __atomic_load_n(&seat->processor, __ATOMIC_RELAXED) == docc_processor();
        if (is_here || turn > 1 << 13) docc_sleep(20);
        if (docc_poll(status)) docc_record(job, -1, DOCC_INTERRUPTED, status);
    }
}

//: threads
/* Wake the threads once the work that they have missed in this call would have paid for it. */
docc_plain static int docc_gather(docc_status *status, double work) {
    if ((status->offered += work) < DOCC_START_WORK) return 1;
#ifdef _OPENMP
    return docc_worth(omp_get_max_threads(), work);
#else
    return docc_worth(docc_allowed_threads(), work);
#endif
}

/* How many threads some work, counted in additions, is worth. */
docc_inline int docc_threads(docc_status *status, double work) {
    return work < 2 * DOCC_THREAD_WORK || status->serial ? 1 : docc_gather(status, work);
}

//: fork
/* Run all parts of a task, and give the code of the first that fails. */
docc_plain static int docc_fork(docc_status *status, docc_task *task, const void *context, int parts,
                                int threads) {
    struct docc_team *team = docc_is_better_alone(status) ? 0 : docc_take(status);
    docc_seat alone, *seats = team ? team->seats : &alone;
    docc_job job;
#ifndef _OPENMP
    int was_cancellable; /* The job lies on this stack, which must outlast the helpers' work. */
    docc_allow_cancel(1 /* PTHREAD_CANCEL_DISABLE */, &was_cancellable);
#endif
    if (team && team->size < threads) docc_hire(team, threads);
    docc_begin(&job, task, context, seats, parts, team && team->size >= threads ? threads : 1);
    for (docc_seat *seat = seats + 1; seat < seats + job.threads; ++seat) {
        seat->job = &job;
        const int state = __atomic_exchange_n(&seat->state, DOCC_POSTED, __ATOMIC_ACQ_REL);
        if (state == DOCC_ASLEEP) docc_bell_ring(&seat->bell);
#ifndef _OPENMP
        if (state == DOCC_VACANT) docc_occupy(seat);
#endif
    }
    docc_help(&job, 0, status);
    /* All parts are taken by now, so a thread that has not come need not be waited for. */
    for (docc_seat *seat = seats + 1; seat < seats + job.threads; ++seat)
        if (__atomic_load_n(&seat->state, __ATOMIC_ACQUIRE) != DOCC_POSTED
            || !docc_change(seat, DOCC_POSTED, DOCC_IDLE))
            docc_await(&job, seat, status);
    if (team) __atomic_clear(&team->is_taken, __ATOMIC_RELEASE);
#ifndef _OPENMP
    docc_allow_cancel(was_cancellable, &was_cancellable);
#endif
    if (job.code) __builtin_memcpy(status->values, job.values, sizeof job.values);
    return job.code;
}
