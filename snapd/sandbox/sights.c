#include "snapd/sandbox/sights.h"

#include "fs/base/directory.h"

#include <string.h>
#include <sys/stat.h>

void sights_free(struct buf *sights)
{
    BUF_EACH (struct sight, sight, sights)
        free(sight->path);
    buf_free(sights);
}

bool sights_include(const struct buf *sights, const char *path)
{
    BUF_EACH (struct sight, sight, sights)
        if (sight->kind != SIGHT_HIDDEN && path_is_within(path, sight->path))
            return true;
    return false;
}

void sights_remove(struct buf *sights, size_t index)
{
    free(BUF_ITEMS(sights, struct sight)[index].path);
    buf_remove(sights, index * sizeof(struct sight), sizeof(struct sight));
}

static int append(struct buf *sights, const char *path, enum sight_kind kind, bool directory)
{
    for (size_t i = BUF_COUNT(sights, struct sight); i-- > 0;) {
        struct sight *inner = BUF_ITEMS(sights, struct sight) + i;
        bool hides = kind == SIGHT_HIDDEN;
        if (hides && inner->kind == SIGHT_HIDDEN && path_is_within(path, inner->path))
            return 0;
        if (hides == (inner->kind == SIGHT_HIDDEN) && path_is_within(inner->path, path))
            sights_remove(sights, i);
    }
    AUTO_FREE char *copy = strdup(path);
    TRY(copy ? buf_add(sights, &(struct sight){copy, kind, directory, NULL}, sizeof(struct sight))
             : -ENOMEM);
    copy = NULL;
    return 0;
}

int sights_add(struct buf *sights, const char *path, enum sight_kind kind)
{
    struct stat status;
    return sights_include(sights, path) || stat(path, &status) < 0
               ? 0
               : append(sights, path, kind, S_ISDIR(status.st_mode));
}

int sights_cover(struct buf *sights, const char *path, bool directory)
{
    return append(sights, path, SIGHT_HIDDEN, directory);
}

/* What is shown by way of a symlink is covered under that name. */
static int find_places(const struct buf *sights, char *const *paths, bool also_asked,
                       struct buf *places)
{
    BUF_EACH (struct sight, sight, sights) {
        bool counts = sight->directory && sight->kind != SIGHT_HIDDEN &&
                      (also_asked || sight->kind != SIGHT_ASKED);
        AUTO_FREE char *real = counts ? realpath(sight->path, NULL) : NULL;
        for (char *const *hidden = paths; real && *hidden; hidden++)
            if (path_is_within(*hidden, real))
                TRY(strings_printf(places, "%s%s", sight->path, *hidden + strlen(real)));
    }
    return 0;
}

int sights_withhold(struct buf *sights, const char *real, const char *stand_in)
{
    AUTO_STRINGS struct buf places = {0};
    struct stat status;
    if (!sights_include(sights, real) || stat(real, &status) < 0)
        return 0;
    TRY(find_places(sights, (char *[]){(char *)real, NULL}, false, &places));
    BUF_EACH (char *, place, &places) {
        TRY(sights_cover(sights, *place, S_ISDIR(status.st_mode)));
        struct sight *last = BUF_LAST(sights, struct sight);
        if (last->kind == SIGHT_HIDDEN && strcmp(last->path, *place) == 0 && !last->stand_in)
            last->stand_in = stand_in;
    }
    return places.length > 0;
}

int sights_add_stand_in(struct buf *sights, const char *path, const char *stand_in)
{
    TRY(append(sights, path, SIGHT_GIT, false));
    BUF_LAST(sights, struct sight)->stand_in = stand_in;
    return 0;
}

int sights_hide(struct buf *sights, char *const *directories)
{
    AUTO_STRINGS struct buf places = {0};
    TRY(find_places(sights, directories, true, &places));
    BUF_EACH (char *, place, &places)
        TRY(sights_cover(sights, *place, true));
    return 0;
}

int sights_tidy(const char *directory, const char *path, struct buf *out)
{
    AUTO_BUF struct buf whole = {0};
    TRY(buf_printf(&whole, "%s/%s", *path == '/' ? "" : directory, path));
    for (char *rest = whole.data, *name; (name = strsep(&rest, "/"));) {
        if (strcmp(name, "..") == 0 && out->length)
            buf_resize(out, (size_t)(strrchr(out->data, '/') - out->data));
        else if (name[strspn(name, ".")] || strlen(name) > 2)
            TRY(buf_printf(out, "/%s", name));
    }
    return out->length ? 0 : buf_add(out, "/", 1);
}
