#include "fs/secrets/rules.h"

#include "fs/base/glob.h"
#include "fs/base/utf8.h"
#include "fs/merge/repository.h"
#include "fs/secrets/tokens.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

/* The first that matches decides. Each is as a line of .gitignore, for names in lower case. */
static const struct rule {
    const char *glob;
    enum credential_kind kind;
} rules[] = {
    {"*.example", NO_CREDENTIAL},
    {"*.sample", NO_CREDENTIAL},
    {"*.template", NO_CREDENTIAL},
    {"*.dist", NO_CREDENTIAL},
    {"example.env", NO_CREDENTIAL},
    {"sample.env", NO_CREDENTIAL},
    {"go.env", NO_CREDENTIAL},

    {"*.env", CREDENTIAL_FILE},
    {".env[._~-]*", CREDENTIAL_FILE},
    {"*.env.local", CREDENTIAL_FILE},
    {"env.local", CREDENTIAL_FILE},
    {".envrc*", CREDENTIAL_FILE},
    {"**/.envs/**/.*", CREDENTIAL_FILE},
    {".flaskenv", CREDENTIAL_FILE},
    {".dev.vars", CREDENTIAL_FILE},
    {"[._]netrc", CREDENTIAL_FILE},
    {".git-credentials", CREDENTIAL_FILE},
    {".pgpass", CREDENTIAL_FILE},
    {".my.cnf", CREDENTIAL_FILE},
    {".s3cfg", CREDENTIAL_FILE},
    {"secrets.toml", CREDENTIAL_FILE},
    {".vault-token", CREDENTIAL_FILE},
    {".credentials.json", CREDENTIAL_FILE},
    {"application_default_credentials.json", CREDENTIAL_FILE},
    {"credentials.tfrc.json", CREDENTIAL_FILE},
    {"*.tfvars", CREDENTIAL_FILE},
    {"*.tfvars.json", CREDENTIAL_FILE},
    {"/auth.json", CREDENTIAL_FILE},
    {"**/*composer/auth.json", CREDENTIAL_FILE},
    {"**/.aws/credentials", CREDENTIAL_FILE},
    {"**/.cargo/credentials", CREDENTIAL_FILE},
    {"**/.cargo/credentials.toml", CREDENTIAL_FILE},
    {"**/.gem/credentials", CREDENTIAL_FILE},
    {"**/.config/git/credentials", CREDENTIAL_FILE},
    {"**/.config/gh/hosts.yml", CREDENTIAL_FILE},
    {"**/.config/gcloud/credentials.db", CREDENTIAL_FILE},
    {"**/.codex/auth.json", CREDENTIAL_FILE},
    {"**/.docker/config.json", CREDENTIAL_FILE},
    {"**/.kube/config", CREDENTIAL_FILE},
    {"**/huggingface/token", CREDENTIAL_FILE},

    {"id_[dr]sa", CREDENTIAL_FILE},
    {"id_ecdsa", CREDENTIAL_FILE},
    {"id_ed25519", CREDENTIAL_FILE},
    {"id_*_sk", CREDENTIAL_FILE},
    {"*.p12", CREDENTIAL_FILE},
    {"*.pfx", CREDENTIAL_FILE},
    {"*.jks", CREDENTIAL_FILE},
    {"*.keystore", CREDENTIAL_FILE},
    {"master.key", CREDENTIAL_FILE},
    {"secring.gpg", CREDENTIAL_FILE},
    {"**/git-crypt/keys/default", CREDENTIAL_FILE},
    {"**/private-keys-v1.d/*.key", CREDENTIAL_FILE},

    {".npmrc", CREDENTIAL_SETTINGS},
    {".yarnrc", CREDENTIAL_SETTINGS},
    {".yarnrc.yml", CREDENTIAL_SETTINGS},
    {".pypirc", CREDENTIAL_SETTINGS},
    {"pip.conf", CREDENTIAL_SETTINGS},
    {".gitconfig", CREDENTIAL_SETTINGS},
    {".gitmodules", CREDENTIAL_SETTINGS},
    {".lfsconfig", CREDENTIAL_SETTINGS},
    {"**/.config/git/config", CREDENTIAL_SETTINGS},
    {"**/*.git/**/config", CREDENTIAL_SETTINGS},
    {"**/*.git/**/config.worktree", CREDENTIAL_SETTINGS},
};

/* These are found by their content alone, as a reflog has its branch's name. */
static const char *const url_globs[] = {"**/*.git/**/logs/**", "**/*.git/**/*_HEAD",
                                        "**/*.git/**/*_MSG"};

static const char *const key_marks[] = {"PRIVATE KEY", "PuTTY-User-Key-File-", "AGE-SECRET-KEY-1"};

/* An editor's or a person's copy of a file is judged by the original's name, in lower case. */
static void find_original(const char *name, char out[NAME_LIMIT + 1])
{
    static const struct {
        const char *before, *after;
    } copies[] = {{"", "~"},    {"#", "#"},    {".", ".swp"},   {".", ".swo"}, {"", ".bak"},
                  {"", ".old"}, {"", ".orig"}, {"", ".backup"}, {"", ".save"}, {"", ".tmp"}};
    size_t length = strlen(name);
    for (size_t i = 0; i < COUNT_OF(copies); i++) {
        size_t before = strlen(copies[i].before), after = strlen(copies[i].after);
        if (length > before + after && strncmp(name, copies[i].before, before) == 0 &&
            strncmp(name + length - after, copies[i].after, after) == 0) {
            name += before;
            length -= before + after;
        }
    }
    snprintf(out, NAME_LIMIT + 1, "%.*s", (int)length, name);
    for (char *at = out; *at; at++)
        *at = (char)tolower((unsigned char)*at);
}

bool credential_name_is_suspect(const char *name)
{
    char original[NAME_LIMIT + 1];
    find_original(name, original);
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        const char *glob = basename(rule->glob);
        if (rule->kind && (fnmatch(glob, name, 0) == 0 || fnmatch(glob, original, 0) == 0))
            return true;
    }
    return false;
}

enum credential_kind credential_kind_of(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(url_globs); i++)
        if (glob_matches(url_globs[i], path, false))
            return CREDENTIAL_URLS;
    if (repository_prefix(path) && glob_matches("**/.git/**/refs/**", path, false))
        return NO_CREDENTIAL; /* a branch may have any name */
    const char *name = basename(path);
    char original[PATH_MAX + NAME_LIMIT + 1];
    size_t directory = min_u64((size_t)(name - path), PATH_MAX);
    memcpy(original, name - directory, directory);
    find_original(name, original + directory);
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
        if (glob_matches(rule->glob, path, false) || glob_matches(rule->glob, original, false))
            return rule->kind;
    return NO_CREDENTIAL;
}

bool credential_bytes_are_suspect(const char *bytes, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(key_marks); i++)
        if (memmem(bytes, length, key_marks[i], strlen(key_marks[i])))
            return true;
    return tokens_in_url(bytes, bytes + length).length;
}

/* Comments, certificates and what OpenSSL says of them may stand before a key in its file. */
static bool may_be_key_file(const char *path, const char *text)
{
    static const char *const names[] = {"*.pem",  "*.key",  "*.asc", "*.txt",
                                        "*.priv", "*.yaml", "*.yml", "*.ovpn"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (glob_matches(names[i], path, false))
            return true;
    while (*text == '#') {
        text += strcspn(text, "\r\n");
        text += strspn(text, " \t\r\n");
    }
    return starts_with(text, "----") || starts_with(text, "Bag Attributes") ||
           starts_with(text, "PuTTY-") || starts_with(text, "AGE-");
}

static bool begins_key(const char *line)
{
    return starts_with(line, "PuTTY-User-Key-File-") || starts_with(line, "AGE-SECRET-KEY-1") ||
           (starts_with(line, "----") &&
            memmem(line, strcspn(line, "\n"), "PRIVATE KEY", strlen("PRIVATE KEY")));
}

bool credential_is_key(const char *path, const struct buf *content)
{
    const char *text = buf_text(content);
    text += utf8_mark_length(text);
    text += strspn(text, " \t\r\n");
    if (*text == '{') /* a service account */
        return strstr(text, "\"private_key\"") && strstr(text, "PRIVATE KEY-----\\n");
    for (const char *line = may_be_key_file(path, text) ? text : ""; *line;) {
        if (begins_key(line))
            return true;
        line += strcspn(line, "\r\n");
        line += strspn(line, " \t\r\n");
    }
    return false;
}
