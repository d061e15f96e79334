/* An import in progress, as import.c, import_database.c and rescan.c share it. */
#pragma once

#include "fs/base/map.h"
#include "fs/base/table.h"
#include "fs/database/classify.h"
#include "fs/transfer/survey.h"

#define CHUNK MIB

struct importer {
    struct volume *volume;
    const struct import *import;
    struct progress *progress;
    struct buf path; /* on the host, of the file in hand; after a failure, of the culprit */
    size_t relative; /* where the part below the source begins */
    unsigned depth;
    bool store_failed; /* rather than the source */
    struct table linked;
    bool met_links; /* it has read a file with several names */
    struct findings findings;
    bool in_database;                   /* whose members are copied one by one, and never linked */
    struct map databases;               /* by the hash of its path, each that has been dealt with */
    const struct database_engine *busy; /* after a failure, if `path` is a database in flux */
    bool skips_busy; /* it gives up sooner on such a database, and passes over it */
    struct stat top; /* of the source, if that is an image's root */
    char chunk[CHUNK];
};

struct host_file {
    int directory;
    const char *name;
};

/* Returns NULL without memory. */
struct importer *importer_new(struct volume *volume, const struct import *import,
                              struct progress *progress);
void importer_free(struct importer *importer);
DEFINE_CLEANUP(struct importer, importer_free)

/* Gives the result of a call into the store, and notes a failure as the store's. */
int importer_stored(struct importer *importer, int result);

/* Whether the import leaves out the file in hand. */
bool importer_leaves_out(const struct importer *importer, bool directory);

/* Copies the file in hand, whose status is given. Returns -ESTALE if it shrinks or is replaced. */
int importer_copy(struct importer *importer, struct host_file from, struct place place,
                  struct stat *status);

/* The same for any entry of a directory, unless it is left out. A database comes whole. */
int importer_take_entry(struct importer *importer, int directory, struct place place);

/* Comes last, since adding data or entries sets the times. */
int importer_copy_attributes(struct importer *importer, file_id id, const struct stat *status);

/* Further names of the file will become links to its copy. */
int importer_remember(struct importer *importer, struct linked_file file);

/* Brings in the git data that the repositories found so far keep outside the directory. */
int importer_absorb_repositories(struct importer *importer, struct error *error);

/* Gives a failure its message, and returns the result to pass on. */
int importer_explain(const struct importer *importer, int result, struct error *error);

/* Makes the directories above a path. */
int importer_make_place(struct importer *importer, struct tree_path where, struct place *out);

/* Removes whatever is at a place. */
int importer_clear(struct importer *importer, struct place place);

/*
 * Copies a database as it is at one instant, unless that has been done. `directory` and `id` stand
 * for the directory in hand, to which the database's path is relative. Gives -EBUSY, and leaves a
 * mixture, if it never holds still.
 */
int import_database(struct importer *importer, int directory, file_id id,
                    const struct database *database);

/* Makes the import pass over the database with this path on the host, and tells if it does. */
int importer_pass_database(struct importer *importer, const struct buf *path);
bool importer_passes_database(const struct importer *importer, const char *path, size_t length);
