#include "snapd/git/identity.h"

#include "snapd/git/settings.h"
#include "snapd/sandbox/environment.h"

#include <string.h>

static const char *value_of(const struct git_settings *settings, const char *key)
{
    const struct git_setting *setting = git_settings_get(settings, key);
    return setting ? setting->value : NULL;
}

int git_identity_variables(char *const *caller, const char *origin, struct strings *env)
{
    static const char *const keys[][3] = {{"GIT_AUTHOR_NAME", "author.name", "user.name"},
                                          {"GIT_AUTHOR_EMAIL", "author.email", "user.email"},
                                          {"GIT_COMMITTER_NAME", "committer.name", "user.name"},
                                          {"GIT_COMMITTER_EMAIL", "committer.email", "user.email"}};
    AUTO_GIT_SETTINGS struct git_settings settings = {0};
    TRY(git_settings_read(caller, origin, &settings));
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *value = value_of(&settings, keys[i][1]) ?: value_of(&settings, keys[i][2]);
        TRY(value ? environment_set(env, keys[i][0], value) : 0);
    }
    return 0;
}

int git_identity_config(char *const *caller, const char *origin, struct buf *out)
{
    static const char *const keys[] = {"user.name", "user.email"};
    AUTO_GIT_SETTINGS struct git_settings settings = {0};
    if (!origin)
        return 0;
    TRY(git_settings_read(caller, strcmp(origin, "/") == 0 ? NULL : origin, &settings));
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *value = value_of(&settings, keys[i]);
        TRY(value ? git_setting_write(keys[i], value, out) : 0);
    }
    return 0;
}

static bool is_setting(const char *line, size_t length, const char *start)
{
    return starts_with(line, start) && line[length - 1] == '"';
}

bool git_identity_is_all(const char *config)
{
    for (size_t length; *config; config += length + 1) {
        length = strcspn(config, "\n");
        bool known = starts_with(config, "[user]\n") || is_setting(config, length, "\tname = \"") ||
                     is_setting(config, length, "\temail = \"");
        if (!known || !config[length])
            return false;
    }
    return true;
}
