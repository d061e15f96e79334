#include "snapd/runs/secrets.h"

#include "fs/secrets/token_digest.h"
#include "fs/secrets/tokens.h"
#include "snapd/sandbox/environment.h"

#include <string.h>

#define MARK "[secret:"

enum {
    DISTINCTIVE_LENGTH = 6
};

static const char *value_of(const char *secret)
{
    return strchr(secret, '=') + 1;
}

static int name_length(const char *secret)
{
    return (int)strcspn(secret, "=");
}

static int longest_first(const void *a, const void *b)
{
    size_t left = strlen(value_of(*(char *const *)a)), right = strlen(value_of(*(char *const *)b));
    return (left < right) - (left > right);
}

void secrets_sort(struct strings *secrets)
{
    ARRAY_SORT(secrets, longest_first);
}

int secrets_add_digests(const struct strings *secrets, struct strings *digests)
{
    AUTO_STRINGS struct strings tokens = {0};
    ARRAY_EACH (secret, secrets)
        TRY(strings_add(&tokens, strchr(*secret, '=') + 1)
                ?: tokens_list_in_variable(*secret, &tokens));
    ARRAY_EACH (token, &tokens)
        TRY(token_digest_add(*token, digests));
    return 0;
}

bool secret_is_distinctive(const char *secret)
{
    return strlen(value_of(secret)) >= DISTINCTIVE_LENGTH;
}

int secrets_look_up(const struct strings *names, char *const *environment, struct strings *out,
                    struct error *error)
{
    ARRAY_EACH (name, names) {
        const char *value = environment_get(environment, *name);
        if (!value)
            return FAIL_HINT(error, -EINVAL, "export it first",
                             "the secret %s is not in your environment", *name);
        TRY(strings_printf(out, "%s=%s", *name, value));
    }
    secrets_sort(out);
    return 0;
}

/*
 * Returns the length of a match, 0 for none, or -1 if the bytes end within one. A terminal adds
 * CRs.
 */
static ssize_t match(const char *value, const char *bytes, const char *end)
{
    const char *at = bytes;
    for (; *value; value++, at++) {
        at += at < end && *value == '\n' && *at == '\r';
        if (at == end)
            return -1;
        if (*at != *value)
            return 0;
    }
    return at - bytes;
}

static ssize_t match_any(const struct strings *secrets, const char *bytes, const char *end,
                         bool last, const char **which)
{
    ARRAY_EACH (secret, secrets) {
        ssize_t length = match(value_of(*secret), bytes, end);
        *which = *secret;
        if (length > 0 || (length < 0 && !last))
            return length;
    }
    return 0;
}

int secrets_mask(const struct strings *secrets, struct buf *pending, bool last, struct buf *out)
{
    const char *start = buf_text(pending), *end = start + pending->length,
               *at = secrets->count ? start : end, *secret;
    for (ssize_t length; at < end && (length = match_any(secrets, at, end, last, &secret)) >= 0;
         at += length ?: 1) {
        if (length == 0)
            continue;
        TRY(buf_add(out, start, (size_t)(at - start))
                ?: buf_printf(out, MARK "%.*s]", name_length(secret), secret));
        start = at + length;
    }
    TRY(buf_add(out, start, (size_t)(at - start)));
    if (pending->length)
        buf_remove(pending, 0, (size_t)(at - pending->data));
    return 0;
}

typedef int rewriter(const struct strings *secrets, const char *text, struct buf *out);

static int mask_text(const struct strings *secrets, const char *text, struct buf *out)
{
    AUTO_BUF struct buf pending = {0};
    return buf_printf(&pending, "%s", text) ?: secrets_mask(secrets, &pending, true, out);
}

static int reveal_text(const struct strings *secrets, const char *text, struct buf *out)
{
    for (const char *mark; (mark = strstr(text, MARK));) {
        const char *name = mark + strlen(MARK), *value = NULL;
        size_t length = strcspn(name, "]");
        ARRAY_EACH (secret, secrets)
            if (name[length] && (size_t)name_length(*secret) == length &&
                strncmp(*secret, name, length) == 0)
                value = value_of(*secret);
        TRY(buf_add(out, text, (size_t)((value ? mark : name) - text))
                ?: buf_printf(out, "%s", value ?: ""));
        text = value ? name + length + 1 : name;
    }
    return buf_printf(out, "%s", text);
}

int secrets_reveal_bytes(const struct strings *secrets, const struct buf *masked, struct buf *out)
{
    for (size_t at = 0; at < masked->length;) {
        TRY(reveal_text(secrets, masked->data + at, out));
        at += strlen(masked->data + at);
        size_t zeroes = 0;
        while (at + zeroes < masked->length && !masked->data[at + zeroes])
            zeroes++;
        TRY(buf_add(out, masked->data + at, zeroes));
        at += zeroes;
    }
    return 0;
}

static int rewrite_text(const struct strings *secrets, char **text, rewriter *how)
{
    AUTO_BUF struct buf rewritten = {0};
    return *text ? how(secrets, *text, &rewritten) ?: text_set(text, buf_text(&rewritten)) : 0;
}

static int rewrite_list(const struct strings *secrets, struct strings *list, rewriter *how)
{
    ARRAY_EACH (text, list)
        TRY(rewrite_text(secrets, text, how));
    return 0;
}

static int rewrite_field(const struct strings *secrets, const struct field *field, void *record,
                         rewriter *how)
{
    if (field->type == &texts_type)
        return rewrite_list(secrets, field_value(field, record), how);
    return field->type == &text_type ? rewrite_text(secrets, field_value(field, record), how) : 0;
}

static int rewrite_record(const struct strings *secrets, struct run_record *record, rewriter *how)
{
    if (!secrets->count)
        return 0;
    EACH_FIELD (field, &run_record_schema)
        if (field->flags & MASKED)
            TRY(rewrite_field(secrets, field, record, how));
    /* The names of the secrets stay, as they are needed to undo this. */
    EACH_FIELD (field, &run_options_schema)
        if (field_value(field, &record->options) != &record->options.secret)
            TRY(rewrite_field(secrets, field, &record->options, how));
    return 0;
}

int secrets_mask_list(const struct strings *secrets, struct strings *list)
{
    return rewrite_list(secrets, list, mask_text);
}

int secrets_mask_record(const struct strings *secrets, struct run_record *record)
{
    return rewrite_record(secrets, record, mask_text);
}

int secrets_reveal_record(const struct strings *secrets, struct run_record *record)
{
    return rewrite_record(secrets, record, reveal_text);
}

/* A run can send a secret out in a host name, which the proxy has put in lower case. */
int secrets_mask_host(const struct strings *secrets, char **host)
{
    AUTO_BUF struct buf mark = {0};
    ARRAY_EACH (secret, secrets)
        if (*host && *value_of(*secret) && strcasestr(*host, value_of(*secret)))
            return buf_printf(&mark, MARK "%.*s]", name_length(*secret), *secret)
                       ?: text_set(host, mark.data);
    return 0;
}
