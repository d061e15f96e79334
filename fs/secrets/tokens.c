#include "fs/secrets/tokens.h"

#include <ctype.h>
#include <pthread.h>
#include <regex.h>
#include <string.h>

#define BLANK "[ \t]*"
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define WORD LETTERS "0123456789+_-"
#define URL_STOPS "/?#\"'<>\\ \t\r\n"

enum {
    VALUE_MIN = 8,   /* of a value whose name says that it is a token */
    RANDOM_MIN = 16, /* of a random word anywhere, or a lone one of letters */
};

enum pattern {
    SETTING, /* the last group is the value's first character */
    HELPER,
    VALUE, /* the second group is the value */
    ENCODED_LINE,
    LONE_WORD, /* a whole line or value */
    PATTERNS
};

static const char *const sources[PATTERNS] = {
    [SETTING] = "^[^=[]*(_auth|authident|token|pass(word|wd|phrase)?|secret|[-_]key|apikey|header)"
                "\"?" BLANK "[=: ]" BLANK "[\"']?([^ \t\r\n=:\"'])",
    [HELPER] = "^" BLANK "(helper" BLANK "=.*password=|key(\\[])?" BLANK "=.*PRIVATE KEY)",
    [VALUE] =
        "(key|token|secret|pass|auth|credential|_pat\\b)[^=: \t]*[=: \t]+[\"']?([^\"' \t\r\n,]+)",
    [ENCODED_LINE] = "^()([a-z0-9+/]{40,}=*)\r?$",
    [LONE_WORD] = "(^|=)[\"']?([a-z0-9][a-z0-9+_-]{11,})=*[\"']?\r?$",
};

static regex_t patterns[PATTERNS];
static int compile_failure;

static void compile(void)
{
    for (size_t i = 0; i < PATTERNS; i++)
        if (regcomp(&patterns[i], sources[i], REG_EXTENDED | REG_ICASE | REG_NEWLINE) != 0)
            compile_failure = -ENOMEM;
}

static int prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compile);
    return compile_failure;
}

/* The last group of a match. */
static struct token find(enum pattern pattern, const char *text, const char *end)
{
    regmatch_t groups[4] = {{0, (regoff_t)(end - text)}};
    if (regexec(&patterns[pattern], text, COUNT_OF(groups), groups, REG_STARTEND) != 0)
        return (struct token){0};
    const regmatch_t *last = &groups[pattern == HELPER ? 0 : patterns[pattern].re_nsub];
    return (struct token){text + last->rm_so, (size_t)(last->rm_eo - last->rm_so)};
}

static bool is_http(const char *text, const char *scheme_end)
{
    scheme_end -= scheme_end > text && (scheme_end[-1] == 's' || scheme_end[-1] == 'S');
    return scheme_end - text >= 4 && strncasecmp(scheme_end - 4, "http", 4) == 0;
}

/* That is how a password looks which has a / or # that should have been escaped. */
static bool has_bad_port(const char *host, const char *end)
{
    const char *colon = memchr(host, ':', (size_t)(end - host));
    for (const char *at = colon ? colon + 1 : end; at < end && *host != '['; at++)
        if (*at < '0' || *at > '9')
            return true;
    return false;
}

struct token tokens_in_url(const char *text, const char *end)
{
    for (const char *at = text; (at = memmem(at, (size_t)(end - at), "://", 3));) {
        bool whole = is_http(text, at);
        const char *user = at += 3, *sign = NULL;
        for (; at < end && !strchr(URL_STOPS, *at); at++)
            sign = *at == '@' ? at : sign;
        if (!sign && has_bad_port(user, at))
            for (; at < end && *at && (!strchr(URL_STOPS, *at) || strchr("/?#", *at)); at++)
                sign = *at == '@' ? at : sign;
        const char *colon = sign ? memchr(user, ':', (size_t)(sign - user)) : NULL;
        if (!sign || memmem(user, (size_t)(sign - user), "${", 2))
            continue;
        if (whole)
            return (struct token){user, (size_t)(sign + 1 - user)};
        if (colon)
            return (struct token){colon, (size_t)(sign - colon)};
    }
    return (struct token){0};
}

static int add_without_userinfo(const char *text, const char *end, struct buf *out)
{
    for (struct token token; (token = tokens_in_url(text, end)).length;
         text = token.start + token.length)
        TRY(buf_add(out, text, (size_t)(token.start - text)));
    return buf_add(out, text, (size_t)(end - text));
}

/* One that takes its value from a variable holds none. */
static bool sets_token(const char *line, const char *end)
{
    struct token value = find(SETTING, line, end);
    return value.length ? !starts_with(value.start, "${") : find(HELPER, line, end).length;
}

static const char *next_line(const char *at, const char *end)
{
    while (at < end && *at != '\n' && *at != '\r')
        at++;
    at += at < end && *at == '\r';
    return at + (at < end && *at == '\n');
}

int tokens_remove(const struct buf *text, bool settings, struct buf *out)
{
    TRY(prepare());
    const char *end = buf_text(text) + text->length;
    for (const char *line = buf_text(text), *next; line < end; line = next) {
        size_t start = out->length;
        next = next_line(line, end);
        TRY(add_without_userinfo(line, next, out));
        if (settings && sets_token(out->data + start, out->data + out->length))
            buf_resize(out, start);
    }
    return 0;
}

static int add_value(struct token token, struct strings *values)
{
    return token.length < VALUE_MIN || *token.start == '$'
               ? 0
               : strings_printf(values, "%.*s", (int)token.length, token.start);
}

/* Random text turns from letters to digits, or to capitals, far more often than names do. */
static bool is_random(struct token word)
{
    size_t turns = 0;
    for (size_t i = 1; i < word.length; i++) {
        unsigned char a = (unsigned char)word.start[i - 1], b = (unsigned char)word.start[i];
        turns +=
            (islower(a) && isupper(b)) || (isalpha(a) && isdigit(b)) || (isdigit(a) && isalpha(b));
    }
    return word.length >= RANDOM_MIN && turns * 6 >= word.length;
}

struct token tokens_random_word(const char *at, const char *end)
{
    while (at < end) {
        struct token word = {at, strspn(at, WORD)};
        if (is_random(word))
            return word;
        at += word.length + 1;
    }
    return (struct token){0};
}

static int add_random_words(const char *at, const char *end, struct strings *values)
{
    for (struct token word; (word = tokens_random_word(at, end)).length;
         at = word.start + word.length)
        TRY(add_value(word, values));
    return 0;
}

static int add_matches(enum pattern pattern, const char *at, const char *end,
                       struct strings *values)
{
    for (struct token token; (token = find(pattern, at, end)).length;
         at = token.start + token.length)
        if (pattern != LONE_WORD || token.length >= RANDOM_MIN ||
            strspn(token.start, LETTERS) < token.length)
            TRY(add_value(token, values));
    return 0;
}

static int add_url_passwords(const char *start, const char *end, struct strings *values)
{
    struct token token;
    for (const char *at = start; (token = tokens_in_url(at, end)).length;
         at = token.start + token.length) {
        const char *colon = memchr(token.start, ':', token.length),
                   *from = colon ? colon + 1 : token.start, *to = token.start + token.length;
        TRY(add_value((struct token){from, (size_t)(to - from) - (to[-1] == '@')}, values));
    }
    return 0;
}

int tokens_list(const struct buf *text, struct strings *values)
{
    TRY(prepare());
    const char *start = buf_text(text), *end = start + text->length;
    for (enum pattern pattern = VALUE; pattern <= LONE_WORD; pattern++)
        TRY(add_matches(pattern, start, end, values));
    return add_url_passwords(start, end, values) ?: add_random_words(start, end, values);
}

int tokens_list_in_variable(const char *variable, struct strings *values)
{
    const char *value = strchr(variable, '=') + 1;
    if (*value == '/' && !is_random((struct token){value, strlen(value)}))
        return 0; /* a path, as in SSH_AUTH_SOCK */
    return tokens_list(&(struct buf){(char *)variable, strlen(variable), 0}, values);
}

int tokens_variable_has_one(const char *variable)
{
    AUTO_STRINGS struct strings passwords = {0};
    const char *value = strchr(variable, '=') + 1, *end = value + strlen(value);
    TRY(prepare() ?: add_url_passwords(value, end, &passwords));
    return passwords.count || (end - value >= VALUE_MIN && *value != '/' && *value != '.' &&
                               find(SETTING, variable, end).length);
}
