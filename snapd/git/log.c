#include "snapd/git/log.h"

#include "snapd/git/command.h"
#include "snapd/git/program.h"

#include <string.h>

int git_log_leaves_alone(char *const *caller, const char *origin, struct git_range range,
                         const struct buf *paths)
{
    AUTO_STRINGS struct buf env = {0};
    AUTO_BUF struct buf program = {0}, question = {0}, answer = {0};
    TRY(buf_printf(&question, "%s\n", range.to));
    TRY(*range.from ? buf_printf(&question, "^%s\n", range.from) : 0);
    TRY(buf_printf(&question, "--\n"));
    BUF_EACH (char *, path, paths) {
        if (strpbrk(*path, "\r\n"))
            return 0;
        TRY(buf_printf(&question, ":(literal)%s\n", *path));
    }
    TRY(git_command_environment(caller, origin, &env));
    int found = *range.to ? git_program_find(strings_array(&env), origin, &program, NULL) : 0;
    if (found <= 0)
        return found;
    struct error unused = {0};
    struct git_command git = {
        .program = program.data, .env = strings_array(&env), .directory = origin, .error = &unused};
    int r = git_command_output(&git, GIT_ARGUMENTS("rev-list", "-1", "--full-history", "--stdin"),
                               &question, &answer);
    return r == -EINVAL ? 0 : r ?: !answer.length;
}
