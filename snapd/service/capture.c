#include "snapd/service/capture.h"

enum {
    HALF = CAPTURE_LIMIT / 2
};

static void drop_middle(struct capture *capture)
{
    buf_remove(&capture->bytes, HALF, capture->bytes.length - CAPTURE_LIMIT);
    capture->truncated = true;
}

/* The tail is left to grow for a while, so that it is not moved for every piece. */
int capture_add(struct capture *capture, const char *bytes, size_t length)
{
    TRY(buf_add(&capture->bytes, bytes, length));
    if (capture->bytes.length > CAPTURE_LIMIT + HALF)
        drop_middle(capture);
    return 0;
}

json_t *capture_finish(struct capture *capture)
{
    if (capture->bytes.length > CAPTURE_LIMIT)
        drop_middle(capture);
    return json_stringn_nocheck(buf_text(&capture->bytes), capture->bytes.length);
}
