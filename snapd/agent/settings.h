/* The user's settings for an agent, on their way into its directory in a run. */
#pragma once

#include "fs/base/buf.h"

struct setting {
    char *name, *source; /* the second is a path of the host, or NULL */
    bool is_text;        /* and then `text` is what the run gets, in place of a copy */
    struct buf text;
};

DEFINE_ARRAY(settings, struct setting);

void settings_free(struct settings *settings);

/*
 * Finds what the patterns name in a directory, or after "~/" in the home. Of two with one name, the
 * first counts.
 */
int settings_find(const struct strings *patterns, const char *directory, const char *home,
                  struct settings *out, struct error *error);

/* Gives the setting of that name, which is added as an empty text if there is none. */
int settings_get(struct settings *settings, const char *name, struct setting **out);

/* Writes them into an empty directory that no run sees yet. */
int settings_write(const struct settings *settings, int directory, struct error *error);
