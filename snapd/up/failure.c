#include "snapd/up/failure.h"

#include "snapd/runs/control.h"

enum {
    TAIL_LINES = 20,
    TAIL_BYTES = 3000
};

int explain_ending(const struct run_record *record, const char *what, struct error *error)
{
    if (record->exit.is_set)
        return FAIL(error, -ESERVICE, "%s exited with status %lld", what, record->exit.value);
    if (record->signal.is_set)
        return FAIL(error, -ESERVICE, "%s was killed by signal %lld", what, record->signal.value);
    return FAIL(error, -ESERVICE, "%s was stopped (%s)", what, record->reason);
}

static int keep_tail(void *context, enum stream stream, const char *bytes, uint64_t length)
{
    (void)stream;
    struct buf *tail = context;
    TRY(bytes ? buf_add(tail, bytes, length) : 0);
    if (tail->length > TAIL_BYTES)
        buf_remove(tail, 0, tail->length - TAIL_BYTES);
    return 0;
}

int log_tail(struct daemon *daemon, json_int_t run, struct buf *out)
{
    AUTO_RUN_RECORD struct run_record record = {0};
    AUTO_BUF struct buf tail = {0};
    TRY(run_record_load(daemon->store, run, &record));
    TRY(run_logs(daemon, &record, NULL, keep_tail, &tail));
    size_t start = tail.length;
    for (int lines = 0; start > 0; start--)
        if (start < tail.length && tail.data[start - 1] == '\n' && ++lines == TAIL_LINES)
            break;
    return utf8_add_lossy(buf_text(&tail) + start, tail.length - start, out);
}
