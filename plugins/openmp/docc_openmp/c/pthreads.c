/* The team's threads in code that is built without -fopenmp, as the kernels of a C project are.
   The program does not know of them, so they take none of its signals and never keep it alive.
   docc_sdk/cgen/snippets.py describes the format. */

//: module_team
#ifndef _OPENMP
/* One for all files of an executable or a shared library. The number is that of its layout. */
__attribute__((weak, visibility("hidden"))) struct docc_team docc_module_team __asm__("docc_team_1");
#endif

//: join allow_cancel
#ifndef _OPENMP
extern int docc_join(unsigned long, void **) __asm__("pthread_join");
extern int docc_allow_cancel(int, int *) __asm__("pthread_setcancelstate");
#endif

//: allowed_threads
#ifndef _OPENMP
extern int docc_is_in_region(void) __asm__("omp_in_parallel") __attribute__((weak));
extern int docc_affinity(int, size_t, void *) __asm__("sched_getaffinity");

/* As many as OpenMP would start, and one inside a parallel region of the program's own. */
docc_plain static int docc_allowed_threads(void) {
    static int known;
    if (docc_is_in_region && docc_is_in_region()) return 1;
    int count = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (count) return count;
    const char *text = docc_variable("OMP_NUM_THREADS");
    while (text && *text == ' ') ++text;
    for (; text && *text >= '0' && *text <= '9' && count < DOCC_MOST_THREADS; ++text)
        count = 10 * count + (*text - '0');
    uint64_t mask[128] = {0};
    if (!count && !docc_affinity(0, sizeof mask, mask))
        for (int word = 0; word < 128; ++word)
            for (; mask[word]; mask[word] &= mask[word] - 1) ++count;
    count += !count;
    __atomic_store_n(&known, count, __ATOMIC_RELAXED);
    return count;
}
#endif

//: doze_or_leave
#ifndef _OPENMP
extern int docc_bell_wait_until(void *, const struct docc_time *) __asm__("sem_timedwait");

/* After a second without a job the thread leaves, or a program whose main thread has called
   pthread_exit would never end. */
docc_plain static int docc_doze_or_leave(docc_seat *seat) {
    struct docc_time deadline = {0, 0};
    if (docc_change(seat, DOCC_IDLE, DOCC_ASLEEP)) {
        docc_clock(0 /* CLOCK_REALTIME */, &deadline);
        ++deadline.seconds;
        if (docc_bell_wait_until(&seat->bell, &deadline)) {
            if (docc_change(seat, DOCC_ASLEEP, DOCC_VACANT)) return 0;
            while (docc_bell_wait(&seat->bell)) {}
        }
    }
    return __atomic_load_n(&seat->state, __ATOMIC_ACQUIRE) != DOCC_DISMISSED;
}
#endif

//: occupy
#ifndef _OPENMP
typedef struct { uint64_t words[16]; } docc_signals;
extern int docc_all_signals(docc_signals *) __asm__("sigfillset");
extern int docc_mask_signals(int, const docc_signals *, docc_signals *) __asm__("pthread_sigmask");

docc_once static void *docc_sit(void *seat) {
    docc_serve(seat, (int)((docc_seat *)seat - docc_module_team.seats));
    return 0;
}

/* Start the thread of a vacant seat. If that fails, the others take its parts from then on. */
docc_once static void docc_occupy(docc_seat *seat) {
    docc_signals all, before;
    if (seat->thread) docc_join(seat->thread, 0);
    docc_all_signals(&all);
    docc_mask_signals(2 /* SIG_SETMASK */, &all, &before);
    if (docc_start_thread(&seat->thread, 0, docc_sit, seat)) seat->thread = 0;
    docc_mask_signals(2, &before, 0);
}
#endif

//: add_seats
#ifndef _OPENMP
extern int docc_at_fork(void (*)(void), void (*)(void), void (*)(void)) __asm__("pthread_atfork");
/* glibc's pthread_atfork needs this from the start files, which a link may leave out. */
__attribute__((weak, visibility("hidden"))) void *docc_module_handle __asm__("__dso_handle");

/* A forked child has none of the threads, so for it the team is never free. */
docc_once static void docc_disown(void) { docc_module_team.is_taken = 1; }

docc_once static void docc_add_seats(struct docc_team *team, int size) {
    if (team->size == 1 && docc_at_fork(0, 0, docc_disown)) return;
    for (; team->size < size; ++team->size) {
        docc_bell_init(&team->seats[team->size].bell, 0, 0);
        team->seats[team->size].state = DOCC_VACANT;
    }
}

/* End the threads before dlclose unmaps their code. Kernels that run after this run alone. */
docc_once __attribute__((destructor)) static void docc_dismiss(void) {
    struct docc_team *team = &docc_module_team;
    if (__atomic_test_and_set(&team->is_taken, __ATOMIC_ACQUIRE)) return;
    for (docc_seat *seat = team->seats + 1; seat < team->seats + team->size; ++seat)
        if (__atomic_exchange_n(&seat->state, DOCC_DISMISSED, __ATOMIC_ACQ_REL) == DOCC_ASLEEP)
            docc_bell_ring(&seat->bell);
    for (docc_seat *seat = team->seats + 1; seat < team->seats + team->size; ++seat)
        if (seat->thread) docc_join(seat->thread, 0);
}
#endif
