#include "client/serve/strangers.h"

#include "client/serve/settings.h"
#include "fs/base/lock.h"

#include <sys/socket.h>

enum {
    STRANGERS_MAX = CONNECTIONS_MAX / 4 /* beyond this the oldest is closed */
};

struct stranger {
    int socket;
    int64_t since;
};

static struct mutex strangers_lock;
static ARRAY(struct stranger) strangers; /* the oldest first */

void strangers_forget(int socket)
{
    GUARD(&strangers_lock);
    for (size_t i = strangers.count; i-- > 0;)
        if (strangers.items[i].socket == socket)
            ARRAY_REMOVE(&strangers, i, 1);
}

void strangers_close_overdue(void)
{
    GUARD(&strangers_lock);
    while (
        strangers.count > STRANGERS_MAX ||
        (strangers.count && clock_steady() - strangers.items->since > STRANGER_SECONDS * SECOND)) {
        shutdown(strangers.items->socket, SHUT_RDWR);
        ARRAY_REMOVE(&strangers, 0, 1);
    }
}

void strangers_add(int socket)
{
    strangers_close_overdue();
    GUARD(&strangers_lock);
    ARRAY_PUSH(&strangers, (struct stranger){socket, clock_steady()});
}
