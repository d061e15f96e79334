/*
 * These files have no fixed set of keys, so a value is judged by its key's name and by its looks.
 * A URL is never dropped for a token in its path: the tool would then turn to the public registry,
 * and might install a stranger's package of the same name.
 */
#include "snapd/toolchains/redact.h"

#include "fs/base/glob.h"
#include "fs/base/utf8.h"
#include "fs/merge/content.h"
#include "fs/secrets/tokens.h"
#include "snapd/toolchains/managers.h"

#define SECRET_KEYS                                                                                \
    "*@(@(auth|token|pass|secret|credential|key|pwd|login|username|cookie|session|header|webhook|" \
    "proxy)*|dsn|otp|_pat)"
#define HARMLESS_KEYS                                                               \
    "@(*:registry|GO?(NO)PROXY|*author?(s)?([-._]@(name|email|url))|*[-._]version|" \
    "!(*@(webhook|proxy|secret)*)[-._]@(ur[li]|host|port|timeout))"
/* Their values look generated, but are commits, certificates and public keys. */
#define PUBLIC_KEYS "@(rev|tag|branch|ca?([!a-z]?)|GOSUMDB)"
#define BOOLEANS "@(true|false|yes|no|on|off)"
#define REFERENCE "${+([a-z0-9_.])}"

bool redact_key_is_secret(const char *key)
{
    return (pattern_matches(SECRET_KEYS, key) && !pattern_matches(HARMLESS_KEYS, key)) ||
           (strchr(key, '/') && tokens_random_word(key, strchr(key, '\0')).length);
}

static int remove_tokens(const char *text, bool settings, struct buf *out)
{
    return tokens_remove(&(struct buf){(char *)text, strlen(text), 0}, settings, out);
}

int redact_urls(const char *text, struct buf *out)
{
    return remove_tokens(text, false, out);
}

int redact_finds_token(const char *text)
{
    AUTO_BUF struct buf rest = {0};
    return remove_tokens(text, true, &rest) ?: rest.length < strlen(text);
}

/* The start of the word that `at` is in. */
static const char *word_start(const char *text, const char *at)
{
    while (at > text && !strchr(" \t\n,|\"'", at[-1]))
        at--;
    return at;
}

/* Returns 0 if it has a generated word that is part of no path or URL. */
static int replace_random_words(const char *text, struct buf *out)
{
    const char *at = text, *end = strchr(text, '\0');
    for (struct token word; (word = tokens_random_word(at, end)).length;
         at = word.start + word.length) {
        const char *start = word_start(text, word.start),
                   *host = memmem(start, (size_t)(word.start - start), "://", 3);
        bool is_path = pattern_matches("@(~|file://|)/*", start) && !strpbrk(start, "+=");
        if (!host && !is_path)
            return 0;
        bool hides = !is_path && host + 3 + strcspn(host + 3, "/?#") < word.start;
        TRY(buf_add(out, at, (size_t)(word.start - at) + (hides ? 0 : word.length)));
        TRY(hides ? buf_printf(out, "withheld") : 0);
    }
    return buf_printf(out, "%s", at) ?: 1;
}

/* Leaves nothing of a text that sets a token, unless that is in the query of a URL. */
static int remove_inner_tokens(const char *value, struct buf *out)
{
    TRY(remove_tokens(value, true, out));
    if (out->length || !pattern_matches("+([a-z+])://*", value))
        return 0;
    AUTO_FREE char *start = strndup(value, strcspn(value, "? \t"));
    return start ? redact_urls(start, out) : -ENOMEM;
}

int redact_value(const struct redactor *redactor, const char *key, const char *value,
                 struct buf *out)
{
    AUTO_BUF struct buf plain = {0}, clean = {0};
    if (pattern_matches("@(" BOOLEANS "|" REFERENCE ")", value) ||
        (pattern_matches(PUBLIC_KEYS, key) && !pattern_matches("*@(://|PRIVATE KEY)*", value))) {
        TRY(buf_printf(&clean, "%s", value));
    } else {
        TRY(remove_inner_tokens(value, &plain));
        if (redact_key_is_secret(key) || (*value && !plain.length) ||
            strstr(value, "PRIVATE KEY") || !TRY(replace_random_words(buf_text(&plain), &clean)))
            return 0;
    }
    return TRY(redactor->admits(redactor->context, key, buf_text(&clean)))
               ? buf_printf(out, "%s", buf_text(&clean)) ?: 1
               : 0;
}

int redact(const struct redactor *redactor, enum syntax syntax, const char *text, struct buf *out)
{
    text += utf8_mark_length(text);
    return syntax == SYNTAX_TOML  ? redact_toml(redactor, text, out)
           : syntax == SYNTAX_XML ? redact_xml(redactor, text, out)
                                  : redact_lines(redactor, syntax, text, out);
}
