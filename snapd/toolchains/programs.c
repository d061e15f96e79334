#include "snapd/toolchains/programs.h"

#include "fs/base/phrase.h"
#include "snapd/sandbox/environment.h"
#include "snapd/toolchains/trace.h"

#include <string.h>
#include <sys/stat.h>

static const struct {
    const char *name, *purpose;
} programs[OPTIONAL_PROGRAMS] = {
    [PROGRAM_GIT] = {"git", "apply --branch"},
    [PROGRAM_GDB] = {"gdb", "replay --gdb"},
    [PROGRAM_SKOPEO] = {"skopeo", "pulling an image"},
    [PROGRAM_BUILDAH] = {"buildah", "building a Dockerfile"},
};

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

int program_search(const char *name, const char *directories, const char *origin, struct buf *out,
                   struct strings *tried)
{
    AUTO_BUF struct buf list = {0};
    TRY(buf_printf(&list, "%s", directories));
    for (char *rest = list.data, *directory; (directory = strsep(&rest, ":"));) {
        AUTO_BUF struct buf path = {0}, real = {0};
        if (*directory != '/')
            continue;
        TRY(buf_printf(&path, "%s/%s", directory, name));
        int place = TRY(trace_path(path.data, origin, &real));
        if (place != TRACED_ON_HOST)
            continue;
        TRY(tried ? strings_add(tried, path.data) : 0);
        if (is_program(path.data))
            return buf_add(out, path.data, path.length) ?: 1;
    }
    return 0;
}

const char *program_name(enum optional_program program)
{
    return programs[program].name;
}

int program_explain_missing(enum optional_program program, struct error *error)
{
    const char *name = program_name(program);
    return FAIL_HINT(error, -ENOTSUP, phrase("install the package %s", name).text,
                     "%s needs %s, which is not on PATH", programs[program].purpose, name);
}

int program_find(enum optional_program program, char *const *env, const char *origin,
                 struct buf *out, struct error *error)
{
    const char *directories = environment_get(env, "PATH") ?: "/usr/local/bin:/usr/bin";
    return TRY(program_search(program_name(program), directories, origin, out, NULL))
               ? 0
               : program_explain_missing(program, error);
}
