/*
 * The inodes that the kernel knows. A handle's address is its FUSE node id, so the file behind a
 * node id can change: to an orphan when it loses its last name, to its inode in another area, or at
 * a restore to the directory that has taken its place. Twins have one handle between them. The
 * volume's lock guards all of this.
 */
#pragma once

#include "fs/tree/twins.h"

struct handle {
    struct table_link link;
    file_id id;
    ino_t shown; /* the st_ino that the kernel was last given, which an orphan keeps */
    uint64_t lookups : 61;
    bool was_mapped : 1; /* and written to, since the last handover */
    bool told_birth : 1; /* the kernel never asks for a birth time again */
    bool unnamed : 1;    /* made with O_TMPFILE, and not linked yet */
};

struct handles {
    struct table by_id;
    struct handle root;
    struct handle *spare;
};

void handles_init(struct handles *handles, file_id root);
void handles_free(struct handles *handles);

struct handle *handle_of(struct handles *handles, uint64_t node_id);
uint64_t handle_node_id(const struct handles *handles, const struct handle *handle);
struct handle *handle_find(const struct handles *handles, file_id id);

/* The handle of one of a file's twins, or NULL. */
struct handle *handle_of_twin(const struct handles *handles, const struct twins *twins);

/* After this, the next handle_take() cannot fail. */
int handles_reserve(struct handles *handles);

/* Counts one lookup of a file. */
struct handle *handle_take(struct handles *handles, file_id id);

/* Subtracts lookups. At zero it frees the handle, and the file too if that is an orphan. */
void handle_forget(struct handles *handles, struct tree *tree, struct handle *handle,
                   uint64_t lookups);

void handle_move(struct handles *handles, struct handle *handle, file_id id);
