/* The little that is needed of XML: the text of elements. */
#pragma once

#include "fs/base/buf.h"

/* Is called as each element ends, with its text if it has no children. */
typedef int xml_visitor(void *context, const char *element, const char *text);

/* Returns -EPROTO for what is not well-formed, or has a DTD. */
int xml_read(const struct buf *document, xml_visitor *visit, void *context);
