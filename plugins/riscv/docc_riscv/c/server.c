/* Loads and calls kernels for the process at the other end of standard input and output.
   A request is three words: what to do, an address and a number. launch/child.py sends them. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { ALLOCATE, FREE, WRITE, READ, LOAD, CALL };

typedef int64_t entry(const int64_t *words, int (*poll)(void));

static void fail(const char *cause) {
    fprintf(stderr, "%s\n", cause);
    _exit(1);
}

static void receive(void *to, int64_t size) {
    for (char *at = to; size;) {
        const ssize_t done = read(STDIN_FILENO, at, (size_t)size);
        if (done < 0 && errno == EINTR) continue;
        if (done <= 0) _exit(0);
        at += done, size -= done;
    }
}

static void send_all(int file, const void *from, int64_t size) {
    for (const char *at = from; size;) {
        const ssize_t done = write(file, at, (size_t)size);
        if (done < 0 && errno == EINTR) continue;
        if (done <= 0) fail(strerror(errno));
        at += done, size -= done;
    }
}

static void answer(int64_t word) { send_all(STDOUT_FILENO, &word, sizeof word); }

/* A long kernel asks this now and then, so that it does not outlive its caller. */
static int is_abandoned(void) {
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    if (poll(&input, 1, 0) > 0) _exit(0);
    return 0;
}

static void *load(const void *library, int64_t size) {
    static int count; /* dlopen takes a name that it has seen for the same library. */
    const char *folder = getenv("TMPDIR");
    char *path;
    if (asprintf(&path, "%s/docc-%d-XXXXXX", folder && *folder ? folder : "/tmp", ++count) < 0) fail("out of memory");
    const int file = mkstemp(path);
    if (file < 0) fail("no file can be made in TMPDIR");
    send_all(file, library, size);
    close(file);
    void *handle = dlopen(path, RTLD_NOW), *function = handle ? dlsym(handle, "docc_enter_words") : NULL;
    unlink(path);
    free(path);
    if (!function) fail(dlerror());
    return function;
}

int main(void) {
    /* After a crash QEMU would write a core file into the user's folder. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    send_all(STDOUT_FILENO, "docc-rv1", 8);
    for (;;) {
        int64_t request[3];
        receive(request, sizeof request);
        void *address = (void *)request[1];
        const int64_t number = request[2];
        switch (request[0]) {
            case ALLOCATE: answer(posix_memalign(&address, 64, (size_t)number + 1) ? 0 : (int64_t)address); break;
            case FREE: free(address); break;
            case WRITE: receive(address, number); break;
            case READ: send_all(STDOUT_FILENO, address, number); break;
            case LOAD: answer((int64_t)load(address, number)); break;
            case CALL: answer(((entry *)number)(address, is_abandoned)); break;
            default: fail("the request is unknown");
        }
    }
}
