/*
 * A refresh token is good once, so each agent that shares a login must see the newest, and the
 * user's file is where they meet.
 *
 * The copy is written by a run. So it is opened as a plain file alone, only the profile's fields
 * come back, and none of them is ever emptied: an agent blanks its login when another's refresh has
 * overtaken its own.
 */
#include "snapd/agent/login.h"

#include "fs/base/bytes.h"
#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "fs/base/lock.h"
#include "fs/secrets/token_digest.h"

#include <fcntl.h>

#define SECRET_START "login="

enum {
    TOKEN_MIN = 12,
    DIGESTS_MAX = 1024, /* a year of refreshes, at three a day */
};

/* Whatever is no JSON object gives an empty one. */
static json_t *read_object(int directory, const char *path, int flags, struct buf *text)
{
    AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | flags);
    struct stat status;
    bool is_plain = fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    ssize_t length = is_plain && buf_reserve(text, MIB) == 0 ? read_full(fd, text->data, MIB) : 0;
    if (length > 0)
        buf_resize(text, (size_t)length);
    AUTO_JSON json_t *object = json_loadb(buf_text(text), text->length, 0, NULL);
    return json_is_object(object) ? STEAL(object) : json_object();
}

static json_t *pick(const struct login *login, const json_t *object)
{
    AUTO_JSON json_t *picked = json_object();
    ARRAY_EACH (name, &login->profile->fields) {
        json_t *value = json_object_get(object, *name);
        if (value && json_put(picked, *name, json_incref(value)) < 0)
            return NULL;
    }
    return STEAL(picked);
}

int login_open(const struct profile_login *profile, const char *directory, struct login *out,
               struct buf *text)
{
    out->profile = profile;
    TRY(buf_printf(&out->path, "%s/%s", directory, profile->file));
    AUTO_JSON json_t *own = read_object(AT_FDCWD, out->path.data, 0, text);
    out->agreed = pick(out, own);
    return out->agreed ? 0 : -ENOMEM;
}

void login_release(struct login *login)
{
    buf_free(&login->path);
    json_decref(login->agreed);
    *login = (struct login){0};
}

static bool has_login(const struct login *login, const json_t *fields)
{
    const json_t *first = json_object_get(fields, *login->profile->fields.items);
    return json_object_size(first) || json_string_length(first);
}

bool login_exists(const struct login *login)
{
    return login->profile && has_login(login, login->agreed);
}

static bool is_token(const char *key, const json_t *value)
{
    return json_string_length(value) >= TOKEN_MIN &&
           (strcasestr(key, "token") || strcasestr(key, "key") || strcasestr(key, "secret"));
}

static int list_secrets(json_t *object, struct strings *secrets)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        AUTO_BUF struct buf secret = {0};
        TRY(is_token(key, value) ? buf_printf(&secret, SECRET_START "%s", json_string_value(value))
                                 : list_secrets(value, secrets));
        TRY(secret.length ? strings_add_once(secrets, secret.data) : 0);
    }
    return 0;
}

int login_list_secrets(const struct login *login, struct strings *secrets)
{
    return list_secrets(login->agreed, secrets);
}

int login_add_digests(const struct strings *secrets, struct strings *digests)
{
    ARRAY_EACH (secret, secrets)
        if (starts_with(*secret, SECRET_START) && digests->count < DIGESTS_MAX)
            TRY(token_digest_add(*secret + strlen(SECRET_START), digests));
    return 0;
}

static bool loses_a_token(json_t *before, const json_t *after)
{
    const char *key;
    json_t *value;
    json_object_foreach (before, key, value)
        if (is_token(key, value) ? !json_string_length(json_object_get(after, key))
                                 : loses_a_token(value, json_object_get(after, key)))
            return true;
    return false;
}

static int write_object(int directory, const char *name, const json_t *object)
{
    AUTO_FREE char *text = json_dumps(object, JSON_INDENT(2));
    return text ? replace_file(directory, name, text, strlen(text)) : -ENOMEM;
}

/* The user's file may be a symlink, which stays. */
static int write_own(const struct login *login, json_t *own, json_t *fields)
{
    AUTO_FREE char *path = realpath(login->path.data, NULL) ?: strdup(login->path.data);
    TRY(path && json_object_update(own, fields) == 0 ? 0 : -ENOMEM);
    char *name = strrchr(path, '/');
    *name++ = '\0';
    TRY(make_directories(path, 0700));
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return directory < 0 ? last_error() : write_object(directory, name, own);
}

static void agree_on(struct login *login, json_t *fields)
{
    json_decref(login->agreed);
    login->agreed = json_incref(fields);
}

static bool has_changed(int directory, const char *path, int flags, struct stat *seen)
{
    struct stat now = {0};
    fstatat(directory, path, &now, flags);
    bool same = now.st_ino == seen->st_ino && now.st_size == seen->st_size &&
                memcmp(&now.st_ctim, &seen->st_ctim, sizeof(now.st_ctim)) == 0;
    *seen = now;
    return !same;
}

/* An empty object may be a file that is half written, and waits for its next change. */
static int reconcile(struct login *login, int directory, struct strings *secrets)
{
    static struct mutex lock; /* for the user's file */
    GUARD(&lock);
    const char *name = login->profile->file;
    AUTO_BUF struct buf own_text = {0}, copy_text = {0};
    AUTO_JSON json_t *own = read_object(AT_FDCWD, login->path.data, 0, &own_text),
                     *copy = read_object(directory, name, O_NOFOLLOW, &copy_text),
                     *outer = pick(login, own), *inner = pick(login, copy);
    TRY(outer && inner ? list_secrets(outer, secrets) ?: list_secrets(copy, secrets) : -ENOMEM);
    if (json_equal(outer, login->agreed) && has_login(login, inner) && !json_equal(inner, outer) &&
        !loses_a_token(outer, inner)) {
        TRY(write_own(login, own, inner));
        agree_on(login, inner);
    } else if (has_login(login, outer) && !json_equal(inner, outer) &&
               (json_object_size(copy) || !login->copy.st_ino ||
                !json_equal(outer, login->agreed))) {
        TRY(json_object_update(copy, outer) < 0 ? -ENOMEM : write_object(directory, name, copy));
        agree_on(login, outer);
    } else if (json_equal(inner, outer)) {
        agree_on(login, outer);
    }
    return 0;
}

int login_sync(struct login *login, int directory, struct strings *secrets)
{
    if (!login->profile)
        return 0;
    bool own = has_changed(AT_FDCWD, login->path.data, 0, &login->own),
         copy = has_changed(directory, login->profile->file, AT_SYMLINK_NOFOLLOW, &login->copy);
    int r = own || copy ? reconcile(login, directory, secrets) : 0;
    if (r < 0)
        login->copy = (struct stat){0}; /* so that it is tried again */
    return r;
}
