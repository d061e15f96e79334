#include "snapd/git/head.h"

#include "snapd/git/command.h"
#include "snapd/git/program.h"

#include <string.h>

int git_head_ref(char *const *caller, const char *origin, struct buf *out)
{
    AUTO_STRINGS struct strings env = {0};
    AUTO_BUF struct buf program = {0}, name = {0};
    TRY(git_command_environment(caller, origin, &env));
    int found = git_program_find(strings_array(&env), origin, &program, NULL);
    if (found <= 0)
        return found;
    char *argv[] = {program.data, "-C", (char *)origin, "branch", "--show-current", NULL};
    if (git_program_query(argv, strings_array(&env), &name) != 0)
        return 0;
    buf_resize(&name, strcspn(buf_text(&name), "\n"));
    return name.length ? buf_printf(out, "refs/heads/%s", name.data) ?: 1 : 1;
}
