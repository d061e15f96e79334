/* `snapfs serve` executes a program of its own, so that no other command loads its libraries. */
#include "client/cli/request.h"
#include "client/flows/daemon_call.h"
#include "client/flows/exploration.h"
#include "config.h"
#include "fs/base/process.h"

#define SERVER_PROGRAM "snapfs-serve"

int request_serve(const struct invocation *invocation, json_t **answer)
{
    TRY(request_refuse_options(
        invocation->request,
        STRING_LIST("detach", "discard", "publish", "profile", "record", "parallel", "seed"),
        "leave it out", answer));
    AUTO_FREE char *directory = own_directory();
    AUTO_JSON json_t *run_fields = run_fields_of(invocation->request),
                     *options = FIELDS_OF(invocation->request, "listen", "template",
                                          "max_sandboxes", "tls_cert", "tls_key");
    AUTO_BUF struct buf program = {0}, text = {0};
    json_object_del(run_fields, "environment");
    TRY(json_put(run_fields, "directory", json_bytes(directory)));
    TRY(json_put(options, "run_fields", STEAL(run_fields)));
    TRY(json_put(options, "json", json_boolean(invocation->json)) ?: json_encode(options, &text));
    int r = process_find_companion(SERVER_PROGRAM, LIBEXEC_DIRECTORY, &program);
    if (r == 0 && execv(program.data, (char *[]){SERVER_PROGRAM, text.data, NULL}) < 0)
        r = last_error();
    return refuse(answer, r, "install snapfs again", "cannot start %s: %s", buf_text(&program),
                  error_text(r));
}
