/* Maven's files. An element that holds only text is a setting. Attributes mean nothing there. */
#include "fs/base/glob.h"
#include "snapd/toolchains/redact.h"

#include <expat.h>

#define PRIVATE_ELEMENTS "@(proxies|httpHeaders|httpConfiguration)"

/* Maven stops at this as it stops at the user's file, and the run gets nothing of that. */
#define UNREADABLE "<snapfs could not read this file on the host\n"

struct xml_reader {
    const struct redactor *redactor;
    struct buf out, text;
    size_t start;    /* of the last opening tag, in `out` */
    unsigned hidden; /* the depth within a private element */
    bool is_leaf;
    int failure;
};

static int open_element(struct xml_reader *reader, const char *name)
{
    reader->hidden += reader->hidden || pattern_matches(PRIVATE_ELEMENTS, name);
    reader->start = reader->out.length;
    reader->is_leaf = true;
    buf_resize(&reader->text, 0);
    return reader->hidden ? 0 : buf_printf(&reader->out, "<%s>", name);
}

static int add_escaped(const char *text, struct buf *out)
{
    for (; *text; text++)
        TRY(strchr("<>&", *text) ? buf_printf(out, "&#%d;", *text) : buf_add(out, text, 1));
    return 0;
}

static int close_element(struct xml_reader *reader, const char *name)
{
    AUTO_BUF struct buf kept = {0};
    bool is_leaf = reader->is_leaf;
    reader->is_leaf = false;
    if (reader->hidden) {
        reader->hidden--;
        return 0;
    }
    const char *value = buf_text(&reader->text) + strspn(buf_text(&reader->text), " \t\n");
    if (is_leaf && !TRY(redact_value(reader->redactor, name, value, &kept))) {
        buf_resize(&reader->out, reader->start);
        return 0;
    }
    return add_escaped(buf_text(&kept), &reader->out) ?: buf_printf(&reader->out, "</%s>\n", name);
}

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    struct xml_reader *reader = context;
    reader->failure = reader->failure ?: open_element(reader, name);
}

static void on_end(void *context, const char *name)
{
    struct xml_reader *reader = context;
    reader->failure = reader->failure ?: close_element(reader, name);
}

static void on_text(void *context, const char *text, int length)
{
    struct xml_reader *reader = context;
    reader->failure = reader->failure ?: buf_add(&reader->text, text, (size_t)length);
}

int redact_xml(const struct redactor *redactor, const char *text, struct buf *out)
{
    struct xml_reader reader = {.redactor = redactor};
    XML_Parser parser = XML_ParserCreate(NULL);
    if (!parser)
        return -ENOMEM;
    XML_SetUserData(parser, &reader);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    text += strspn(text, " \t\r\n");
    bool is_valid = XML_Parse(parser, text, (int)strlen(text), XML_TRUE) == XML_STATUS_OK;
    XML_ParserFree(parser);
    int r =
        reader.failure ?: buf_printf(out, "%s\n", is_valid ? buf_text(&reader.out) : UNREADABLE);
    buf_free(&reader.out);
    buf_free(&reader.text);
    return r;
}
