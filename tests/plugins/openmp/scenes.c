/* A program that loads a library of threaded kernels and acts out the scene that it is given. */
#define _GNU_SOURCE
#include <assert.h>
#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LENGTH = 1 << 16 };
static int (*kernels[2])(int64_t *, int64_t, void *);
static int is_in_region;

int omp_in_parallel(void) { return is_in_region; }

static void *work(void *rounds) {
    int64_t *a = calloc(LENGTH, sizeof *a);
    for (intptr_t round = 0; round < 2 * (intptr_t)rounds; ++round) {
        int64_t status[64] = {0};
        assert(kernels[round % 2](a, LENGTH, status) == 0);
    }
    for (int i = 0; i < LENGTH; ++i) assert(a[i] == 2 * (intptr_t)rounds);
    free(a);
    return 0;
}

static void work_once(void) { work((void *)1); }

static int threads(void) {
    DIR *tasks = opendir("/proc/self/task");
    int count = -2;
    while (readdir(tasks)) ++count;
    closedir(tasks);
    return count;
}

static void await_solitude(void) {
    while (threads() > 1) usleep(1000);
}

int main(int count, char **words) {
    const char *scene = words[2];
    void *library = dlopen(words[1], RTLD_NOW);
    assert(library);
    kernels[0] = dlsym(library, "first");
    kernels[1] = dlsym(library, "second");
    if (!strcmp(scene, "pinned")) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(sched_getcpu(), &one);
        assert(!sched_setaffinity(0, sizeof one, &one));
    }
    is_in_region = !strcmp(scene, "region");
    work_once();
    printf("%d\n", threads());
    fflush(stdout);
    if (!strcmp(scene, "callers")) {
        pthread_t callers[4];
        for (int i = 0; i < 4; ++i) pthread_create(callers + i, 0, work, (void *)50);
        for (int i = 0; i < 4; ++i) pthread_join(callers[i], 0);
    } else if (!strcmp(scene, "signal")) {
        sigset_t awaited;
        int number;
        sigemptyset(&awaited);
        sigaddset(&awaited, SIGUSR1);
        sigprocmask(SIG_BLOCK, &awaited, 0);
        kill(getpid(), SIGUSR1); /* A helper that took this would end the process. */
        usleep(20000);
        assert(!sigwait(&awaited, &number));
    } else if (!strcmp(scene, "fork")) {
        int status;
        if (!fork()) {
            work_once();
            exit(threads() != 1);
        }
        assert(wait(&status) > 0 && status == 0);
    } else if (!strcmp(scene, "dlclose")) {
        assert(!dlclose(library) && !dlopen(words[1], RTLD_NOLOAD | RTLD_NOW));
        await_solitude();
        if (!fork()) _exit(0); /* No handler of the library may be left. */
        int status;
        assert(wait(&status) > 0 && status == 0);
    } else if (!strcmp(scene, "rest")) {
        await_solitude();
        work_once();
        assert(threads() > 1);
    } else if (!strcmp(scene, "atexit")) {
        atexit(work_once);
    } else if (!strcmp(scene, "pthread_exit")) {
        pthread_exit(0);
    }
}
