/*
 * The annex follows the tape in the same file, and only the tracer maps it. It holds what must not
 * be stored with the tape: the services' variables, and the bytes that came from outside.
 */
#pragma once

#include "snapd/init/protocol/tape.h"

enum {
    ANNEX_SERVICES = 100,
    ANNEX_TEXTS = 8 << 20,
    ANNEX_REPLIES = 256 << 20,
};

/* Where the output of a recorded service goes, with its name. An image's /run would store it. */
#define SERVICE_LOGS_NAME ".snapfs-services"
#define SERVICE_LOGS "/dev/shm/" SERVICE_LOGS_NAME

/* Strings that follow each other in `texts`. */
struct annex_list {
    uint32_t at, count;
};

struct annex_service {
    struct annex_list name, directory; /* of one string each */
    struct annex_list command, probe, variables;
    bool depends_on[ANNEX_SERVICES];
    int64_t ready_timeout; /* in nanoseconds; 0 is none */
    uint16_t ready_port;
    bool is_task, lingers;
    int32_t pid, probe_pid; /* set in the sandbox */
};

struct annex_header {
    uint32_t service_count;
    uint32_t stops_services; /* when the command has ended */
    uint32_t logs_outside;
    uint32_t replies_length;

    /* Set in the sandbox. */
    uint32_t is_forked;      /* each service has its processes */
    uint32_t failed_service; /* counted from 1, or 0 */
    char failure[256];
};

struct annex {
    struct annex_header header;
    struct annex_service services[ANNEX_SERVICES];
    char texts[ANNEX_TEXTS];
    char replies[ANNEX_REPLIES];
};

#define ANNEX_OFFSET(member) (TAPE_SIZE + offsetof(struct annex, member))
