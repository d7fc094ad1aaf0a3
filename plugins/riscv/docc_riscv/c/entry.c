/* Under a launcher there is no Python, so these stand in for its objects before the usual checks.
   docc_sdk/cgen/snippets.py describes the format. */

//: ARRAY_CLASS
#define DOCC_ARRAY_CLASS ((void *)1)

//: stand_in_host
static docc_python docc_stand_in_host(int (*poll)(void), int64_t check_only) {
    return (docc_python){sizeof(void *), DOCC_ARRAY_CLASS, DOCC_ARRAY_CLASS, poll, docc_thread(), 0, check_only, 0};
}

//: as_double
static double docc_as_double(int64_t word) {
    const union { int64_t bits; double value; } both = {word};
    return both.value;
}

//: stand_in
/* An array as launch/frames.py sends it. Its extents and then its strides follow. */
typedef struct {
    union {
        struct { void *class; docc_ndarray array; void *header; docc_descriptor type; };
        int64_t room[16];
    };
    int64_t is_array, data, rank, kind, itemsize, flags, layout[];
} docc_sent_array;

static uintptr_t docc_stand_in(int64_t word) {
    docc_sent_array *sent = (docc_sent_array *)word;
    sent->class = sent->is_array ? DOCC_ARRAY_CLASS : 0;
    sent->type = (docc_descriptor){.kind = (char)sent->kind, .byte_order = '=', .itemsize = sent->itemsize};
    sent->array = (docc_ndarray){(char *)sent->data, (int)sent->rank, sent->layout, sent->layout + sent->rank, 0,
                                 (const char *)&sent->header, (int)sent->flags};
    return (uintptr_t)sent;
}
