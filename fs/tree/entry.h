/*
 * Directory entries. Each is three items: by name, by sequence number, and a link back from the
 * inode. Sequence numbers are never reused, so a listing can resume whatever was changed meanwhile.
 */
#pragma once

#include "fs/tree/inode.h"

struct entry {
    file_id directory;
    file_id id;
    uint64_t sequence; /* above ROOT_NUMBER */
    mode_t type;
    char name[NAME_LIMIT + 1];
};

/* A visitor stops a listing by giving anything but 0, which the listing then gives too. */
typedef int entry_visitor(void *context, const struct entry *entry);

/* Refuses "", ".", "..", a slash, and more than NAME_LIMIT bytes. */
int entry_check_name(const char *name);

int entry_find(const struct tree *tree, file_id directory, const char *name, struct entry *out);
int entry_lookup(const struct tree *tree, file_id directory, const char *name, struct inode *out);

/* Lists, in the order they were made, the entries whose sequence numbers exceed `after`. */
int entry_list(const struct tree *tree, file_id directory, uint64_t after, entry_visitor *visit,
               void *context);

/* Adds a directory's names to a list of strings. */
int entry_names(const struct tree *tree, file_id directory, struct strings *names);

/* Lists the names of one inode. Only `directory`, `id` and `name` are set. */
int entry_list_links(const struct tree *tree, file_id id, entry_visitor *visit, void *context);

/* The first of those, or -ENOENT for a root or an orphan. */
int entry_first_link(const struct tree *tree, file_id id, struct entry *out);

/* Returns -ENOENT unless the entry's inode links back to it. */
int entry_find_link(const struct tree *tree, const struct entry *entry);

/* These write the three items and nothing else, inside the caller's transaction. */
int entry_add(struct tree *tree, file_id directory, const char *name, const struct inode *inode,
              uint64_t sequence);
int entry_delete(struct tree *tree, const struct entry *entry);
