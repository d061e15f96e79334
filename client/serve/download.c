/* GET /files. The file passes through in pieces, whatever its size. */
#include "client/serve/guest.h"
#include "client/serve/routes.h"

static int fill_download(struct request *request, struct buf *out)
{
    struct job *job = request->state;
    if (!job->received.length && !TRY(job_receive(job, request, -1)))
        return job_result(job, &request->error);
    struct buf empty = *out;
    *out = job->received;
    job->received = empty;
    return 1;
}

/* Its size is not promised, as the file may change meanwhile, and those in /proc have none. */
int download(struct request *request)
{
    struct job *job = NULL;
    AUTO_JSON json_t *record = NULL;
    TRY(guest_start(request, STRING_LIST("read", http_query(request, "path") ?: ""), &job));
    job_give(job, request);
    int r = guest_next(request, job, -1, &record);
    TRY(r == -ENOTDIR ? -ENOENT : r);
    struct MHD_Response *response =
        http_stream(request, "application/octet-stream", MHD_SIZE_UNKNOWN, fill_download);
    if (response)
        MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    return http_reply(request, MHD_HTTP_OK, response);
}
