/* Text for people. */
#pragma once

#include "client/proto/json.h"
#include "fs/base/phrase.h"

#include <stdio.h>

/* Escaped, so that a workspace's names cannot act on a terminal. `text` may be NULL. */
void put_text(FILE *stream, const char *text);

/* Prints `before` and the escaped text, unless that is NULL. */
void put_detail(const char *before, const char *text);

/* Formats a line, escapes all of it, and writes it to standard output. */
void put_line(const char *format, ...) PRINTF_LIKE(1);

/* The same to standard error, after "snapfs: ". */
void remark(const char *format, ...) PRINTF_LIKE(1);

/* Escapes a file's content or a run's output, but keeps its newlines and tabs. */
void put_output(FILE *stream, const char *bytes, size_t length);

/* The same, for output that comes in pieces. What may go on in the next piece stays in `pending`.
 */
void put_finished_output(FILE *stream, struct buf *pending);

/* Remarks on each of a result's "notices". */
void remark_notices(const json_t *result);

/* Writes the message and hint of an {"error"} object to standard error, as one line. */
void put_error(const char *lead, const json_t *answer);

/* Writes a time in the local zone. */
void put_time(FILE *stream, const char *utc);

/* Such as "45s", "12m", "3h" or "20d": a length of time, or how long ago a time was. */
struct phrase span_text(json_int_t seconds);
struct phrase age_text(const char *utc);

struct phrase size_text(json_int_t bytes);

/* The width of a table's column. */
int widest(const json_t *rows, const char *key, const char *heading);

/* Writes strings as a shell would need them, with spaces between. */
void put_words(FILE *stream, const json_t *words);

#define BOLD "\033[1m"
#define RED "\033[31m"
#define GREEN "\033[32m"
#define CYAN "\033[36m"

/* Whether a stream is a terminal that takes escape sequences. */
bool is_capable_terminal(FILE *stream);

/* The same, unless NO_COLOR forbids it. */
bool wants_colour(FILE *stream);

/* These give the code if `colour`, else "". */
static inline const char *paint(bool colour, const char *code)
{
    return colour ? code : "";
}

static inline const char *unpaint(bool colour)
{
    return paint(colour, "\033[m");
}

static inline const char *plural(json_int_t count)
{
    return count == 1 ? "" : "s";
}
