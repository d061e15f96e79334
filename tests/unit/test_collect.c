/* A collection is paused at each of its phases, for work that brings old data back into use. */
#include "fs/base/clock.h"
#include "fs/base/directory.h"
#include "fs/store/upkeep.h"
#include "fs/tree/file.h"
#include "snapd/gc/collect.h"
#include "snapd/service/lifetime.h"
#include "snapd/workspace/refs.h"
#include "tests/unit/driver.h"

#include <fcntl.h>
#include <stdio.h>

TestSuite(collect, .init = fixture_start, .fini = fixture_stop);

static struct daemon *subject;
static char doomed[ID_LENGTH + 2];
static struct opened_ref opened;

static int ask_about(const char *format, const char *word)
{
    char fields[256];
    snprintf(fields, sizeof(fields), format, word);
    return ask(subject, fields, NULL);
}

static void open_daemon(const char *path)
{
    MUST(daemon_open(path, &subject, &(struct error){0}));
}

/* G is garbage. D is in a snapshot that is about to expire. ws holds L, and other O. */
static void prepare(const char *path)
{
    MUST(make_directories(path, 0700));
    open_daemon(path);
    MUST(ask_about("'verb': 'init', 'path': '%s/packs', 'name': 'ws'", fixture.store_path));
    MUST(ask_about("'verb': 'fork', 'ref': 'ws', 'names': ['%s']", "other"));
    MUST(put_version(subject, "other", "file", 'O'));
    MUST(put_version(subject, "ws", "file", 'G'));
    MUST(put_version(subject, "ws", "file", 'D'));
    AUTO_JSON json_t *taken = NULL;
    MUST(ask(subject, "'verb': 'snapshot', 'workspace': 'ws'", &taken));
    snprintf(doomed, sizeof(doomed), "%s", json_text(taken, "snapshot"));
    MUST(put_version(subject, "ws", "file", 'L'));
}

struct race {
    /* Gives the version that "file" must have afterwards. */
    int (*act)(void);
    enum collect_phase phase;
    int expected;
};

static int act_at_phase(void *context, enum collect_phase phase)
{
    struct race *race = context;
    if (phase == race->phase)
        race->expected = race->act();
    return 0;
}

/* With a NULL ref, the outcome is in `opened`. */
static void race_at_each_phase(int (*act)(void), const char *ref)
{
    for (enum collect_phase phase = PHASE_BEGUN; phase <= PHASE_MARKED; phase++) {
        char path[96];
        snprintf(path, sizeof(path), "%s/%d", fixture.directory, phase);
        prepare(path);
        struct race race = {act, phase, 0};
        struct collect_result result;
        MUST(collect(subject, &(struct collect_request){.progress = act_at_phase, .context = &race},
                     &result));
        AUTO_CLOSE int directory = MUST(open(path, O_PATH | O_CLOEXEC));
        cr_assert_lt(faccessat(directory, "packs/00000001.pack", F_OK, 0), 0, "nothing was swept");
        if (!ref)
            cr_assert_eq(tree_version(&opened.tree, "file"), race.expected, "phase %d", phase);
        ref_close(&opened);
        opened = (struct opened_ref){0};
        daemon_close(subject);
        open_daemon(path);
        if (ref)
            cr_assert_eq(read_version(subject, ref, "file"), race.expected, "phase %d", phase);
        cr_assert(is_sound(subject), "phase %d", phase);
        daemon_close(subject);
    }
}

static int write_garbage_again(void)
{
    MUST(put_version(subject, "ws", "file", 'G'));
    return 'G';
}

Test(collect, bytes_that_are_written_again_are_not_taken_with_their_old_copy)
{
    race_at_each_phase(write_garbage_again, "ws");
}

static int fork_doomed(void)
{
    return ask_about("'verb': 'fork', 'ref': '%s', 'names': ['late']", doomed) == 0 ? 'D' : '-';
}

Test(collect, a_fork_of_an_expiring_snapshot_is_whole_or_refused)
{
    race_at_each_phase(fork_doomed, "late");
}

static int restore_doomed(void)
{
    return ask_about("'verb': 'restore', 'workspace': 'ws', 'ref': '%s', 'paths': ['file']",
                     doomed) == 0
               ? 'D'
               : 'L';
}

Test(collect, a_restore_from_an_expiring_snapshot_is_whole_or_refused)
{
    race_at_each_phase(restore_doomed, "ws");
}

static int move_and_remove(void)
{
    MUST(
        ask_about("'verb': 'restore', 'workspace': 'ws', 'ref': '%s', 'paths': ['file']", "other"));
    MUST(ask_about("'verb': 'rm', 'targets': ['%s']", "other"));
    return 'O';
}

Test(collect, data_that_moves_out_of_a_workspace_outlives_it)
{
    race_at_each_phase(move_and_remove, "ws");
}

static int label_and_overwrite(void)
{
    MUST(ask_about("'verb': 'snapshot', 'workspace': 'ws', 'label': '%s'", "late"));
    MUST(put_version(subject, "ws", "file", 'N'));
    return 'L';
}

Test(collect, a_snapshot_that_is_taken_meanwhile_is_whole)
{
    race_at_each_phase(label_and_overwrite, "ws@late");
}

static int open_and_remove(void)
{
    MUST(ref_open(CALLER(subject), "other", &opened));
    MUST(ask_about("'verb': 'rm', 'targets': ['%s']", "other"));
    return 'O';
}

Test(collect, a_reader_keeps_what_it_has_open_of_a_removed_workspace)
{
    race_at_each_phase(open_and_remove, NULL);
}

/* As an import does, in a volume that no workspace has yet. */
static int store_without_a_home(void)
{
    MUST(volume_open(subject->engine, NULL, &opened.anchor));
    {
        LOCKED_TREE(tree, opened.anchor);
        MUST(inode_make_root(tree, AREA_PROJECT, 0755));
        const struct buf *content = version_content('G');
        MUST(file_write(tree, write_text(tree, "file", ""), 0, content->data, content->length));
    }
    MUST(volume_save(opened.anchor, NULL));
    volume_view(opened.anchor, &opened.tree);
    return 'G';
}

Test(collect, work_in_progress_keeps_what_it_has_stored)
{
    race_at_each_phase(store_without_a_home, NULL);
}

static void pretend_last_collection(json_int_t time)
{
    AUTO_BUF struct buf batch = {0};
    struct phrase record = phrase("{\"time\": %lld}", (long long)time);
    MUST(batch_put(&batch, KEY_LAST_COLLECTION.text, record.text, strlen(record.text)));
    MUST(store_apply(subject->store, &batch));
}

Test(collect, a_collection_comes_due_with_time_and_spares_a_fresh_removal)
{
    char path[96];
    snprintf(path, sizeof(path), "%s/due", fixture.directory);
    prepare(path);
    for (int version = 'P'; version <= 'Z'; version++)
        MUST(put_version(subject, "ws", "file", (char)version));
    AUTO_JSON json_t *answer = NULL;
    MUST(ask(subject, "'verb': 'rm', 'targets': ['other']", &answer));
    const char *last = json_text(json_array_get(json_object_get(answer, "removed"), 0), "snapshot");
    uint64_t before, after;
    MUST(store_size(subject->store, &before));
    collect_if_due(subject);
    MUST(store_size(subject->store, &after));
    cr_assert_geq(after, before);
    pretend_last_collection(0);
    collect_if_due(subject);
    MUST(store_size(subject->store, &after));
    cr_assert_lt(after, before / 3);
    cr_assert_eq(read_version(subject, last, "file"), 'O');
    daemon_close(subject);
}

/* Gives the ref of its last state, as if it had been removed so many days ago. */
static struct phrase remove_long_ago(const char *name, const char *options, int days)
{
    struct id id;
    MUST(catalog_get_id(subject->store, KEY_NAME(name), &id));
    MUST(ask(subject, phrase("'verb': 'rm', 'targets': ['%s']%s", name, options).text, NULL));
    AUTO_RECORD struct workspace_record record = {0};
    MUST(record_load(subject->store, id, &record));
    record.removed -= days * (86400 * SECOND);
    AUTO_BUF struct buf batch = {0};
    MUST(record_put(&batch, &record) ?: store_apply(subject->store, &batch));
    return phrase("@%s", record.current.text);
}

Test(collect, a_removed_workspace_lasts_as_long_as_automatic_snapshots)
{
    char path[96];
    snprintf(path, sizeof(path), "%s/removed", fixture.directory);
    prepare(path);
    MUST(ask(subject, "'verb': 'fork', 'ref': 'ws', 'names': ['old', 'brief']", NULL));
    MUST(put_version(subject, "old", "file", 'X'));
    MUST(put_version(subject, "brief", "file", 'Y'));
    struct phrase recent = remove_long_ago("other", "", 6), old = remove_long_ago("old", "", 8),
                  brief = remove_long_ago("brief", ", 'discard': true", 1);
    pretend_last_collection(0);
    collect_if_due(subject);
    cr_assert_eq(read_version(subject, recent.text, "file"), 'O');
    cr_assert_eq(read_version(subject, old.text, "file"), '-');
    cr_assert_eq(read_version(subject, brief.text, "file"), '-');
    daemon_close(subject);
}
