/* POST /files. The files pass through in pieces, whatever their size. */
#include "client/serve/encoding.h"
#include "client/serve/guest.h"
#include "client/serve/routes.h"

#include <ctype.h>
#include <sys/socket.h>
#include <zlib.h>

#define METADATA_HEADER "X-Metadata-"

enum {
    FORM_BUFFER_BYTES = 64 * 1024,
    METADATA_BYTES_MAX = 4096,
};

struct upload {
    struct request *request;
    struct strings metadata;        /* KEY=VALUE */
    struct MHD_PostProcessor *form; /* or NULL, if the body is the file */
    z_stream gzip;
    bool is_compressed, gzip_ended;
    int failure; /* within the form */

    struct job *job; /* for the file that is being written, or NULL */
    struct buf path;
    bool has_bytes;
    json_t *written;
};

static void upload_free(void *state)
{
    struct upload *upload = state;
    upload->failure = -ECANCELED;
    if (upload->form)
        MHD_destroy_post_processor(upload->form);
    if (upload->is_compressed)
        inflateEnd(&upload->gzip);
    job_closep(&upload->job);
    strings_free(&upload->metadata);
    buf_free(&upload->path);
    json_decref(upload->written);
    free(upload);
}

static int end_file(struct upload *upload)
{
    AUTO_JOB struct job *job = STEAL(upload->job);
    AUTO_JSON json_t *record = NULL;
    if (!job)
        return 0;
    shutdown(job->socket, SHUT_WR);
    TRY(guest_finish(upload->request, job, &record));
    AUTO_JSON json_t *entry = guest_entry(record), *info = FIELDS_OF(entry, "name", "path");
    json_t *metadata = json_object_get(entry, "metadata");
    TRY(json_put(info, "type", json_string("file")));
    TRY(json_object_size(metadata) ? json_put(info, "metadata", json_incref(metadata)) : 0);
    return json_push(upload->written, STEAL(info));
}

static int begin_file(struct upload *upload, const char *path)
{
    AUTO_STRINGS struct strings arguments = {0};
    TRY(end_file(upload));
    if (!path || !*path)
        return FAIL(&upload->request->error, -EINVAL, "the uploaded file has no path");
    upload->has_bytes = false;
    buf_resize(&upload->path, 0);
    TRY(buf_printf(&upload->path, "%s", path));
    TRY(strings_add(&arguments, "write") ?: strings_add(&arguments, path));
    TRY(strings_add(&arguments, METADATA_PREFIX) ?: strings_add_all(&arguments, &upload->metadata));
    return guest_start(upload->request, (const char *const *)strings_array(&arguments),
                       &upload->job);
}

/* If the run takes no more, it has failed, and its end says why. */
static int write_bytes(struct upload *upload, const char *bytes, size_t length)
{
    upload->has_bytes |= length > 0;
    int r = http_send_to(upload->request, upload->job->socket, bytes, length);
    return r < 0 && r != CLIENT_GONE ? end_file(upload) ?: r : r;
}

static int take_part(struct upload *upload, const char *filename, bool is_start, const char *bytes,
                     size_t length)
{
    AUTO_BUF struct buf name = {0};
    TRY(is_start ? filename_read(filename ?: "", &name) : 0);
    const char *path = http_query(upload->request, "path") ?: buf_text(&name);
    /* The library may announce a part before it has any of its bytes. */
    if (is_start && (!upload->job || upload->has_bytes || strcmp(path, upload->path.data) != 0))
        TRY(begin_file(upload, path));
    return write_bytes(upload, bytes, length);
}

static enum MHD_Result visit_part(void *context, enum MHD_ValueKind kind, const char *name,
                                  const char *filename, const char *type, const char *encoding,
                                  const char *bytes, uint64_t offset, size_t length)
{
    (void)kind;
    (void)type;
    (void)encoding;
    struct upload *upload = context;
    if (!upload->failure && name && strcmp(name, "file") == 0)
        upload->failure = take_part(upload, filename, offset == 0, bytes, length);
    return upload->failure ? MHD_NO : MHD_YES;
}

static int bad_form(struct upload *upload)
{
    return upload->failure
               ?: FAIL(&upload->request->error, -EINVAL, "the multipart form is malformed");
}

static int take_plain(struct upload *upload, const char *bytes, size_t length)
{
    if (upload->form)
        return MHD_post_process(upload->form, bytes, length) == MHD_YES ? 0 : bad_form(upload);
    TRY(upload->job ? 0 : begin_file(upload, http_query(upload->request, "path")));
    return write_bytes(upload, bytes, length);
}

static int bad_gzip(struct request *request)
{
    return FAIL(&request->error, -EINVAL, "the gzip body is corrupt or truncated");
}

static int take_body(struct request *request, const char *bytes, size_t length)
{
    struct upload *upload = request->state;
    z_stream *gzip = &upload->gzip;
    if (!upload->is_compressed)
        return take_plain(upload, bytes, length);
    gzip->next_in = (Bytef *)bytes;
    gzip->avail_in = (uInt)length;
    do {
        char plain[STREAM_CHUNK];
        if (upload->gzip_ended)
            inflateReset(gzip);
        gzip->next_out = (Bytef *)plain;
        gzip->avail_out = sizeof(plain);
        int r = inflate(gzip, Z_NO_FLUSH);
        TRY(r == Z_OK || r == Z_STREAM_END || r == Z_BUF_ERROR ? 0 : bad_gzip(request));
        upload->gzip_ended = r == Z_STREAM_END;
        TRY(gzip->avail_out < sizeof(plain)
                ? take_plain(upload, plain, sizeof(plain) - gzip->avail_out)
                : 0);
    } while (gzip->avail_in || (!gzip->avail_out && !upload->gzip_ended));
    return 0;
}

static int finish_upload(struct request *request)
{
    struct upload *upload = request->state;
    if (upload->is_compressed && !upload->gzip_ended)
        return bad_gzip(request);
    if (!upload->form)
        TRY(take_plain(upload, "", 0));
    else if (MHD_destroy_post_processor(STEAL(upload->form)) != MHD_YES || !upload->job)
        return bad_form(upload);
    TRY(end_file(upload));
    return http_reply_json(request, MHD_HTTP_OK, STEAL(upload->written));
}

static enum MHD_Result add_metadata(void *context, enum MHD_ValueKind kind, const char *name,
                                    const char *value)
{
    (void)kind;
    struct upload *upload = context;
    size_t prefix = strlen(METADATA_HEADER);
    if (strncasecmp(name, METADATA_HEADER, prefix) != 0)
        return MHD_YES;
    if ((upload->failure = strings_printf(&upload->metadata, "%s=%s", name + prefix, value ?: "")) <
        0)
        return MHD_NO;
    for (char *letter = upload->metadata.items[upload->metadata.count - 1]; *letter != '=';
         letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return MHD_YES;
}

static int read_metadata(struct upload *upload)
{
    size_t total = 0;
    MHD_get_connection_values(upload->request->connection, MHD_HEADER_KIND, add_metadata, upload);
    ARRAY_EACH (pair, &upload->metadata) {
        size_t name = strlen(METADATA_PREFIX) + strcspn(*pair, "=");
        total += strlen(METADATA_PREFIX) + strlen(*pair) - 1;
        if (**pair == '=' || name > UINT8_MAX || total > METADATA_BYTES_MAX)
            return FAIL(&upload->request->error, -EINVAL,
                        "metadata is limited to %d bytes, and each key must have 1 to 246 bytes",
                        METADATA_BYTES_MAX);
    }
    return upload->failure;
}

int upload_begin(struct request *request)
{
    const char *type = http_header(request, MHD_HTTP_HEADER_CONTENT_TYPE) ?: "",
               *encoding = http_header(request, MHD_HTTP_HEADER_CONTENT_ENCODING) ?: "identity";
    struct upload *upload = request->state = calloc(1, sizeof(*upload));
    request->release = upload_free;
    if (!upload)
        return -ENOMEM;
    upload->request = request;
    upload->written = json_array();
    TRY(read_metadata(upload));
    if (strcasecmp(encoding, "gzip") == 0 &&
        !(upload->is_compressed = inflateInit2(&upload->gzip, 16 + MAX_WBITS) == Z_OK))
        return -ENOMEM;
    if (!upload->is_compressed && strcasecmp(encoding, "identity") != 0)
        return FAIL(&request->error, -EINVAL,
                    "the encoding \"%s\" is not supported; use gzip or none", encoding);
    if (starts_with(type, MHD_HTTP_POST_ENCODING_MULTIPART_FORMDATA) &&
        !(upload->form = MHD_create_post_processor(request->connection, FORM_BUFFER_BYTES,
                                                   visit_part, upload)))
        return bad_form(upload);
    request->take = take_body;
    request->handle = finish_upload;
    return 0;
}
