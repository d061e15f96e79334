/* An image's users, by its own /etc/passwd and /etc/group. */
#pragma once

#include "fs/image/config.h"

struct image_user {
    uint32_t uid, gid;
    struct buf name; /* empty for a uid that the image does not list */
    struct buf home;
    ARRAY(uint32_t) groups; /* `gid`, and unless that was named, those that list the user */
};

#define AUTO_IMAGE_USER AUTO(image_user_release)

/* `user` is USER[:GROUP], each a name or a number; "" is root. `out` starts as all zeroes. */
int image_user_find(const struct tree *tree, const char *user, struct image_user *out,
                    struct error *error);
void image_user_release(struct image_user *image_user);

/* False for an image that was imported with a single owner for all its files. */
bool image_keeps_owners(const struct tree *tree);
