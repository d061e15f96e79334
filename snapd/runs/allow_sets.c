/*
 * The formats of settings (INI, TOML, YAML, XML) differ, but in each a URL follows the word that
 * says what it is for. No file that a run or `apply` can write is read, since a run could put there
 * the host that it wants. For the same reason a manager is asked only for its built-in registry.
 */
#include "snapd/runs/allow_sets.h"

#include "fs/base/io.h"
#include "fs/base/utf8.h"
#include "snapd/git/program.h"
#include "snapd/sandbox/environment.h"
#include "snapd/sandbox/policy.h"
#include "snapd/toolchains/trace.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#define URL_ENDS " \t\r\n\"',|<>"
#define WORD_ENDS URL_ENDS "={}"
#define CONFIG "${XDG_CONFIG_HOME:-~/.config}"

/* Keys are patterns, in any case, for the names of settings, or with "$" of variables. */
static const struct set {
    const char *name;             /* one of POLICY_SETS */
    const char *const *main_keys; /* the variables, or else the first file that has one, decide */
    const char *const *extra_keys;
    const char *const *files;
    const char *const *programs; /* that `question` starts */
    const char *question;        /* a shell command that prints the built-in registry, or NULL */
    bool has_more_hosts;         /* that takes more hosts than the one that settings would name */
} sets[] = {
    {.name = "@npm",
     .main_keys = STRING_LIST("registry", "$npm_config_registry"),
     .extra_keys = STRING_LIST("*@*:registry", "npmRegistryServer", "$YARN_REGISTRY",
                               "$YARN_NPM_REGISTRY_SERVER"),
     .files = STRING_LIST("${npm_config_userconfig}", "${NPM_CONFIG_USERCONFIG:-~/.npmrc}",
                          CONFIG "/pnpm/rc", CONFIG "/pnpm/config.yaml", "~/.yarnrc",
                          "~/.yarnrc.yml", "${NPM_CONFIG_GLOBALCONFIG}"),
     .programs = STRING_LIST("npm", "node"),
     .question = "exec npm config get registry --userconfig=/dev/null --no-update-notifier "
                 "--logs-max=0"},
    {.name = "@pip",
     .main_keys = STRING_LIST("index[-_]url", "$PIP_INDEX_URL"),
     .extra_keys =
         STRING_LIST("extra[-_]index[-_]url", "find[-_]links", "url", "$PIP_EXTRA_INDEX_URL",
                     "$PIP_FIND_LINKS", "$UV_*INDEX", "$UV_*INDEX_URL"),
     .files = STRING_LIST("${PIP_CONFIG_FILE}", CONFIG "/pip/pip.conf", "~/.pip/pip.conf",
                          "/etc/pip.conf", "/etc/xdg/pip/pip.conf", "${UV_CONFIG_FILE}",
                          CONFIG "/uv/uv.toml", "/etc/uv/uv.toml"),
     .programs = STRING_LIST("python3"),
     .question =
         "exec python3 -I -c '\n"
         "import glob, sys, sysconfig\n"
         "sys.path += glob.glob(\"/usr/share/python-wheels/pip-*.whl\")\n"
         "sys.path += glob.glob(sysconfig.get_path(\"stdlib\") + \"/ensurepip/*/pip-*.whl\")\n"
         "from pip._internal.models.index import PyPI\n"
         "print(PyPI.simple_url, PyPI.file_storage_domain)'",
     .has_more_hosts = true},
    {.name = "@cargo",
     .main_keys = STRING_LIST("registry", "source.*.registry"),
     .extra_keys = STRING_LIST("index", "registries.*.index", "$CARGO_REGISTRIES_*_INDEX"),
     .files = STRING_LIST("${CARGO_HOME:-~/.cargo}/config", "${CARGO_HOME:-~/.cargo}/config.toml")},
    {.name = "@go",
     .main_keys = STRING_LIST("GOPROXY", "$GOPROXY"),
     .extra_keys = STRING_LIST("GOSUMDB", "$GOSUMDB"),
     .files = STRING_LIST("${GOENV}", CONFIG "/go/env"),
     .programs = STRING_LIST("go"),
     .question = "GOENV=off GOTOOLCHAIN=local exec go env GOPROXY GOSUMDB"},
    {.name = "@maven",
     .main_keys = (const char *const[]){NULL},
     .extra_keys = STRING_LIST("url"),
     .files = STRING_LIST("~/.m2/settings.xml", "${MAVEN_HOME}/conf/settings.xml",
                          "/etc/maven/settings.xml")},
};

static bool matches_any(const char *const *patterns, const char *text)
{
    while (*patterns && fnmatch(*patterns, text, FNM_CASEFOLD) != 0)
        patterns++;
    return *patterns;
}

static const struct set *find_set(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        if (strcmp(sets[i].name, name) == 0)
            return &sets[i];
    return NULL;
}

/* Replaces ${NAME} and ${NAME:-DEFAULT}. Returns how many had neither a value nor a default. */
static int substitute(const char *text, char *const *variables, struct buf *out)
{
    int missing = 0;
    for (const char *start, *end; (start = strstr(text, "${")) && (end = strchr(start, '}'));
         text = end + 1) {
        struct phrase name = phrase("%.*s", (int)(end - start - 2), start + 2);
        char *fallback = strstr(name.text, ":-");
        if (fallback)
            *fallback = '\0';
        const char *value = environment_get(variables, name.text) ?: "";
        value = *value || !fallback ? value : fallback + 2;
        missing += !*value;
        TRY(buf_printf(out, "%.*s%s", (int)(start - text), text, value));
    }
    return buf_printf(out, "%s", text) ?: missing;
}

struct reading {
    const struct set *set;
    const struct allow_set_search *search;
    struct strings *rules;
    bool decided, has_main; /* by an earlier source; in any so far */
};

/* Takes https://USER:TOKEN@HOST:PORT/PATH, with a prefix such as Cargo's "sparse+". */
static int add_url(struct strings *rules, const char *url, size_t length)
{
    AUTO_FREE char *copy = strndup(url, length);
    TRY(copy ? 0 : -ENOMEM);
    char *authority = strstr(copy, "://");
    *authority = '\0';
    authority += strlen("://");
    authority[strcspn(authority, "/?#")] = '\0';
    const char *login_end = strrchr(authority, '@');
    uint16_t port = fnmatch("*https", copy, FNM_CASEFOLD) == 0  ? HTTPS_PORT
                    : fnmatch("*http", copy, FNM_CASEFOLD) == 0 ? HTTP_PORT
                                                                : 0;
    struct endpoint endpoint;
    if (!port || endpoint_parse(login_end ? login_end + 1 : authority, false, &endpoint) < 0 ||
        strcmp(endpoint.host, "0.0.0.0") == 0) /* with which Maven blocks a repository */
        return 0;
    endpoint.port = endpoint.port ?: port;
    return strings_add(rules, endpoint_text(&endpoint).text);
}

static int take_url(struct reading *reading, const char *key, const char *url, size_t length)
{
    bool is_main = matches_any(reading->set->main_keys, key);
    reading->has_main |= is_main;
    return (is_main ? !reading->decided : matches_any(reading->set->extra_keys, key))
               ? add_url(reading->rules, url, length)
               : 0;
}

static size_t comment_length(const char *text)
{
    const char *end = starts_with(text, "!--") ? strstr(text, "-->") : NULL;
    return end ? (size_t)(end - text) : *text == '#' || *text == ';' ? strcspn(text, "\n") : 0;
}

/* A URL belongs to the last word before it. With `fixed_key`, all belong to that. */
static int scan(struct reading *reading, const char *fixed_key, const char *text)
{
    struct phrase key = {""};
    for (size_t length; *(text += strspn(text, WORD_ENDS)); text += length) {
        if ((length = comment_length(text)))
            continue;
        length = strcspn(text, WORD_ENDS);
        if (memmem(text, length, "://", strlen("://"))) {
            length = strcspn(text, URL_ENDS);
            TRY(take_url(reading, fixed_key ?: key.text, text, length));
        } else if (strspn(text, "-[]") < length) {
            key = phrase("%.*s", (int)(length - (text[length - 1] == ':')), text);
        }
    }
    return 0;
}

static int read_variables(struct reading *reading)
{
    for (char *const *variable = reading->search->variables; *variable; variable++) {
        int length = (int)strcspn(*variable, "=");
        TRY(scan(reading, phrase("$%.*s", length, *variable).text, *variable + length));
    }
    return 0;
}

/* Returns 1 if only the user can have changed the file, or the way to it. */
static int is_trusted(const struct allow_set_search *search, const char *path)
{
    for (char *const *origin = search->origins; *path == '/'; origin++) {
        AUTO_BUF struct buf real = {0};
        if (TRY(trace_path(path, *origin, &real)) != TRACED_ON_HOST)
            break;
        if (!*origin)
            return 1;
    }
    return 0;
}

static int read_settings(struct reading *reading, const char *pattern)
{
    char *const *variables = reading->search->variables;
    AUTO_BUF struct buf named = {0}, path = {0}, bytes = {0}, text = {0};
    struct stat status;
    if (TRY(substitute(pattern, variables, &named)))
        return 0;
    bool in_home = *named.data == '~';
    TRY(buf_printf(&path, "%s%s", in_home ? environment_get(variables, "HOME") ?: "~" : "",
                   named.data + in_home));
    if (!TRY(is_trusted(reading->search, path.data)) || stat(path.data, &status) < 0 ||
        !S_ISREG(status.st_mode) || read_file(AT_FDCWD, path.data, &bytes) < 0)
        return 0;
    size_t mark = utf8_mark_length(buf_text(&bytes));
    TRY(substitute(buf_text(&bytes) + mark, variables, &text));
    return scan(reading, NULL, text.data);
}

/* The caller's PATH, less each directory that would give an untrusted program. */
static int trusted_path(const struct reading *reading, struct buf *out)
{
    AUTO_FREE char *all = strdup(environment_get(reading->search->variables, "PATH") ?: "");
    for (char *rest = all, *directory; (directory = strsep(&rest, ":"));) {
        int trusted = *directory == '/';
        for (const char *const *name = reading->set->programs; *name && trusted; name++) {
            AUTO_BUF struct buf program = {0};
            TRY(buf_printf(&program, "%s/%s", directory, *name));
            trusted = TRY(is_trusted(reading->search, program.data));
        }
        TRY(trusted ? buf_printf(out, "%s:", directory) : 0);
    }
    return buf_printf(out, "/usr/bin:/bin");
}

/* The manager prints URLs, and the names of HTTPS hosts. One that is missing prints nothing. */
static int ask_manager(const struct reading *reading, struct strings *out)
{
    AUTO_BUF struct buf path = {0}, answer = {0};
    AUTO_STRINGS struct strings env = {0};
    TRY(trusted_path(reading, &path) ?: environment_set(&env, "PATH", path.data));
    TRY(environment_set(&env, "HOME", environment_identity(reading->search->variables).home));
    char *argv[] = {"/bin/sh", "-c", (char *)reading->set->question, NULL};
    if (git_program_query(argv, strings_array(&env), &answer) != 0)
        return 0;
    for (char *rest = answer.data, *word; (word = strsep(&rest, URL_ENDS));) {
        struct phrase url = phrase("%s%s", strstr(word, "://") ? "" : "https://", word);
        TRY(strchr(word, '.') ? add_url(out, url.text, strlen(url.text)) : 0);
    }
    return 0;
}

static int add_built_in(const struct reading *reading)
{
    AUTO_STRINGS struct strings built_in = {0};
    if (!reading->set->question || (reading->has_main && !reading->set->has_more_hosts))
        return 0;
    TRY(ask_manager(reading, &built_in));
    return built_in.count &&
                   (!reading->has_main || strings_contain(reading->rules, *built_in.items))
               ? strings_add_all(reading->rules, &built_in)
               : 0;
}

static int expand(const char *name, const struct allow_set_search *search, struct strings *out,
                  struct error *error)
{
    AUTO_STRINGS struct strings found = {0};
    struct reading reading = {find_set(name), search, &found, false, false};
    ASSERT(reading.set);
    TRY(read_variables(&reading));
    for (const char *const *file = reading.set->files; *file; file++) {
        reading.decided = reading.has_main;
        TRY(read_settings(&reading, *file));
    }
    TRY(add_built_in(&reading));
    return found.count
               ? strings_add_all(out, &found)
               : FAIL_HINT(
                     error, -EINVAL,
                     "run the command without the set, and it prints each --allow that it lacks",
                     "--allow %s finds no registry in your settings outside projects, and none "
                     "from the package manager",
                     name);
}

int allow_sets_expand(char *const *rules, const struct allow_set_search *search,
                      struct strings *out, struct error *error)
{
    for (; *rules; rules++) {
        const char *set = policy_set_name(*rules);
        TRY(set ? expand(set, search, out, error) : strings_add(out, *rules));
    }
    return 0;
}
