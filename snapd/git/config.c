#include "snapd/git/config.h"

#include "snapd/git/path.h"
#include "snapd/git/settings.h"
#include "snapd/sandbox/environment.h"

#include <pwd.h>

static int add_own_home(struct strings *env)
{
    struct passwd entry, *found = NULL;
    char storage[4096];
    getpwuid_r(geteuid(), &entry, storage, sizeof(storage), &found);
    return found ? environment_set(env, "HOME", found->pw_dir) : 0;
}

int git_config_excludes_file(char *const *caller_environment, const char *origin, struct buf *out)
{
    AUTO_STRINGS struct strings own = {0};
    AUTO_GIT_SETTINGS struct git_settings settings = {0};
    bool is_given = caller_environment && *caller_environment;
    TRY(is_given ? 0 : add_own_home(&own));
    char *const *env = is_given ? caller_environment : strings_array(&own);
    TRY(git_settings_read(env, origin, &settings));
    const struct git_setting *setting = git_settings_get(&settings, "core.excludesfile");
    struct git_path_context context = {environment_get(env, "HOME"), settings.program,
                                       origin ?: ""};
    TRY(setting ? git_path_expand(setting->value ?: "", context, out)
                : git_user_file(env, "ignore", out));
    return 0;
}
