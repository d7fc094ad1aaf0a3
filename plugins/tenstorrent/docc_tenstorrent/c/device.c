/* The driver's side in C. TT-Lang is driven from Python, so all goes to a function of the loader.
   docc_sdk/cgen/snippets.py describes the format. */

//: request OPEN ALLOCATE FREE UPLOAD DOWNLOAD LAUNCH
enum { DOCC_OPEN, DOCC_ALLOCATE, DOCC_FREE, DOCC_UPLOAD, DOCC_DOWNLOAD, DOCC_LAUNCH };

typedef struct {
    int64_t task, *words;
    const float *numbers;
    int64_t code; /* It stays a failure unless the server gets to its end. */
    char message[400];
} docc_message;

void (*docc_server)(docc_message *);

static int docc_request(int task, int64_t *words, const float *numbers) {
    docc_message message = {task, words, numbers, DOCC_DEVICE_FAILED, "the call was interrupted"};
    if (!docc_server)
        return docc_device_failure(DOCC_DEVICE_FAILED, "TT-Lang kernels run only from Python");
    docc_server(&message);
    return message.code ? docc_device_failure((int)message.code, "%s", message.message) : DOCC_OK;
}

//: device_open device_close
static int docc_device_open(void) { return docc_request(DOCC_OPEN, 0, 0); }
static int docc_device_close(void) { return DOCC_OK; }

//: device_allocate device_free
static int docc_device_allocate(char **at, size_t bytes) {
    int64_t words[] = {0, (int64_t)bytes};
    const int code = docc_request(DOCC_ALLOCATE, words, 0);
    *at = (char *)(uintptr_t)words[0];
    return code;
}

static int docc_device_free(char *at) {
    int64_t words[] = {(int64_t)(uintptr_t)at};
    return docc_request(DOCC_FREE, words, 0);
}

//: device_upload device_download
static int docc_device_upload(char *to, const char *from, size_t bytes) {
    int64_t words[] = {(int64_t)(uintptr_t)to, (int64_t)(uintptr_t)from, (int64_t)bytes};
    return docc_request(DOCC_UPLOAD, words, 0);
}

static int docc_device_download(char *to, const char *from, size_t bytes) {
    int64_t words[] = {(int64_t)(uintptr_t)from, (int64_t)(uintptr_t)to, (int64_t)bytes};
    return docc_request(DOCC_DOWNLOAD, words, 0);
}
