/*
 * What people type. An input's first line is read as a ref, a path, a name, a label, a duration
 * and a pattern. The rest is a path for the pattern to match.
 */
#include "snapd/workspace/refs.h"
#include "fs/base/glob.h"
#include "fs/base/units.h"
#include "tests/fuzz/fuzz.h"

#define ORIGIN "/home/user/project"

static void try_ref(struct daemon *daemon, const char *text)
{
    struct error error = {0};
    struct caller caller = {.daemon = daemon, .directory = ORIGIN, .error = &error};
    struct snapshot snapshot;
    struct id through;
    rwlock_read(&daemon->removal_lock);
    int r = ref_snapshot(&caller, text, &snapshot, &through);
    rwlock_unlock(&daemon->removal_lock);
    CHECK(r < 0 ? *error.message != '\0' : id_is_set(snapshot.id) && id_is_set(through));
    AUTO_REF struct opened_ref opened = {0};
    if (ref_open(&caller, text, &opened) == 0)
        MUST(path_lookup(&opened.tree, (struct tree_path){AREA_PROJECT, "link"},
                         &(struct inode){0}));
}

/* A path that is accepted has valid names alone, so it cannot climb out. */
static void try_path(const char *text)
{
    struct error error = {0};
    AUTO_BUF struct buf storage = {0};
    struct tree_path where;
    if (user_path_parse(text, ORIGIN, &storage, &where, &error) < 0) {
        CHECK(*error.message);
        return;
    }
    CHECK(where.area < AREA_COUNT);
    AUTO_FREE char *names = strdup(where.path);
    CHECK(names);
    for (char *rest = *names ? names : NULL; rest;)
        MUST(entry_check_name(strsep(&rest, "/")));
}

static void try_names(const char *text)
{
    struct error error = {0};
    if (name_check(text, &error) == 0)
        CHECK(!strpbrk(text, "/@") && *text != '.' && !name_is_run(text, NULL));
    if (label_check(text, &error) == 0)
        CHECK(utf8_is_valid(text, strlen(text)));
    AUTO_BUF struct buf path = {0}, name = {0};
    MUST(buf_printf(&path, "/%s", text));
    MUST(name_from_path(path.data, &name));
    MUST(name_check(name.data, &error));
}

static void try_duration(const char *text)
{
    int64_t duration;
    CHECK(parse_duration(text, &duration) < 0 || duration >= 0);
}

static void try_pattern(const char *pattern, const char *text)
{
    AUTO_BUF struct buf path = {0};
    if (path_normalise(text, &path) == 0 && glob_matches(pattern, path.data, false))
        CHECK(glob_matches(pattern, path.data, true));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *all = strndup((const char *)data, size);
    CHECK(all);
    size_t length = strcspn(all, "\n");
    AUTO_FREE char *line = strndup(all, length);
    CHECK(line);
    try_ref(scratch_daemon(), line);
    try_path(line);
    try_names(line);
    try_duration(line);
    try_pattern(line, all + length + (all[length] == '\n'));
    return 0;
}

void make_seeds(void)
{
    static const char *const seeds[] = {
        "ws",
        ".",
        "ws@base",
        "fix-1@v1",
        "ws@{0s}",
        "ws@{1h30m}",
        "ws@{yesterday 2:30pm}",
        "ws@{2026-12-30T09:00:00.5+01:00}",
        "@a",
        "r1@before",
        "1.5 days",
        "home:a/../b",
        "/home/user/project/d/./b",
        "*.[oa]\nd/b.o",
        "./**/d/**/b?/\na/d/e/f/b1",
    };
    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        add_seed(seeds[i], strlen(seeds[i]));
}
