#include "snapd/runs/attach.h"

#include "fs/base/io.h"

#include <sys/eventfd.h>

static void await_change(struct workspace *workspace)
{
    pthread_cond_wait(&workspace->run_ended, &workspace->lock.native);
}

/* Returns false if the run takes no more clients. */
static bool offer(struct workspace *workspace, json_int_t number, struct attachment *attachment)
{
    struct run *run;
    while ((run = runs_find(workspace, number)) && run->waiting)
        await_change(workspace);
    if (!run || run->attach_event < 0)
        return false;
    run->waiting = attachment;
    eventfd_write(run->attach_event, 1);
    return true;
}

/* Releases the workspace. A run that takes no more clients is about to be recorded. */
static int await_detachment(struct workspace *workspace, json_int_t number,
                            struct attachment *attachment)
{
    struct daemon *daemon = workspace->daemon;
    while (!attachment->is_over)
        await_change(workspace);
    for (struct run *run;
         (run = runs_find(workspace, number)) && run->attach_event < 0 && !run->ended;)
        await_change(workspace);
    workspace_close(workspace);
    AUTO_BUF struct buf unsent = attachment->unsent;
    TRY(write_all(attachment->client.socket, unsent.data, unsent.length) < 0 ? -ECONNRESET : 0);
    return daemon->closing ? -ECONNRESET : store_sync(daemon->store);
}

int run_attach(const struct caller *caller, const struct run_record *record,
               struct run_client client, struct terminal terminal)
{
    struct attachment attachment = {.client = client, .terminal = terminal};
    struct workspace *workspace;
    if (!record->attachable)
        return FAIL_HINT(caller->error, -EINVAL,
                         phrase("snapfs logs -f r%lld follows its output", record->number).text,
                         "r%lld was not started by snapfs agent", record->number);
    if (!run_open_live(caller->daemon, record, &workspace))
        return store_sync(caller->daemon->store);
    attachment.is_over = !offer(workspace, record->number, &attachment);
    return await_detachment(workspace, record->number, &attachment);
}

int run_detach_attached(struct run *run, struct run_client client, struct terminal terminal)
{
    struct attachment attachment = {.client = client, .terminal = terminal};
    struct workspace *workspace = run->workspace;
    json_int_t number = run->number;
    workspace_hold(workspace);
    mutex_lock(&workspace->lock);
    if (run->waiting) /* a client that was quicker */
        run->waiting->is_over = true;
    run->waiting = &attachment;
    mutex_unlock(&workspace->lock);
    int r = run_detach(run);
    mutex_lock(&workspace->lock);
    return await_detachment(workspace, number, &attachment) ?: r;
}

struct attachment *attachment_take(struct run *run, bool last)
{
    GUARD(&run->workspace->lock);
    eventfd_read(run->attach_event, &(eventfd_t){0});
    if (last)
        close_fd(&run->attach_event);
    pthread_cond_broadcast(&run->workspace->run_ended);
    return STEAL(run->waiting);
}

void attachment_end(struct run *run, struct attachment *attachment)
{
    GUARD(&run->workspace->lock);
    if (attachment)
        attachment->is_over = true;
    pthread_cond_broadcast(&run->workspace->run_ended);
}
