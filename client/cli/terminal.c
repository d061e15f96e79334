#include "client/cli/terminal.h"

#include <sys/ioctl.h>

/*
 * A background job leaves the terminal to the shell. Job control applies only to the controlling
 * terminal.
 */
static bool is_ours(void)
{
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
           (foreground <= 0 || foreground == getpgrp());
}

int terminal_lend(json_t *request, struct terminal_loan *out)
{
    struct winsize size = {0};
    if (json_flag(request, "detach") || !is_ours() || tcgetattr(STDIN_FILENO, &out->modes) < 0)
        return 0;
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    if (json_object_update_new(request, json_pack("{s:b, s:i, s:i}", "terminal", true, "rows",
                                                  size.ws_row, "columns", size.ws_col)) < 0)
        return -ENOMEM;
    struct termios raw = out->modes;
    cfmakeraw(&raw);
    out->made = tcsetattr(STDIN_FILENO, TCSADRAIN, &raw) == 0;
    return 0;
}

void terminal_take_back(struct terminal_loan *loan)
{
    if (loan->made)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &loan->modes);
    loan->made = false;
}
