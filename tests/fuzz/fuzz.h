/* What the fuzz targets share. Each target is its own program; tools/fuzz builds and runs them. */
#pragma once

#include "fs/base/bytes.h"
#include "snapd/core/daemon.h"

#define CHECK(condition) ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, #condition, "false"))

#define MUST(call)                                                      \
    ({                                                                  \
        __auto_type must_ = (call);                                     \
        if (must_ < 0)                                                  \
            fail_at(__FILE__, __LINE__, #call, error_text((int)must_)); \
        must_;                                                          \
    })

_Noreturn void fail_at(const char *file, int line, const char *what, const char *why);

/* Each target defines these two. The first calls add_seed(), and runs if $SNAPFS_SEEDS is set. */
void make_seeds(void);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerInitialize(int *argc, char ***argv);

/* Writes a first input to the directory $SNAPFS_SEEDS. */
void add_seed(const void *bytes, size_t length);

/*
 * These lie below $TMPDIR, or else /dev/shm, and are made anew now and then to bound their size.
 * So call one of them once for each input, and keep nothing of it for the next.
 */
struct store *scratch_store(void);

/*
 * The workspace "ws" has the files a, d/b and link, the labels v1 and v2, and the run r1. "fix-1"
 * is a fork of ws@v1. No input sees what another changed, so a failure repeats from one file.
 */
struct daemon *scratch_daemon(void);
