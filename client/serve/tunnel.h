/* A connection that has switched protocols, as a WebSocket has. Its bytes pass on unread. */
#pragma once

#include "client/serve/job.h"

/* Once this response is sent, the tunnel takes over `*job`. */
struct MHD_Response *tunnel_response(struct job **job);
