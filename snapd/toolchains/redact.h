/* A tool's settings, less its credentials, its proxies, and the comments that may hold old ones. */
#pragma once

#include "fs/base/buf.h"

enum syntax {
    SYNTAX_NPMRC,    /* key=value */
    SYNTAX_YARNRC,   /* key value */
    SYNTAX_INI,      /* key = value or key: value, which goes on in indented lines */
    SYNTAX_YAML,     /* block mappings and sequences of scalars */
    SYNTAX_VERSIONS, /* tools and their versions, which may be hashes */
    SYNTAX_TOML,
    SYNTAX_XML,
};

struct redactor {
    /* Has the last word on each value that holds no credential. Returns 1 to keep it. */
    int (*admits)(const void *context, const char *key, const char *value);
    const void *context;
};

/* Appends what remains of a text. */
int redact(const struct redactor *redactor, enum syntax syntax, const char *text, struct buf *out);

/* Returns 1 with what remains of one value, which has no quotes, or 0 if the setting must go. */
int redact_value(const struct redactor *redactor, const char *key, const char *value,
                 struct buf *out);

/* Returns 1 if a text plainly holds a token. */
int redact_finds_token(const char *text);

/* For the syntaxes' own files. */
bool redact_key_is_secret(const char *key);
int redact_urls(const char *text, struct buf *out);
int redact_lines(const struct redactor *redactor, enum syntax syntax, const char *text,
                 struct buf *out);
int redact_toml(const struct redactor *redactor, const char *text, struct buf *out);
int redact_xml(const struct redactor *redactor, const char *text, struct buf *out);
