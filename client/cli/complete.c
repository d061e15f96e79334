/*
 * snapfs __complete WORD...: what the last word of a command line could become, for every shell. It
 * prints a candidate on each line, with a tab before its description. The command tables drive it:
 * the name of a value, such as WS or none|host, selects the candidates.
 */
#include "client/cli/commands.h"
#include "client/flows/daemon_call.h"
#include "client/flows/ref.h"

enum {
    EXIT_FILES = 1,  /* the shell should offer files */
    RECENT_RUNS = 20 /* offered while nothing is typed */
};

struct completion {
    const char *lead;  /* what stays in front of each candidate, such as --net= */
    const char *typed; /* the rest of the word */
    unsigned traits;   /* of the command */
};

static void offer(const struct completion *completion, const char *candidate, const char *about)
{
    if (!candidate || !starts_with(candidate, completion->typed))
        return;
    printf("%s%s%s", completion->lead, candidate, about ? "\t" : "");
    put_text(stdout, about);
    putchar('\n');
}

static void offer_joined(const struct completion *completion, const char *first, const char *second,
                         const char *about)
{
    AUTO_BUF struct buf word = {0};
    if (buf_printf(&word, "%s%s", first, second) == 0)
        offer(completion, word.data, about);
}

/* One field of a verb's result, or NULL. Pressing Tab makes no store, and shows no error. */
static json_t *query_daemon(const char *verb, const char *workspace, const char *field)
{
    AUTO_BUF struct buf store = {0};
    AUTO_CLIENT snapfs *client = NULL;
    AUTO_JSON json_t *result = NULL;
    struct error ignored;
    if (wire_default_store(&store, &ignored) < 0 || access(store.data, F_OK) < 0 ||
        call_connect(SNAPFS_SEND_CONTEXT, &client, &result) < 0)
        return NULL;
    call_client(client,
                json_pack("{s:s, s:o*}", "verb", verb, "workspace",
                          workspace ? json_bytes(workspace) : NULL),
                NULL, &result);
    return json_incref(json_object_get(result, field));
}

/* A directory comes up once its workspace's name is typed, so that one Tab still completes that. */
static void offer_workspaces(const struct completion *completion, bool with_origins)
{
    AUTO_JSON json_t *workspaces = query_daemon("ls", NULL, "workspaces");
    JSON_EACH (workspace, workspaces) {
        const char *name = json_text(workspace, "name") ?: "",
                   *origin = json_text(workspace, "origin");
        offer(completion, name, origin);
        if (with_origins && origin && !json_text(workspace, "parent") &&
            (!*completion->typed || starts_with(completion->typed, name)))
            offer_joined(completion, name, ORIGIN_SUFFIX, origin);
    }
}

static void offer_runs(const struct completion *completion)
{
    AUTO_JSON json_t *entries = query_daemon("log", NULL, "entries"),
                     *live = query_daemon("ps", NULL, "runs"), *seen = json_object();
    json_array_extend(live, entries);
    JSON_EACH (entry, live) {
        const char *run = json_text(entry, "run");
        if (!run || json_object_get(seen, run))
            continue;
        if (!*completion->typed && json_object_size(seen) == RECENT_RUNS)
            break;
        json_put(seen, run, json_null());
        offer(completion, run,
              json_string_value(json_array_get(json_object_get(entry, "command"), 0)));
    }
}

static void offer_live_services(const struct completion *completion)
{
    AUTO_JSON json_t *live = query_daemon("ps", NULL, "runs");
    JSON_EACH (run, live)
        if (row_with(live, "service", json_text(run, "service")) == run)
            offer(completion, json_text(run, "service"), NULL);
}

/* A workspace's log has its directory's steps too, whose labels only "." shares. */
static void offer_labels(const struct completion *completion, const json_t *entries,
                         const char *name, const char *stem)
{
    AUTO_JSON json_t *seen = json_object();
    JSON_EACH (entry, entries) {
        if (ref_is_of_origin(json_text(entry, "workspace") ?: "") && !ref_is_of_origin(name) &&
            !ref_is_of_dot(name))
            continue;
        JSON_EACH (item, json_object_get(entry, "labels")) {
            const char *label = json_string_value(item) ?: "base";
            if (!json_object_get(seen, label))
                offer_joined(completion, stem, label, NULL);
            json_put(seen, label, json_null());
        }
    }
}

/* For a word that has been typed up to its @. */
static void offer_snapshots(const struct completion *completion)
{
    size_t length = strcspn(completion->typed, "@");
    AUTO_FREE char *name = strndup(completion->typed, length),
                   *stem = strndup(completion->typed, length + 1);
    if (!name || !stem)
        return;
    if (ref_is_of_run(name)) {
        offer_joined(completion, stem, "before", NULL);
        offer_joined(completion, stem, "after", NULL);
        return;
    }
    AUTO_JSON json_t *entries = query_daemon("log", length ? name : NULL, "entries");
    if (entries && length)
        offer_joined(completion, stem, "base", NULL);
    if (length)
        offer_labels(completion, entries, name, stem);
    else
        JSON_EACH (entry, entries)
            offer(completion, json_text(entry, "snapshot"), json_text(entry, "workspace"));
}

static bool names_a_file(const char *value_name)
{
    return strstr(value_name, "DIR") || strstr(value_name, "FILE") || strstr(value_name, "PATH") ||
           strstr(value_name, "REMOTE");
}

static int offer_values(const struct completion *completion, const char *value_name)
{
    if (names_a_file(value_name))
        return EXIT_FILES;
    AUTO_FREE char *copy = strdup(value_name);
    bool has_at = strchr(completion->typed, '@');
    for (char *rest = copy, *name; (name = strsep(&rest, "|"));) {
        if (has_at && (strcmp(name, "REF") == 0 || strcmp(name, "@ID") == 0))
            offer_snapshots(completion);
        else if (strcmp(name, "WS") == 0 || strcmp(name, "REF") == 0)
            offer_workspaces(completion, *name == 'R' || completion->traits & TAKES_ORIGIN);
        else if (strcmp(name, "RUN") == 0)
            offer_runs(completion);
        else if (strcmp(name, "SERVICE") == 0)
            offer_live_services(completion);
        else if (!name[strspn(name, "abcdefghijklmnopqrstuvwxyz-")])
            offer(completion, name, NULL);
    }
    return 0;
}

static int offer_option(const struct command *command, const char *word)
{
    const char *equals = strchr(word, '=');
    const struct option_spec *option = equals ? option_find(command, word) : NULL;
    if (option && option->value_name) {
        AUTO_FREE char *lead = strndup(word, (size_t)(equals + 1 - word));
        return lead ? offer_values(&(struct completion){lead, equals + 1, 0}, option->value_name)
                    : 0;
    }
    struct completion completion = {"", word, 0};
    for (size_t i = 0; (option = option_at(command, i)); i++) {
        offer_joined(&completion, "--", option->name, option->help);
        if (option_is_negatable(option))
            offer_joined(&completion, "--no-", option->name, "whatever config has set");
    }
    offer(&completion, "--help", "describe the command");
    return 0;
}

static bool is_option(const char *word)
{
    return word[0] == '-' && word[1];
}

/* The option, if its value is the next word. */
static const struct option_spec *awaiting_value(const struct command *command, const char *word)
{
    const struct option_spec *option = option_find(command, word);
    bool attached = word[1] == '-' ? strchr(word, '=') != NULL : word[2] != '\0';
    return option && option->kind != FLAG && !attached ? option : NULL;
}

/* Skips the complete words as the parser would. */
static int complete_command(const struct command *command, char **words)
{
    const struct argument_spec *argument = command->arguments;
    for (; words[1]; words++) {
        const struct option_spec *option =
            is_option(*words) ? awaiting_value(command, *words) : NULL;
        if (strcmp(*words, "--") == 0 ||
            (!is_option(*words) && (command->traits & IS_RUN) && argument->kind == LIST))
            return EXIT_FILES;
        if (option && !(++words)[1])
            return offer_values(&(struct completion){"", *words, 0}, option->value_name);
        argument += !option && !is_option(*words) && argument->field && argument->kind != LIST;
    }
    if (**words == '-')
        return offer_option(command, *words);
    return argument->field
               ? offer_values(&(struct completion){"", *words, command->traits}, argument->name)
               : 0;
}

int complete_main(char **words)
{
    while (words[0] && words[1] && (is_option(*words) || strcmp(*words, "help") == 0))
        words++;
    const struct command *command;
    struct error ignored;
    if (words[0] && words[1])
        return command_find(*words, &command, &ignored) < 0 ? 0
                                                            : complete_command(command, words + 1);
    struct completion completion = {"", *words ?: "", 0};
    for (size_t i = 0; (command = command_at(i)); i++)
        offer(&completion, command->name, command->summary);
    if (*completion.typed == '-') {
        offer(&completion, "--help", "list the commands");
        offer(&completion, "--version", "print the version");
    }
    return 0;
}
