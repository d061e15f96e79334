/* Volumes under several threads. These matter most under ThreadSanitizer. */
#include "fs/tree/file.h"
#include "tests/unit/fixture.h"

#include <stdio.h>

TestSuite(volume, .init = fixture_start, .fini = fixture_stop);

enum {
    WRITERS = 3,
    PAGE = 4096,
    PAGES = 40
};

static struct volume *open_new_volume(void)
{
    AUTO_TREE struct tree tree;
    AUTO_BUF struct buf batch = {0};
    struct tree_state state;
    struct volume *volume = NULL;
    make_tree(&tree);
    MUST(tree_seal(&tree, &state));
    MUST(volume_put_head(&batch, "head", &state));
    MUST(store_apply(fixture.store, &batch));
    MUST(volume_open(fixture.engine, "head", &volume));
    return volume;
}

struct writer {
    pthread_t thread;
    struct volume *volume;
    file_id id;
    atomic_uint written;
    atomic_bool stop;
};

/* Write number n fills page n % PAGES with n. */
static void *write_pages(void *argument)
{
    struct writer *writer = argument;
    for (unsigned n = 1; !writer->stop; n++) {
        unsigned page[PAGE / sizeof(n)];
        for (size_t i = 0; i < COUNT_OF(page); i++)
            page[i] = n;
        MUST(volume_make_room(writer->volume));
        LOCKED_TREE(tree, writer->volume);
        MUST(file_write(tree, writer->id, (uint64_t)(n % PAGES) * PAGE, page, PAGE));
        writer->written = n;
    }
    return NULL;
}

/* The file must hold exactly its writer's first writes, and at least `acknowledged` of them. */
static void check_instant(const struct tree *tree, file_id id, unsigned acknowledged)
{
    static unsigned pages[PAGES][PAGE / sizeof(unsigned)];
    memset(pages, 0, sizeof(pages));
    MUST(file_read(tree, id, 0, pages, sizeof(pages)));
    unsigned last = 0;
    for (unsigned i = 0; i < PAGES; i++)
        last = (unsigned)max_u64(last, pages[i][0]);
    CHECK(last >= acknowledged, "%u < %u", last, acknowledged);
    for (unsigned n = last; n > 0 && n + PAGES > last; n--)
        CHECK(pages[n % PAGES][0] == n && pages[n % PAGES][COUNT_OF(pages[0]) - 1] == n,
              "write %u of %u", n, last);
}

static int rewrite_marker(void *context, struct tree *tree, const struct tree_state *before)
{
    (void)before;
    write_text(tree, "marker", context);
    return 0;
}

Test(volume, saves_views_and_edits_each_see_one_instant_of_busy_writers)
{
    AUTO(volume_closep) struct volume *volume = open_new_volume();
    static struct writer writers[WRITERS];
    for (struct writer *writer = writers; writer < writers + WRITERS; writer++) {
        LOCKED_TREE(tree, volume);
        writer->volume = volume;
        writer->id = write_text(tree, (char[]){(char)('a' + (writer - writers)), 0}, "");
        cr_assert_eq(pthread_create(&writer->thread, NULL, write_pages, writer), 0);
    }
    for (unsigned round = 0; round < rounds(90); round++) {
        struct writer *writer = &writers[round / 3 % WRITERS];
        unsigned acknowledged = writer->written;
        AUTO_TREE struct tree instant;
        struct tree_state state;
        if (round % 3 == 0) {
            volume_view(volume, &instant);
        } else {
            MUST(round % 3 == 1 ? volume_save(volume, &state)
                                : volume_edit(volume, rewrite_marker, "edited", &state));
            tree_open(fixture.pool, &state, &instant);
        }
        check_instant(&instant, writer->id, acknowledged);
        CHECK(round < 2 || has_text(&instant, "marker", "edited"), "round %u", round);
    }
    for (struct writer *writer = writers; writer < writers + WRITERS; writer++) {
        writer->stop = true;
        pthread_join(writer->thread, NULL);
    }
}

Test(volume, a_fast_writer_is_held_to_a_budget)
{
    AUTO(volume_closep) struct volume *volume = open_new_volume();
    static char bytes[MIB];
    size_t peak = 0;
    for (uint64_t i = 0; i < 200; i++) {
        MUST(volume_make_room(volume));
        LOCKED_TREE(tree, volume);
        file_id id = i ? inode_at(tree, "large").id : write_text(tree, "large", "");
        MUST(file_write(tree, id, i * MIB, bytes, sizeof(bytes)));
        peak = max_u64(peak, fixture.pool->in_memory);
    }
    cr_assert_lt(peak, 80 * MIB);
}

Test(volume, what_was_synced_is_there_after_reopening)
{
    struct volume *volume = open_new_volume();
    struct tree_state unused;
    MUST(volume_edit(volume, rewrite_marker, "synced", &unused));
    MUST(volume_sync(volume));
    volume_close(volume);
    fixture_close_store();
    fixture_open_store();
    MUST(volume_open(fixture.engine, "head", &volume));
    AUTO_TREE struct tree view;
    volume_view(volume, &view);
    cr_assert(has_text(&view, "marker", "synced"));
    volume_close(volume);
}
