/* Saying on standard error which secrets a push left out, and how to supply them. */
#include "client/cli/show.h"

enum {
    NAMED = 20 /* names printed per list; --json has them all */
};

static void show_list(const char *lead, const json_t *left_out)
{
    size_t count = json_array_size(left_out);
    for (size_t i = 0; i < count && i < NAMED; i++) {
        const json_t *entry = json_array_get(left_out, i);
        fputs(i ? ", " : lead, stderr);
        fputs(text_is(entry, "kind", "variable") ? "the value of "
              : text_is(entry, "kind", "tokens") ? "the tokens in "
                                                 : "",
              stderr);
        put_text(stderr, field(entry, "name"));
    }
    if (count > NAMED)
        fprintf(stderr, " and %zu more, which --json lists", count - NAMED);
}

void show_left_out_of_push(const json_t *result)
{
    const json_t *left_out = json_object_get(result, "left_out");
    json_int_t overwritten = json_number(result, "overwritten");
    show_list("snapfs: left out as secret: ", left_out);
    if (json_array_size(left_out))
        fputs("; --with-secrets sends them\n", stderr);
    if (overwritten && may_remark())
        remark("left out the overwritten bytes of %lld file%s", overwritten, plural(overwritten));
}

/* A remote chose the names, and the line may be pasted into a shell. */
static bool is_plain_name(const char *name)
{
    return !name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_")];
}

static void show_variables(const json_t *left_out, const char *run)
{
    bool any = false;
    for (size_t i = 0; i < json_array_size(left_out) && i < NAMED; i++) {
        const json_t *entry = json_array_get(left_out, i);
        if (!text_is(entry, "kind", "variable"))
            continue;
        if (!any)
            fprintf(stderr, "snapfs: to supply variables, export them and run: snapfs replay %s",
                    run);
        any = true;
        fprintf(stderr, " --env %s",
                is_plain_name(field(entry, "name")) ? field(entry, "name") : "NAME");
    }
    if (any)
        fputc('\n', stderr);
}

static bool needs_files(const json_t *left_out)
{
    JSON_EACH (entry, left_out)
        if (!text_is(entry, "kind", "variable") && !text_is(entry, "kind", "replies") &&
            !json_flag(entry, "made"))
            return true;
    return false;
}

void show_to_supply(const json_t *left_out, const char *run, const char *workspace)
{
    if (!json_array_size(left_out))
        return;
    show_list("snapfs: the push left out as secret: ", left_out);
    fputc('\n', stderr);
    if (run)
        show_variables(left_out, run);
    JSON_EACH (entry, left_out)
        if (text_is(entry, "kind", "replies"))
            remark("without the replies, a replay finds its connections broken; to have them, push "
                   "the run again with --with-secrets");
    if (needs_files(left_out) && run)
        remark("to supply files, run: snapfs fork %s@before WS; snapfs put WS PATH <FILE; snapfs "
               "replay %s --on WS",
               run, run);
    else if (needs_files(left_out))
        remark("to supply files, run: snapfs put %s PATH <FILE", workspace);
}
