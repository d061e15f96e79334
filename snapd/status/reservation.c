#include "snapd/status/reservation.h"

#include "fs/base/lock.h"

#include <fcntl.h>
#include <poll.h>

struct reservation {
    int socket; /* a duplicate, which outlasts the request */
    struct strings names;
};

static struct mutex lock;
static ARRAY(struct reservation) reservations; /* lock */

static void reservation_release(struct reservation *reservation)
{
    close_fd(&reservation->socket);
    strings_free(&reservation->names);
}

static void drop_ended(void)
{
    for (size_t i = reservations.count; i-- > 0;) {
        if (poll(&(struct pollfd){reservations.items[i].socket, POLLRDHUP, 0}, 1, 0) <= 0)
            continue;
        reservation_release(&reservations.items[i]);
        ARRAY_REMOVE(&reservations, i, 1);
    }
}

int reservation_add(int socket, const struct strings *names)
{
    AUTO(reservation_release)
    struct reservation reservation = {.socket = fcntl(socket, F_DUPFD_CLOEXEC, 0)};
    TRY(reservation.socket < 0 ? last_error() : strings_add_all(&reservation.names, names));
    GUARD(&lock);
    drop_ended();
    TRY(ARRAY_APPEND(&reservations, &reservation, 1));
    reservation = (struct reservation){.socket = -1};
    return 0;
}

bool reservation_covers(const char *name)
{
    GUARD(&lock);
    drop_ended();
    ARRAY_EACH (reservation, &reservations)
        if (strings_contain(&reservation->names, name))
            return true;
    return false;
}
