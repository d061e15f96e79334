#include "client/cli/help.h"

#include "client/cli/commands.h"

#include <ctype.h>

const char help_tagline[] = "Copy-on-write workspaces with instant fork, snapshot and restore";

const char help_overview[] =
    "WS is a workspace's name, or . for the workspace of the current directory.\n"
    "REF is WS, WS@LABEL, WS@base, WS@{10m}, WS@{14:30}, @ID, RUN@before or RUN@after.\n"
    "Every command takes --json and --help.\n"
    "The store is $SNAPFS_HOME, by default ~/.local/share/snapfs.\n";

int help_usage(const struct command *command, struct buf *out)
{
    TRY(buf_printf(out, "snapfs %s", command->name));
    bool options_shown = false;
    for (const struct argument_spec *argument = command->arguments; argument->field; argument++) {
        if ((command->traits & IS_RUN) && argument->kind == LIST) {
            TRY(buf_printf(out, " [OPTIONS] --"));
            options_shown = true;
        }
        TRY(buf_printf(out, argument->optional ? " [%s]%s" : " %s%s", argument->name,
                       argument->kind == LIST ? "..." : ""));
    }
    return buf_printf(out, "%s%s", command->options[0] && !options_shown ? " [OPTIONS]" : "",
                      command->traits & TAKES_PATHS ? " [-- PATH...]" : "");
}

struct phrase help_spell(const struct option_spec *option)
{
    return phrase("--%s%s%s%s", option_is_negatable(option) ? "[no-]" : "", option->name,
                  option->value_name ? " " : "", option->value_name ?: "");
}

static void show_option(const struct option_spec *option)
{
    struct phrase spelled = help_spell(option);
    if (option->letter)
        printf("  -%c, ", option->letter);
    printf("%s%-20s %s\n", option->letter ? "" : "      ", spelled.text, option->help);
}

void help_show(const struct command *command)
{
    if (!command) {
        printf("usage: snapfs COMMAND [ARGUMENTS]\n\n%s.\n", help_tagline);
        for (const struct command_group *group = command_groups; group->title; group++) {
            printf("\n%s:\n", group->title);
            for (command = group->commands; command->name; command++)
                printf("  %-9s %s\n", command->name, command->summary);
        }
        printf("\n%s", help_overview);
        return;
    }
    AUTO_BUF struct buf usage = {0};
    help_usage(command, &usage);
    printf("usage: %s\n\n%c%s.\n%s\n\n", buf_text(&usage),
           toupper((unsigned char)*command->summary), command->summary + 1, command->details);
    const struct option_spec *option;
    for (size_t i = 0; (option = option_at(command, i)); i++)
        show_option(option);
}
