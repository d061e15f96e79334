/* The lines of a patch. A copy of a reader looks ahead without moving the original. */
#pragma once

#include "fs/text/text.h"

#include <inttypes.h>

#define BLANKS " \t\r\n"
#define NO_BREAK_SPACE "\xc2\xa0"

struct patch_reader {
    struct text *text;
    uint64_t at;   /* the start of the next line */
    bool crlf;     /* the file's header has it, so every line has been given one */
    bool enclosed; /* between `*** Begin Patch` and `*** End Patch` */
    struct error *error;
};

/* Gives the text as UTF-8 with newlines: itself, or `converted`, whose bytes are put in `spool`. */
int reader_open(struct patch_reader *reader, struct spool *spool, struct text *converted);

static inline bool reader_at_end(const struct patch_reader *reader)
{
    return reader->at == reader->text->size;
}

/* The next line, without its ending. */
struct slice reader_line(const struct patch_reader *reader);
bool reader_sees(const struct patch_reader *reader, const char *lead);

/* Whether the next line starts with any of a list that ends in NULL. */
bool reader_sees_any(const struct patch_reader *reader, const char *const *leads);
#define READER_SEES_ANY(reader, ...) reader_sees_any(reader, STRING_LIST(__VA_ARGS__))

/* Takes the next line if it starts with `lead`, and gives the rest of it. `rest` may be NULL. */
bool reader_take(struct patch_reader *reader, const char *lead, struct slice *rest);

bool reader_sees_empty(const struct patch_reader *reader);
bool reader_sees_blank(const struct patch_reader *reader); /* empty, or nothing but blanks */
struct patch_reader reader_past_line(struct patch_reader reader);
struct patch_reader reader_past_empty(struct patch_reader reader);

/* The number of the line that starts at `at`. */
uint64_t reader_line_number(const struct patch_reader *reader, uint64_t at);

#define PATCH_MALFORMED_AT(reader, at, hint, what)                                \
    FAIL_HINT((reader)->error, -EINVAL, hint, "line %" PRIu64 " of the patch %s", \
              reader_line_number(reader, at), what)
#define REMAKE_HINT "make it again with git diff or diff -u"
#define MISFIT_HINT "make the patch against this version"

#define PATCH_COLOURED_AT(reader, at)                                  \
    PATCH_MALFORMED_AT(reader, at, "make it again with --color=never", \
                       "has a terminal's colour codes")
#define PATCH_NO_BREAK_AT(reader, at)                                       \
    PATCH_MALFORMED_AT(reader, at, "make it a plain space, or take it out", \
                       "has a no-break space (U+00A0)")

/* About the next line. */
#define PATCH_MALFORMED(reader, what) PATCH_MALFORMED_AT(reader, (reader)->at, REMAKE_HINT, what)
