#include "snapd/project/yaml_document.h"

#include <strings.h>

#define NO_BREAK_SPACE "\xc2\xa0"

enum {
    NESTING_LIMIT = 32, /* libyaml's time grows with the square of the depth */
    PAIRS_LIMIT = 1000, /* of one mapping, with all that is merged into it */
};

/* An error in the encoding has only an offset. */
static size_t line_of_problem(const yaml_parser_t *parser, const struct buf *text)
{
    size_t line = 1;
    if (parser->error != YAML_READER_ERROR)
        return parser->problem_mark.line + 1;
    for (size_t i = 0; i < parser->problem_offset && i < text->length; i++)
        line += text->data[i] == '\n';
    return line;
}

static int explain(struct document *document, const yaml_parser_t *parser, const struct buf *text)
{
    if (parser->error == YAML_MEMORY_ERROR)
        return -ENOMEM;
    int r = FAIL_AT(document->error, document->name, line_of_problem(parser, text),
                    "this is not YAML: %s", parser->problem);
    if (parser->error == YAML_READER_ERROR)
        error_hint(document->error, "save it as UTF-8");
    else if (strstr(buf_text(text), NO_BREAK_SPACE))
        error_hint(document->error,
                   "it has a no-break space, which YAML does not treat as a space");
    else if (parser->context)
        error_hint(document->error,
                   "that was %s from line %zu; indent with spaces, and quote text that has \": \" "
                   "or starts with a symbol",
                   parser->context, parser->context_mark.line + 1);
    return r;
}

static int start_parser(yaml_parser_t *parser, const struct buf *text)
{
    if (!yaml_parser_initialize(parser))
        return -ENOMEM;
    yaml_parser_set_input_string(parser, (const unsigned char *)buf_text(text), text->length);
    return 0;
}

/* To YAML, the ! that starts a shell command or a pattern is a tag, and no part of the text. */
static bool has_local_tag(const yaml_event_t *event)
{
    return event->type == YAML_SCALAR_EVENT && event->data.scalar.tag &&
           *event->data.scalar.tag == '!';
}

static int check_shape(struct document *document, const struct buf *text)
{
    AUTO(yaml_parser_delete) yaml_parser_t parser = {0};
    TRY(start_parser(&parser, text));
    for (int depth = 0, documents = 0;;) {
        AUTO(yaml_event_delete) yaml_event_t event = {0};
        if (!yaml_parser_parse(&parser, &event))
            return explain(document, &parser, text);
        size_t line = event.start_mark.line + 1;
        bool opens =
            event.type == YAML_SEQUENCE_START_EVENT || event.type == YAML_MAPPING_START_EVENT;
        depth += opens;
        depth -= event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT;
        documents += event.type == YAML_DOCUMENT_START_EVENT;
        if (event.type == YAML_STREAM_END_EVENT)
            return 0;
        if (has_local_tag(&event))
            return FAIL_AT(document->error, document->name, line,
                           "text that starts with ! needs quotes");
        if (depth > NESTING_LIMIT)
            return FAIL_AT(document->error, document->name, line, "this is nested over %d deep",
                           NESTING_LIMIT);
        if (documents > 1 &&
            (opens || (event.type == YAML_SCALAR_EVENT && event.data.scalar.length)))
            return FAIL_AT(document->error, document->name, line,
                           "this is a second document; remove the --- before it");
    }
}

int document_load(struct document *document, const struct buf *text, const yaml_node_t **root)
{
    AUTO(yaml_parser_delete) yaml_parser_t parser = {0};
    TRY(check_shape(document, text) ?: start_parser(&parser, text));
    if (!yaml_parser_load(&parser, &document->native))
        return explain(document, &parser, text);
    document->is_loaded = true;
    *root = yaml_document_get_root_node(&document->native);
    return 0;
}

void document_release(struct document *document)
{
    if (document->is_loaded)
        yaml_document_delete(&document->native);
}

static bool is_plain_word(const yaml_node_t *node, const char *const *words)
{
    if (node->type != YAML_SCALAR_NODE || node->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return false;
    while (*words && strcasecmp(*words, (const char *)node->data.scalar.value) != 0)
        words++;
    return *words;
}

bool node_is_null(const yaml_node_t *node)
{
    return !node || is_plain_word(node, STRING_LIST("", "~", "null"));
}

static int refuse_type(struct document *document, const yaml_node_t *node, const char *what,
                       const char *wanted)
{
    return FAIL_NODE(document, node, "%s must be %s, and this is %s", what, wanted,
                     node->type == YAML_MAPPING_NODE    ? "a mapping"
                     : node->type == YAML_SEQUENCE_NODE ? "a list"
                     : node_is_null(node)               ? "empty"
                                                        : "text");
}

int node_text(struct document *document, const yaml_node_t *node, const char *what,
              const char **out)
{
    if (node->type != YAML_SCALAR_NODE)
        return refuse_type(document, node, what, "text");
    *out = (const char *)node->data.scalar.value;
    return strlen(*out) == node->data.scalar.length
               ? 0
               : FAIL_NODE(document, node, "%s holds a NUL", what);
}

int node_flag(struct document *document, const yaml_node_t *node, const char *what, bool *out)
{
    *out = is_plain_word(node, STRING_LIST("true", "yes", "on"));
    return *out || is_plain_word(node, STRING_LIST("false", "no", "off"))
               ? 0
               : refuse_type(document, node, what, "true or false");
}

static const yaml_node_t *node_at(struct document *document, int index)
{
    return yaml_document_get_node(&document->native, index);
}

int node_items(struct document *document, const yaml_node_t *node, const char *what,
               struct nodes *out)
{
    if (node->type == YAML_MAPPING_NODE)
        return refuse_type(document, node, what, "a list");
    if (node->type == YAML_SCALAR_NODE)
        return node_is_null(node) ? 0 : ARRAY_PUSH(out, node);
    for (const yaml_node_item_t *item = node->data.sequence.items.start;
         item < node->data.sequence.items.top; item++)
        TRY(ARRAY_PUSH(out, node_at(document, *item)));
    return 0;
}

static const struct pair *find_pair(const struct pairs *pairs, const char *name)
{
    ARRAY_EACH (pair, pairs)
        if (strcmp(pair->name, name) == 0)
            return pair;
    return NULL;
}

/* Adds a mapping's own keys, unless an earlier one had them, and lists those that it merges. */
static int add_pairs(struct document *document, const yaml_node_t *node, struct pairs *out,
                     struct nodes *merged)
{
    size_t earlier = out->count;
    for (const yaml_node_pair_t *each = node->data.mapping.pairs.start;
         each < node->data.mapping.pairs.top; each++) {
        struct pair pair = {NULL, node_at(document, each->key), node_at(document, each->value)};
        TRY(node_text(document, pair.key, "a key", &pair.name));
        const struct pair *twin = find_pair(out, pair.name);
        if (twin && twin >= out->items + earlier)
            return FAIL_NODE(document, pair.key, "\"%s\" is on line %zu already", pair.name,
                             node_line(twin->key));
        if (out->count + merged->count > PAIRS_LIMIT)
            return FAIL_NODE(document, pair.key, "a mapping has at most %d keys", PAIRS_LIMIT);
        if (!is_plain_word(pair.key, STRING_LIST("<<")))
            TRY(twin ? 0 : ARRAY_PUSH(out, pair));
        else if (pair.value->type == YAML_MAPPING_NODE)
            TRY(ARRAY_PUSH(merged, pair.value));
        else
            TRY(node_items(document, pair.value, "<<", merged));
    }
    return 0;
}

int node_pairs(struct document *document, const yaml_node_t *node, const char *what,
               struct pairs *out)
{
    AUTO_ARRAY struct nodes mappings = {0};
    TRY(node_is_null(node) ? 0 : ARRAY_PUSH(&mappings, node));
    for (size_t i = 0; i < mappings.count; i++) {
        if (mappings.items[i]->type != YAML_MAPPING_NODE)
            return refuse_type(document, mappings.items[i], i ? "<<" : what, "a mapping of keys");
        TRY(add_pairs(document, mappings.items[i], out, &mappings));
    }
    return 0;
}
