/* The connections that have yet to show a key or a token. They must not fill the server. */
#pragma once

void strangers_add(int socket);

/* Call it when the connection has shown one, and before its socket is closed. */
void strangers_forget(int socket);

void strangers_close_overdue(void);
