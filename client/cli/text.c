#include "client/cli/text.h"

#include "client/flows/command_line.h"
#include "fs/base/bytes.h"
#include "fs/base/utf8.h"

#include <stdarg.h>
#include <string.h>
#include <time.h>

static bool is_control(const unsigned char *at, size_t length)
{
    return length == 1 ? *at < ' ' || *at == 0x7f : at[0] == 0xc2 && at[1] < 0xa0;
}

static void put_escaped(FILE *stream, const char *bytes, size_t length, bool keeps_layout)
{
    for (const char *at = bytes, *end = bytes + length; at < end;) {
        size_t step = utf8_length(at, (size_t)(end - at));
        bool lays_out =
            *at == '\n' || *at == '\t' || (*at == '\r' && at + 1 < end && at[1] == '\n');
        if ((keeps_layout && lays_out) || (step && !is_control((const unsigned char *)at, step))) {
            fwrite(at, 1, step, stream);
            at += step;
        } else if (*at++ == '\n') {
            fputs("\\n", stream);
        } else {
            fprintf(stream, "\\x%02x", (unsigned char)at[-1]);
        }
    }
}

void put_text(FILE *stream, const char *text)
{
    if (text)
        put_escaped(stream, text, strlen(text), false);
}

void put_detail(const char *before, const char *text)
{
    if (text) {
        fputs(before, stdout);
        put_text(stdout, text);
    }
}

void put_output(FILE *stream, const char *bytes, size_t length)
{
    put_escaped(stream, bytes, length, true);
}

/* The length of the start of a character, or of a CR LF, that some bytes end with. */
static size_t unfinished_length(const char *bytes, size_t length)
{
    if (length && bytes[length - 1] == '\r')
        return 1;
    for (size_t tail = 1; tail < 4 && tail <= length; tail++)
        if ((unsigned char)bytes[length - tail] >= 0xc0)
            return utf8_length(bytes + length - tail, tail) ? 0 : tail;
    return 0;
}

void put_finished_output(FILE *stream, struct buf *pending)
{
    size_t length = pending->length - unfinished_length(buf_text(pending), pending->length);
    put_output(stream, buf_text(pending), length);
    buf_remove(pending, 0, length);
    fflush(stream);
}

static void put_formatted(FILE *stream, const char *lead, const char *format, va_list arguments)
{
    char *line;
    if (vasprintf(&line, format, arguments) < 0)
        line = NULL;
    fputs(lead, stream);
    put_text(stream, line ?: error_text(-ENOMEM));
    fputc('\n', stream);
    free(line);
}

void put_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    put_formatted(stdout, "", format, arguments);
    va_end(arguments);
}

void remark(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    put_formatted(stderr, "snapfs: ", format, arguments);
    va_end(arguments);
}

void put_error(const char *lead, const json_t *answer)
{
    const json_t *error = json_object_get(answer, "error");
    const char *hint = json_text(error, "hint") ?: "";
    const char *message = json_text(error, "message") ?: error_text(-ENOMEM);
    size_t length =
        strcspn(message, strcmp(json_text(error, "code") ?: "", "build") == 0 ? "\n" : "");
    if (message[length]) { /* the failed step's output */
        put_output(stderr, message + length + 1, strlen(message + length + 1));
        fputc('\n', stderr);
    }
    remark("%s%.*s%s%s", lead, (int)length, message, *hint ? "; " : "", hint);
}

void remark_notices(const json_t *result)
{
    JSON_EACH (notice, json_object_get(result, "notices"))
        remark("%s", json_string_value(notice));
}

struct phrase size_text(json_int_t bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        size /= 1024;
    return phrase("%.*f %s", unit > 0, size, units[unit]);
}

int widest(const json_t *rows, const char *key, const char *heading)
{
    size_t width = strlen(heading);
    JSON_EACH (item, rows)
        width = max_u64(width, strlen(json_text(item, key) ?: ""));
    return (int)width;
}

static bool read_time(const char *utc, time_t *out)
{
    struct tm parts = {0};
    if (!utc || !strptime(utc, "%FT%T", &parts))
        return false;
    *out = timegm(&parts);
    return true;
}

void put_time(FILE *stream, const char *utc)
{
    time_t then;
    char text[32] = "?";
    if (read_time(utc, &then))
        strftime(text, sizeof(text), "%F %T", localtime_r(&then, &(struct tm){0}));
    fputs(text, stream);
}

struct phrase span_text(json_int_t seconds)
{
    json_int_t minutes = seconds / 60, hours = minutes / 60;
    return hours >= 48    ? phrase("%lldd", hours / 24)
           : hours >= 2   ? phrase("%lldh", hours)
           : minutes >= 2 ? phrase("%lldm", minutes)
                          : phrase("%llds", seconds > 0 ? seconds : 0);
}

struct phrase age_text(const char *utc)
{
    time_t then;
    return read_time(utc, &then) ? span_text(time(NULL) - then) : phrase("?");
}

void put_words(FILE *stream, const json_t *words)
{
    AUTO_BUF struct buf line = {0};
    put_text(stream, command_line_quote(words, &line) < 0 ? error_text(-ENOMEM) : line.data);
}

bool is_capable_terminal(FILE *stream)
{
    return isatty(fileno(stream)) && strcmp(getenv("TERM") ?: "", "dumb") != 0;
}

bool wants_colour(FILE *stream)
{
    return is_capable_terminal(stream) && !*(getenv("NO_COLOR") ?: "");
}
