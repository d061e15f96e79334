/* `snapfs report`: writing the page to its file. */
#include "client/report/report.h"
#include "client/cli/request.h"
#include "fs/base/io.h"

#include <fcntl.h>

static int write_page(const char *path, const struct buf *page)
{
    if (strcmp(path, "-") == 0)
        return write_all(STDOUT_FILENO, page->data, page->length);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    TRY(fd < 0 ? last_error() : write_all(fd, page->data, page->length));
    return close(steal_fd(&fd)) < 0 ? last_error() : 0;
}

int request_report(const struct invocation *invocation, json_t **answer)
{
    const char *path = json_text(invocation->request, "output");
    if (!path || (invocation->json && strcmp(path, "-") == 0))
        return refuse(answer, -EINVAL, "add -o FILE.html", "the report needs an output file");
    AUTO_BUF struct buf page = {0};
    AUTO_FREE char *directory = own_directory();
    TRY(report_make(json_text(invocation->request, "subject"), directory, &page, answer));
    int r = write_page(path, &page);
    if (r < 0)
        return refuse(answer, r, "", "cannot write %s: %s", path, error_text(r));
    AUTO_FREE char *absolute = realpath(path, NULL);
    return json_put(*answer, "path", json_bytes(absolute ?: path));
}
