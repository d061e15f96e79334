#include "snapd/remote/xml.h"

#include <expat.h>
#include <limits.h>

struct reader {
    XML_Parser parser;
    xml_visitor *visit;
    void *context;
    struct buf text;
    int failure;
};

static void check(struct reader *reader, int result)
{
    if (result < 0 && !reader->failure) {
        reader->failure = result;
        XML_StopParser(reader->parser, XML_FALSE);
    }
}

static void on_start(void *context, const char *element, const char **attributes)
{
    (void)element;
    (void)attributes;
    buf_resize(&((struct reader *)context)->text, 0);
}

static void on_text(void *context, const char *text, int length)
{
    struct reader *reader = context;
    check(reader, buf_add(&reader->text, text, (size_t)length));
}

static void on_end(void *context, const char *element)
{
    struct reader *reader = context;
    if (!reader->failure)
        check(reader, reader->visit(reader->context, element, buf_text(&reader->text)));
    buf_resize(&reader->text, 0);
}

/* With no DTD there are no entities to expand. */
static void on_doctype(void *context, const char *name, const char *system, const char *public,
                       int internal)
{
    (void)name;
    (void)system;
    (void)public;
    (void)internal;
    check(context, -EPROTO);
}

int xml_read(const struct buf *document, xml_visitor *visit, void *context)
{
    struct reader reader = {.parser = XML_ParserCreate(NULL), .visit = visit, .context = context};
    if (!reader.parser)
        return -ENOMEM;
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader.parser, on_text);
    XML_SetStartDoctypeDeclHandler(reader.parser, on_doctype);
    bool whole = document->length <= INT_MAX &&
                 XML_Parse(reader.parser, buf_text(document), (int)document->length, XML_TRUE) ==
                     XML_STATUS_OK;
    XML_ParserFree(reader.parser);
    buf_free(&reader.text);
    return reader.failure ?: whole ? 0 : -EPROTO;
}
