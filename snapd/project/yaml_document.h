/* A YAML file, with errors that name the line. A scalar stays the text that was written. */
#pragma once

#include "fs/base/buf.h"

#include <yaml.h>

struct document {
    const char *name; /* for messages */
    struct error *error;
    yaml_document_t native;
    bool is_loaded;
};

/* `name` and `error` are set. The root is NULL if the file is empty. */
int document_load(struct document *document, const struct buf *text, const yaml_node_t **root);
void document_release(struct document *document);

/* Sets a message that starts with a file and a line, and yields -EINVAL. */
#define FAIL_AT(error, file, line, format, ...) \
    FAIL(error, -EINVAL, "%s:%zu: " format, file, line, ##__VA_ARGS__)
#define FAIL_NODE(document, node, ...) \
    FAIL_AT((document)->error, (document)->name, node_line(node), __VA_ARGS__)

static inline size_t node_line(const yaml_node_t *node)
{
    return node->start_mark.line + 1;
}

/* Whether it was left out, or is ~ or null. */
bool node_is_null(const yaml_node_t *node);

/* In these, `what` is the key that the node is the value of. The document owns the text. */
int node_text(struct document *document, const yaml_node_t *node, const char *what,
              const char **out);
int node_flag(struct document *document, const yaml_node_t *node, const char *what, bool *out);

DEFINE_ARRAY(nodes, const yaml_node_t *);

/* A scalar stands for a list of one. */
int node_items(struct document *document, const yaml_node_t *node, const char *what,
               struct nodes *out);

struct pair {
    const char *name;
    const yaml_node_t *key, *value;
};

DEFINE_ARRAY(pairs, struct pair);

/* Includes what << merges in. A key that is given twice is an error. */
int node_pairs(struct document *document, const yaml_node_t *node, const char *what,
               struct pairs *out);
