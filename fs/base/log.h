/* The daemon's log: one JSON object a line, on standard error. */
#pragma once

#include "fs/base/error.h"

/*
 * Sends standard error to a file, which moves to NAME.1 when it is large. Call it before there are
 * threads.
 */
void log_to_file(int directory, const char *name);

/* `fields` are names and values in turn, up to a NULL name. A NULL value is left out. */
void log_fields(const char *event, const char *const *fields);

#define LOG_EVENT(event, ...) log_fields(event, (const char *const[]){__VA_ARGS__, NULL})

/* An event of the kind "note", with a message. */
void log_line(const char *format, ...) PRINTF_LIKE(1);
