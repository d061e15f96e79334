/*
 * Bringing an import up to date. Only what the survey found stale is visited: what has vanished is
 * removed, and what cannot be read stays as it was.
 */
#include "fs/transfer/host.h"
#include "fs/transfer/host_database.h"
#include "fs/transfer/importer.h"

#include <fcntl.h>

/* Returns 1 with a directory of the tree, or 0 if it has been replaced. */
static int find_directory(struct importer *importer, const char *path, file_id *out)
{
    struct inode inode;
    LOCKED_TREE(tree, importer->volume);
    int r = path_lookup(tree, (struct tree_path){AREA_PROJECT, path}, &inode);
    if (r < 0)
        return is_missing_path(r) ? 0 : importer_stored(importer, r);
    *out = inode.id;
    return S_ISDIR(inode.mode);
}

/* The same for the one that holds a path. */
static int find_place(struct importer *importer, const char *path, struct place *out)
{
    AUTO_BUF struct buf above = {0};
    TRY(path_split(path, &above, &out->name));
    return find_directory(importer, buf_text(&above), &out->directory);
}

/* Changing a directory's entries has set its times in the tree. */
static int refresh_directory(struct importer *importer, int fd, file_id id)
{
    struct stat status;
    return fstat(fd, &status) < 0 ? last_error() : importer_copy_attributes(importer, id, &status);
}

static int import_stale(struct importer *importer, int root, const char *path)
{
    struct place place;
    if (!TRY(find_place(importer, path, &place)))
        return 0;
    buf_resize(&importer->path, importer->relative - 1);
    TRY(path_join(&importer->path, path));
    AUTO_CLOSE int directory = host_open_parent(root, path, &place.name);
    if (directory < 0)
        return is_missing_path(directory) ? 0 : directory;
    TRY(importer_take_entry(importer, directory, place));
    return refresh_directory(importer, directory, place.directory);
}

/* Returns 1 if a stale path belongs to a database, after importing all of that. */
static int import_stale_database(struct importer *importer, int root, const char *path,
                                 struct database_memo *memo)
{
    AUTO_DATABASE struct database database = {0};
    AUTO_BUF struct buf leader = {0}, holder = {0};
    struct place place;
    if (!TRY(host_database_classify(root, path, memo, &database)))
        return 0;
    TRY(database_leader_path(&database, &leader));
    if (!TRY(find_place(importer, leader.data, &place)))
        return 1;
    TRY(path_split(leader.data, &holder, &place.name));
    buf_resize(&importer->path, importer->relative - 1);
    TRY(holder.length ? path_join(&importer->path, holder.data) : 0);
    buf_remove(&database.path, 0,
               min_u64(database.path.length, (size_t)(place.name - leader.data)));
    AUTO_CLOSE int directory = host_open_directory(root, buf_text(&holder));
    if (directory < 0)
        return is_missing_path(directory) ? 1 : directory;
    TRY(import_database(importer, directory, place.directory, &database));
    return refresh_directory(importer, directory, place.directory) ?: 1;
}

static int import_retouched(struct importer *importer, int root, const char *path)
{
    file_id id;
    AUTO_CLOSE int fd = host_open_directory(root, path);
    return fd >= 0 && TRY(find_directory(importer, path, &id)) ? refresh_directory(importer, fd, id)
                                                               : 0;
}

static int import_changes(struct importer *importer, int root, const struct suspects *suspects)
{
    AUTO(database_memo_release) struct database_memo memo = {0};
    struct findings *findings = &importer->findings;
    findings_release(findings);
    TRY(survey_directory(root, importer->import, suspects, findings));
    importer->progress->unreadable = findings->unreadable;
    if (findings->stale.count)
        ARRAY_EACH (file, &findings->linked)
            TRY(importer_remember(importer, *file));
    ARRAY_EACH (path, &findings->stale) {
        uint64_t unreadable = importer->progress->unreadable;
        TRY(import_stale_database(importer, root, *path, &memo)
                ?: import_stale(importer, root, *path));
        if (importer->progress->unreadable > unreadable)
            TRY(strings_add(&findings->unsettled, *path));
    }
    ARRAY_EACH (path, &findings->retouched)
        TRY(import_retouched(importer, root, *path));
    return 0;
}

/* Only a look at everything finds the other names of a file that has changed. */
static int rescan_once(struct importer *importer, int root, struct rescan_result *out)
{
    const struct suspects *suspects = importer->import->earlier->suspects;
    if (suspects)
        TRY(import_changes(importer, root, suspects));
    out->was_whole = !suspects || importer->met_links;
    return out->was_whole ? import_changes(importer, root, NULL) : 0;
}

/* Takes back all that the rescan did, so that it can start again without a busy database. */
static int start_again(struct importer *importer, struct strings *busy)
{
    struct tree_state earlier;
    TRY(strings_add(busy, importer->path.length < importer->relative
                              ? ""
                              : importer->path.data + importer->relative));
    map_free(&importer->databases);
    ARRAY_EACH (path, busy) {
        buf_resize(&importer->path, importer->relative - 1);
        TRY(**path ? path_join(&importer->path, *path) : 0);
        TRY(importer_pass_database(importer, &importer->path));
    }
    table_clear(&importer->linked, free);
    importer->busy = NULL;
    importer->depth = 0;
    TRY(importer_stored(importer, tree_seal(importer->import->earlier->tree, &earlier)));
    LOCKED_TREE(tree, importer->volume);
    tree_reset(tree, &earlier);
    return 0;
}

static int rescan(struct importer *importer, struct rescan_result *out)
{
    AUTO_CLOSE int root = open(importer->path.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return last_error();
    for (;;) {
        int r = rescan_once(importer, root, out);
        if (!importer->busy || !importer->skips_busy)
            return r;
        TRY(start_again(importer, &out->busy));
    }
}

void rescan_result_release(struct rescan_result *result)
{
    strings_free(&result->leftovers);
    strings_free(&result->busy);
    suspects_release(&result->unsettled);
}

int transfer_rescan(struct volume *volume, const struct import *import, bool needs_databases,
                    struct rescan_result *out, struct progress *progress, struct error *error)
{
    AUTO(importer_freep) struct importer *importer = importer_new(volume, import, progress);
    if (!importer)
        return -ENOMEM;
    importer->skips_busy = !needs_databases;
    int r = rescan(importer, out);
    if (r < 0)
        return importer_explain(importer, r, error);
    TRY(importer_absorb_repositories(importer, error));
    const struct findings *findings = &importer->findings;
    TRY(strings_add_all(&out->leftovers, &findings->leftovers));
    TRY(strings_add_all(&out->unsettled.paths, &findings->leftovers));
    TRY(strings_add_all(&out->unsettled.paths, &findings->unsettled));
    TRY(strings_add_all(&out->unsettled.paths, &out->busy));
    return strings_add_all(&out->unsettled.repositories, &findings->repositories);
}
