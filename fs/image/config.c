#include "fs/image/config.h"

#include "fs/base/directory.h"
#include "fs/tree/xattr.h"

#include <limits.h>

/* On the root area's top directory. A mount reads and writes no attribute of this namespace. */
#define ATTRIBUTE "snapfs.image"
#define COMMAND_ATTRIBUTE "snapfs.command"

void image_config_release(struct image_config *config)
{
    buf_free(&config->project);
    buf_free(&config->home);
    buf_free(&config->user);
    buf_free(&config->workdir);
    strings_free(&config->env);
    strings_free(&config->entrypoint);
    strings_free(&config->cmd);
}

bool image_can_mount_at(const char *path)
{
    AUTO_BUF struct buf normal = {0};
    return *path == '/' && strlen(path) < PATH_MAX && path_normalise(path, &normal) == 0 &&
           normal.length && strcmp(normal.data, path + 1) == 0 && !path_is_within(path, "/proc") &&
           !path_is_within(path, "/dev");
}

static int decode_setting(const char *setting, struct image_config *out)
{
    const struct {
        const char *key;
        struct buf *value;
    } fields[] = {{"project=", &out->project},
                  {"home=", &out->home},
                  {"user=", &out->user},
                  {"workdir=", &out->workdir}};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (starts_with(setting, fields[i].key) && !fields[i].value->data)
            return buf_printf(fields[i].value, "%s", setting + strlen(fields[i].key));
    if (!starts_with(setting, "env="))
        return -EBADMSG;
    const char *variable = setting + strlen("env=");
    return *variable != '=' && strchr(variable, '=') ? strings_add(&out->env, variable) : -EBADMSG;
}

int image_config_decode(const struct buf *bytes, struct image_config *out)
{
    for (size_t at = 0; at < bytes->length; at += strlen(bytes->data + at) + 1)
        TRY(decode_setting(bytes->data + at, out));
    return image_can_mount_at(buf_text(&out->project)) &&
                   (!out->home.length || image_can_mount_at(out->home.data)) &&
                   (!out->workdir.length || *out->workdir.data == '/')
               ? 0
               : -EBADMSG;
}

int image_config_load(const struct tree *tree, struct image_config *out, struct error *error)
{
    AUTO_BUF struct buf bytes = {0};
    int r = xattr_get(tree, area_root(AREA_ROOT), ATTRIBUTE, &bytes)
                ?: image_config_decode(&bytes, out);
    if (r == -ENODATA || r == -EBADMSG)
        return FAIL_HINT(error, -EBADMSG, "import the image again",
                         "the settings of the workspace's image are missing or not valid");
    return r;
}

static int encode_setting(struct buf *bytes, const char *key, const char *value)
{
    return buf_printf(bytes, "%s=%s", key, value) ?: buf_add(bytes, "", 1);
}

int image_config_store(struct tree *tree, const struct image_config *config, struct error *error)
{
    AUTO_BUF struct buf bytes = {0};
    TRY(encode_setting(&bytes, "project", buf_text(&config->project)));
    TRY(encode_setting(&bytes, "home", buf_text(&config->home)));
    TRY(encode_setting(&bytes, "user", buf_text(&config->user)));
    TRY(encode_setting(&bytes, "workdir", buf_text(&config->workdir)));
    ARRAY_EACH (variable, &config->env)
        TRY(encode_setting(&bytes, "env", *variable));
    if (bytes.length > OBJECT_MAX)
        return FAIL(error, -E2BIG, "the image's ENV, WORKDIR and USER take more than %d KiB",
                    OBJECT_MAX / 1024);
    return xattr_set(tree, area_root(AREA_ROOT), ATTRIBUTE, bytes.data, bytes.length, 0);
}

void image_command_release(struct image_command *command)
{
    buf_free(&command->workdir);
    strings_free(&command->entrypoint);
    strings_free(&command->cmd);
}

int image_command_store(struct tree *tree, const struct image_config *config, struct error *error)
{
    AUTO_BUF struct buf bytes = {0};
    TRY(encode_setting(&bytes, "workdir", config->workdir.length ? config->workdir.data : "/"));
    ARRAY_EACH (word, &config->entrypoint)
        TRY(encode_setting(&bytes, "entrypoint", *word));
    ARRAY_EACH (word, &config->cmd)
        TRY(encode_setting(&bytes, "cmd", *word));
    if (bytes.length > OBJECT_MAX)
        return FAIL(error, -E2BIG, "the image's ENTRYPOINT and CMD take more than %d KiB",
                    OBJECT_MAX / 1024);
    return xattr_set(tree, area_root(AREA_ROOT), COMMAND_ATTRIBUTE, bytes.data, bytes.length, 0);
}

int image_command_load(const struct tree *tree, struct image_command *out)
{
    AUTO_BUF struct buf bytes = {0};
    int r = xattr_get(tree, area_root(AREA_ROOT), COMMAND_ATTRIBUTE, &bytes);
    TRY(r == -ENODATA ? 0 : r);
    for (size_t at = 0; at < bytes.length; at += strlen(bytes.data + at) + 1) {
        const char *setting = bytes.data + at, *equals = strchr(setting, '=');
        if (starts_with(setting, "workdir=/") && !out->workdir.length)
            TRY(buf_printf(&out->workdir, "%s", equals + 1));
        else if (starts_with(setting, "entrypoint=") || starts_with(setting, "cmd="))
            TRY(strings_add(*setting == 'e' ? &out->entrypoint : &out->cmd, equals + 1));
    }
    return 0;
}

static struct tree_path below(enum area area, const char *top, const char *path)
{
    path += strlen(top);
    return (struct tree_path){area, path + (*path == '/')};
}

/* As in a run, nothing is mounted within the project, and the home may lie in /tmp. */
struct tree_path image_locate(const struct image_config *config, const char *path)
{
    const char *project = config->project.data + 1,
               *home = config->home.length ? config->home.data + 1 : "tmp";
    if (path_is_within(path, project))
        return below(AREA_PROJECT, project, path);
    if (path_is_within(path, home) && strcmp(home, "tmp") != 0)
        return below(AREA_HOME, home, path);
    return path_is_within(path, "tmp") ? below(AREA_TMP, "tmp", path)
                                       : (struct tree_path){AREA_ROOT, path};
}
