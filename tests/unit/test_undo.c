/*
 * Undo, in a daemon without mounts. A state is spelled as the one-character contents of the files
 * a, b and c, with - for a missing one.
 */
#include "fs/base/directory.h"
#include "snapd/catalog/run_record.h"
#include "snapd/rollback/rollback.h"
#include "snapd/service/lifetime.h"
#include "snapd/workspace/authorship.h"
#include "snapd/workspace/notes.h"
#include "snapd/workspace/refs.h"
#include "snapd/workspace/step.h"
#include "tests/unit/driver.h"

#define RUN_WRITER 1000

static const char *const names[] = {"a", "b", "c"};
static struct error error;
static struct caller caller = {.error = &error};

static void start(void)
{
    fixture_start();
    struct phrase store = phrase("%s/daemon", fixture.directory),
                  project = phrase("%s/project", fixture.directory);
    MUST(make_directories(store.text, 0700) ?: make_directories(project.text, 0700));
    MUST(daemon_open(store.text, &caller.daemon, &error));
    MUST(ask(caller.daemon, phrase("'verb': 'init', 'path': '%s', 'name': 'ws'", project.text).text,
             NULL));
}

static void stop(void)
{
    daemon_close(caller.daemon);
    fixture_stop();
}

TestSuite(undo, .init = start, .fini = stop);

#define LOCKED_WORKSPACE(name)                    \
    AUTO_WORKSPACE struct workspace *name = NULL; \
    MUST(workspace_open(&caller, "ws", &(name)))

/* A change is spelled as a state, with . for a file that it leaves alone. */
static int write_files(void *change, struct tree *tree, const struct tree_state *before)
{
    (void)before;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (((const char *)change)[i] != '.')
            write_text(tree, names[i], phrase("%c", ((const char *)change)[i]).text);
    return 0;
}

/* Makes a change as a step, and returns the ref of the snapshot that it reached. */
static struct phrase edit(const char *change)
{
    LOCKED_WORKSPACE(workspace);
    MUST(note_own_edit(&caller, workspace, change, write_files, (void *)change));
    return phrase("@%s", workspace->record.current.text);
}

/* Makes a change that is no step, as a user of the mount does. */
static void write_directly(const char *change)
{
    LOCKED_WORKSPACE(workspace);
    struct tree_state after;
    MUST(workspace_perform(
        workspace, (struct workspace_edit){write_files, .context = (void *)change}, &after));
}

static writer_id identify_run(void *context)
{
    (void)context;
    return RUN_WRITER;
}

static struct run_record begin_run(void)
{
    LOCKED_WORKSPACE(workspace);
    struct run_record run = {++caller.daemon->last_run, .workspace = workspace->id};
    MUST(step_snapshot(workspace, KIND_AUTO, &run.before));
    MUST(authorship_begin(workspace, run.number, run.before));
    authors_identify(volume_authors(workspace->volume), run.number, identify_run, NULL);
    run.began = workspace->record.steps;
    return run;
}

static void write_as_run(const char *change)
{
    LOCKED_WORKSPACE(workspace);
    LOCKED_TREE(tree, workspace->volume);
    AUTO_TREE struct tree old;
    tree_clone(tree, &old);
    write_files((void *)change, tree, NULL);
    MUST(authorship_note_changes(volume_authors(workspace->volume), RUN_WRITER, &old, tree));
}

static void end_run(struct run_record run)
{
    LOCKED_WORKSPACE(workspace);
    struct tree_state state;
    MUST(workspace_save(workspace, &state));
    AUTO_STEP struct step step =
        step_begin(workspace, (struct journal_entry){KIND_RUN, .run = run.number});
    step.entry.previous = run.before;
    MUST(step_reach(&step, &state));
    MUST(authorship_count_parts(workspace, run.number, &run.marks));
    run.after = step.record.current;
    MUST(run_record_put(&step.batch, &run) ?: step_commit(&step, workspace));
    authors_remove(volume_authors(workspace->volume), run.number);
}

static void run(const char *change)
{
    struct run_record record = begin_run();
    write_as_run(change);
    end_run(record);
}

static const char *files(void)
{
    static char state[COUNT_OF(names) + 1];
    AUTO_REF struct opened_ref opened = {0};
    MUST(ref_open(&caller, "ws", &opened));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct inode inode;
        state[i] = path_lookup(&opened.tree, in_project(names[i]), &inode) == -ENOENT ? '-' : '?';
        for (char text[] = "0"; state[i] == '?' && *text <= '9'; text[0]++)
            if (has_text(&opened.tree, names[i], text))
                state[i] = *text;
    }
    return state;
}

static int try_undo(const char *step, bool force)
{
    AUTO_JSON json_t *result = NULL;
    error = (struct error){0};
    return rollback_undo(&caller, &(struct undo_request){"ws", step, force, RUNS_REFUSE}, &result);
}

#define UNDO_GIVES(step, force, expected)                            \
    do {                                                             \
        cr_assert_eq(try_undo(step, force), 0, "%s", error.message); \
        cr_assert_str_eq(files(), expected);                         \
    } while (0)

/* A refused undo changes nothing. */
#define UNDO_REFUSES(step, code, words)                                 \
    do {                                                                \
        struct phrase before_ = phrase("%s", files());                  \
        cr_assert_eq(try_undo(step, false), code, "%s", error.message); \
        cr_assert(strstr(error.message, words), "%s", error.message);   \
        cr_assert_str_eq(files(), before_.text);                        \
    } while (0)

Test(undo, repeating_it_walks_back_to_the_start)
{
    edit("1..");
    run("22.");
    edit("..3");
    UNDO_GIVES(NULL, false, "22-");
    UNDO_GIVES(NULL, false, "1--");
    UNDO_GIVES(NULL, false, "---");
    UNDO_REFUSES(NULL, -ENOENT, "nothing to undo");
}

Test(undo, a_step_after_an_undo_goes_first_and_the_undone_one_is_skipped)
{
    edit("1..");
    edit("2..");
    UNDO_GIVES(NULL, false, "1--");
    edit(".3.");
    UNDO_GIVES(NULL, false, "1--");
    UNDO_GIVES(NULL, false, "---");
}

Test(undo, snapshots_and_runs_that_changed_nothing_are_skipped)
{
    run("1..");
    run("...");
    MUST(ask(caller.daemon, "'verb': 'snapshot', 'workspace': 'ws'", NULL));
    UNDO_REFUSES("r2", -ENOENT, "r2 changed nothing");
    UNDO_GIVES(NULL, false, "---");
}

Test(undo, a_restore_is_a_step)
{
    edit("12.");
    MUST(ask(caller.daemon, "'verb': 'restore', 'workspace': 'ws', 'ref': 'ws@base'", NULL));
    cr_assert_str_eq(files(), "---");
    UNDO_GIVES(NULL, false, "12-");
}

Test(undo, later_writes_to_other_files_stay)
{
    edit("1..");
    write_directly(".2.");
    UNDO_GIVES(NULL, false, "-2-");
}

Test(undo, a_later_write_to_the_same_file_needs_force)
{
    edit("0..");
    edit("11.");
    write_directly("2.2");
    UNDO_REFUSES(NULL, -ENOTEMPTY, "the last edit");
    UNDO_GIVES(NULL, true, "0-2");
}

Test(undo, a_step_is_named_by_its_run_or_its_snapshot)
{
    run("1..");
    struct phrase second = edit(".2.");
    edit("..3");
    UNDO_GIVES("r1", false, "-23");
    UNDO_REFUSES("r1", -ENOENT, "undone already");
    UNDO_GIVES(second.text, false, "--3");
    UNDO_REFUSES("ws@base", -ENOENT, "has no step");
    UNDO_GIVES(NULL, false, "---");
}

Test(undo, a_named_step_that_a_later_one_overwrote_needs_force)
{
    run("11.");
    edit("2.2");
    UNDO_REFUSES("r1", -ENOTEMPTY, "r1");
    UNDO_GIVES("r1", true, "--2");
}

Test(undo, a_client_takes_back_only_its_own_steps)
{
    caller.client = "first";
    edit("1..");
    caller.client = "second";
    edit(".2.");
    caller.client = "first";
    UNDO_GIVES(NULL, false, "-2-");
    UNDO_REFUSES(NULL, -ENOENT, "this client's steps");
    caller.client = NULL;
    UNDO_GIVES(NULL, false, "---");
}

Test(undo, what_another_wrote_during_a_run_stays)
{
    struct run_record record = begin_run();
    write_as_run("1..");
    write_directly(".2.");
    end_run(record);
    UNDO_GIVES(NULL, false, "-2-");
}

Test(undo, a_file_that_both_wrote_during_a_run_needs_force)
{
    edit("0..");
    struct run_record record = begin_run();
    write_as_run("1..");
    write_directly("22.");
    end_run(record);
    UNDO_REFUSES(NULL, -ENOTEMPTY, "another writer during r1");
    UNDO_GIVES(NULL, true, "02-");
}

Test(undo, a_run_goes_back_to_what_a_step_during_it_left)
{
    struct run_record record = begin_run();
    edit("1..");
    write_as_run("22.");
    end_run(record);
    UNDO_GIVES(NULL, false, "1--");
}

/* Expires all but the last `keep` steps of each weight. */
static void expire_steps(int keep)
{
    MUST(ask(caller.daemon, phrase("'verb': 'config', 'workspace': 'ws', 'keep': %d", keep).text,
             NULL));
    MUST(ask(caller.daemon, "'verb': 'gc'", NULL));
}

Test(undo, it_crosses_a_gap_of_steps_that_changed_nothing)
{
    edit("1..");
    for (int i = 0; i < 5; i++)
        run("...");
    expire_steps(2);
    UNDO_REFUSES("r1", -ENOENT, "has expired");
    UNDO_GIVES(NULL, false, "---");
}

Test(undo, it_stops_at_a_gap_where_a_step_changed_files)
{
    edit("1..");
    edit(".2.");
    edit("..3");
    AUTO_BUF struct buf batch = {0};
    {
        LOCKED_WORKSPACE(workspace);
        MUST(catalog_delete(&batch, KEY_STEP(workspace->id, workspace->record.steps - 1)));
    }
    MUST(store_apply(caller.daemon->store, &batch));
    UNDO_GIVES(NULL, false, "12-");
    UNDO_REFUSES(NULL, -ENOENT, "nothing to undo");
}
