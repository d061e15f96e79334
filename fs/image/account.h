/* An image's users, by its own /etc/passwd and /etc/group. */
#pragma once

#include "fs/image/config.h"

struct account {
    uint32_t uid, gid;
    struct buf name; /* empty for a uid that the image does not list */
    struct buf home;
};

#define AUTO_ACCOUNT AUTO(account_release)

/* `user` is USER[:GROUP], each a name or a number; "" is root. `out` starts as all zeroes. */
int account_find(const struct tree *tree, const char *user, struct account *out,
                 struct error *error);
void account_release(struct account *account);
