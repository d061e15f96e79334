/* A store in a temporary directory, and what tests of trees share. Each test is its own process. */
#pragma once

#include "fs/merge/graft.h"
#include "fs/tree/path.h"
#include "fs/tree/volume.h"

#include <criterion/criterion.h>

#define MUST(call)                                                   \
    ({                                                               \
        __auto_type must_ = (call);                                  \
        if (must_ < 0)                                               \
            cr_assert_fail("%s: %s", #call, error_text((int)must_)); \
        must_;                                                       \
    })

/* Unlike cr_assert(), this costs nothing when it holds, which matters in long loops. */
#define CHECK(condition, format, ...)                                 \
    do {                                                              \
        if (!(condition))                                             \
            cr_assert_fail("%s: " format, #condition, ##__VA_ARGS__); \
    } while (0)

extern struct fixture {
    char directory[64];
    char store_path[80];
    struct store *store;
    struct engine *engine;
    struct pool *pool;
} fixture;

void fixture_start(void);
void fixture_stop(void);
void fixture_open_store(void);
void fixture_close_store(void);

/* `usual`, or twenty times that if SNAPFS_TEST_LONG is set. */
unsigned rounds(unsigned usual);

/* A repeatable sequence for each thread. */
void seed_random(uint64_t seed);
uint64_t below(uint64_t limit);
void fill_random(void *bytes, size_t length);

/* A tree with an empty project. */
void make_tree(struct tree *out);
struct tree_path in_project(const char *path);
struct inode inode_at(const struct tree *tree, const char *path);

/* The place of a path, whose directories are made. It borrows from `path`. */
struct place place_at(struct tree *tree, const char *path);

/* Creates or replaces a file. */
file_id write_text(struct tree *tree, const char *path, const char *text);
bool has_text(const struct tree *tree, const char *path, const char *text);

/* Stores a tree, and opens what was stored as another. */
void store_tree(struct tree *tree, struct tree *out);

/* Grafts whatever differs at and below a path. */
int graft_subtree(struct graft *graft, struct tree_path top);
