/*
 * Functions return 0 or a negative errno. One that knows more than the errno says also fills in a
 * `struct error`, which travels to the user unchanged.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>

/*
 * Walks by path go as deep as PATH_MAX can reach, and then give -ETOODEEP, which no system call
 * does.
 */
#define DEPTH_LIMIT 2048
#define ETOODEEP ELNRNG

#define PRINTF_LIKE(n) __attribute__((format(printf, n, (n) + 1)))

struct error {
    char message[4608]; /* what failed, and on what; has room for a whole path */
    char hint[512];     /* what to do about it; may be empty */
    const char *detail; /* for programs, where the errno says too little: a literal, or NULL */
};

void error_format(struct error *error, int cause, const char *format, ...) PRINTF_LIKE(3);
void error_hint(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* Sets the message and yields `result`, a negative errno. */
#define FAIL(error, result, ...) (error_format(error, 0, __VA_ARGS__), (result))

/* The same, with a fixed hint. */
#define FAIL_HINT(error, result, hint, ...) \
    (error_format(error, 0, __VA_ARGS__), error_hint(error, "%s", hint), (result))

/* The same as FAIL, with the errno's own words after the message. */
#define FAIL_ERRNO(error, result, ...)              \
    ({                                              \
        int failure_ = (result);                    \
        error_format(error, failure_, __VA_ARGS__); \
        failure_;                                   \
    })

/* Adds a detail to one of those. docs/protocol.md lists the values. */
#define WITH_DETAIL(error, word, failure) \
    ({                                    \
        int detailed_ = (failure);        \
        (error)->detail = (word);         \
        detailed_;                        \
    })

/* For a call whose object need not exist. */
static inline int ok_if_missing(int result)
{
    return result == -ENOENT ? 0 : result;
}

/* Whether a lookup by path found nothing there, or no directory on the way. */
static inline bool is_missing_path(int result)
{
    return result == -ENOENT || result == -ENOTDIR;
}

/* Turns the result of a lookup into 1 if it succeeded, 0 for -ENOENT, or another error. */
static inline int was_found(int result)
{
    return result < 0 ? ok_if_missing(result) : 1;
}

/* The words for a negative errno. -EBADMSG means stored data that fails its checksum. */
const char *error_text(int result);
