/* Single files of the host, reached by paths that a workspace may have chosen. */
#pragma once

#include "fs/base/clock.h"
#include "fs/store/reserve.h"
#include "fs/transfer/transfer.h"

/* How far a file's times may lag the clock: a tick of the kernel, or FAT's two seconds. */
#define FINE_TIME_LAG (20 * MILLISECOND)
#define COARSE_TIME_LAG (3 * SECOND)

/* Starts the name of a file that is on its way into a directory of the user's. */
#define STAGED_PREFIX ".snapfs-staged-"

bool host_is_staged(const char *name);

/* Opens a directory by a normal path of any length. A symlink on the way returns -ENOTDIR. */
int host_open_directory(int root, const char *path);

/* The same for the directory that holds `path`. `name` points into `path`. */
int host_open_parent(int root, const char *path, const char **name);

/* Opens a name for reading. It may have been given to something else: a FIFO does not block. */
int host_open_file(int directory, const char *name);

#define UNKNOWN_PROCESS INT32_MAX

/*
 * Gives another process that has a file locked or open, works in a directory, or is named by a .pid
 * file. Gives 0 if there is none, or the file cannot be opened.
 */
pid_t host_find_user(int root, const char *path);

/* Returns 1 if a file, whose status is given, has the type, permissions and content of an inode. */
int host_matches(int directory, const char *name, const struct stat *status,
                 const struct tree *tree, const struct inode *inode);

/* Whether the status alone proves that a file is as the earlier import found it. */
bool host_is_unchanged(const struct earlier_import *earlier, const struct stat *status,
                       const struct inode *inode);

/* Waits until a change to a file would give it a later time than this status has. */
void host_await_new_time(const struct stat *status);

/* False on a filesystem where a write through a mapping may never change the file's times. */
bool host_times_tell(int fd);

/*
 * Comes before a file is read for an import. A write through a mapping sets the times only if its
 * page is clean, so this has the pages written back, unless nobody has the file open for writing.
 */
void host_expose_mapped_writes(int fd);

/* Writes a regular file's content, holes as holes, to an empty file. */
int host_write_data(int fd, const struct tree *tree, const struct inode *inode,
                    struct progress *progress);

/* The mode that a file leaves with. Nobody vouches for a program that would run as its owner. */
mode_t host_export_mode(const struct inode *inode, struct progress *progress);

/* Adds the names of a file's `user.` attributes, which alone cross, to a list of strings. */
int host_export_xattrs(const struct tree *tree, file_id id, struct strings *names);

/* Sets those attributes on an open file, if its filesystem has any. */
int host_write_xattrs(const struct tree *tree, int fd, file_id id);

/* Gives `result`. The usual hint for a full disk is about the store's. */
static inline int host_hint_if_full(int result, struct error *error)
{
    if (is_for_lack_of_space(result))
        error_hint(error, "free some space there, or name another place");
    return result;
}

/* Renames a file that is no directory, or returns -EEXIST if the new name is taken. */
int host_rename_new(int from_directory, const char *from, int to_directory, const char *to);
