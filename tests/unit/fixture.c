#include "tests/unit/fixture.h"

#include "fs/base/directory.h"
#include "fs/tree/file.h"

#include <fcntl.h>
#include <stdio.h>

struct fixture fixture;

void fixture_open_store(void)
{
    struct error error = {0};
    cr_assert(store_open(fixture.store_path, &fixture.store, &error) == 0, "%s", error.message);
    MUST(engine_open(fixture.store, &fixture.engine));
    fixture.pool = engine_pool(fixture.engine);
}

void fixture_close_store(void)
{
    size_t leaked = fixture.pool ? STEAL(fixture.pool)->in_memory : 0;
    engine_close(STEAL(fixture.engine));
    store_close(STEAL(fixture.store));
    if (leaked) {
        fprintf(stderr, "%zu bytes of nodes and blobs were never released\n", leaked);
        abort();
    }
}

void fixture_start(void)
{
    snprintf(fixture.directory, sizeof(fixture.directory), "/tmp/snapfs-unit-XXXXXX");
    cr_assert_not_null(mkdtemp(fixture.directory));
    snprintf(fixture.store_path, sizeof(fixture.store_path), "%s/store", fixture.directory);
    MUST(make_directories(fixture.store_path, 0700));
    fixture_open_store();
}

void fixture_stop(void)
{
    remove_tree(AT_FDCWD, fixture.directory);
    fixture_close_store();
}

unsigned rounds(unsigned usual)
{
    return getenv("SNAPFS_TEST_LONG") ? 20 * usual : usual;
}

static _Thread_local uint64_t random_state;

void seed_random(uint64_t seed)
{
    random_state = seed;
}

/* SplitMix64. */
static uint64_t next_random(void)
{
    uint64_t value = random_state += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

uint64_t below(uint64_t limit)
{
    return next_random() % limit;
}

void fill_random(void *bytes, size_t length)
{
    for (size_t at = 0; at < length; at += 8)
        memcpy((char *)bytes + at, &(uint64_t){next_random()}, min_u64(8, length - at));
}

void make_tree(struct tree *out)
{
    tree_open(fixture.pool, NULL, out);
    MUST(inode_make_root(out, AREA_PROJECT, 0755));
}

struct tree_path in_project(const char *path)
{
    return (struct tree_path){AREA_PROJECT, path};
}

struct inode inode_at(const struct tree *tree, const char *path)
{
    struct inode inode = {0};
    MUST(path_lookup(tree, in_project(path), &inode));
    return inode;
}

struct place place_at(struct tree *tree, const char *path)
{
    AUTO_BUF struct buf parent = {0};
    struct place place;
    struct inode directory = {0};
    MUST(path_split(path, &parent, &place.name));
    MUST(path_make_directories(tree, in_project(parent.data), &directory));
    place.directory = directory.id;
    return place;
}

file_id write_text(struct tree *tree, const char *path, const char *text)
{
    struct inode inode = {0};
    struct new_file file = own_file(tree, S_IFREG | 0644);
    if (path_lookup(tree, in_project(path), &inode) < 0)
        MUST(name_create(tree, place_at(tree, path), &file, &inode));
    MUST(file_truncate(tree, inode.id, 0));
    MUST(file_write(tree, inode.id, 0, text, strlen(text)));
    return inode.id;
}

bool has_text(const struct tree *tree, const char *path, const char *text)
{
    char content[256] = {0};
    struct inode inode;
    return path_lookup(tree, in_project(path), &inode) == 0 &&
           file_read(tree, inode.id, 0, content, sizeof(content) - 1) >= 0 &&
           strcmp(content, text) == 0;
}

void store_tree(struct tree *tree, struct tree *out)
{
    struct tree_state state;
    MUST(tree_seal(tree, &state));
    tree_settle(tree);
    tree_open(fixture.pool, &state, out);
}

int graft_subtree(struct graft *graft, struct tree_path top)
{
    AUTO_TREE struct tree before;
    tree_clone(graft->tree, &before);
    return diff_trees(&before, graft->source, top, DIFF_LINKS_TOO, graft_difference, graft);
}
