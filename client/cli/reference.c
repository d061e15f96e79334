/* Prints the manual's page of commands and options, from the tables that --help shows. */
#include "client/cli/commands.h"
#include "client/cli/help.h"

#include <ctype.h>

static void put_markdown(const char *text, const char *escaped)
{
    for (; *text; text++)
        printf(strchr(escaped, *text) ? "\\%c" : "%c", *text);
}

static void put_options(const struct option_spec *option)
{
    for (; option->name; option++) {
        fputs("| `", stdout);
        if (option->letter)
            printf("-%c`, `", option->letter);
        put_markdown(help_spell(option).text, "|");
        fputs("` | ", stdout);
        put_markdown(option->help, "|*\\<");
        puts(option->kind == LIST || option->kind == CHOICE ? "; may be repeated |" : " |");
    }
}

static void put_heading_of_options(void)
{
    puts("\n| option | effect |\n| --- | --- |");
}

static void put_command(const struct command *command)
{
    AUTO_BUF struct buf usage = {0};
    help_usage(command, &usage);
    printf("\n### %s\n\n`%s`\n\n%c%s.\n", command->name, buf_text(&usage),
           toupper((unsigned char)*command->summary), command->summary + 1);
    put_markdown(command->details, "*\\<");
    putchar('\n');
    bool runs = false, has_table = false;
    for (size_t i = 0; i < COUNT_OF(command->options) && command->options[i]; i++)
        runs |= command->options[i] == run_options;
    if (runs)
        puts("It takes the [run options](#run-options).");
    for (size_t i = 0; i < COUNT_OF(command->options) && command->options[i]; i++) {
        if (command->options[i] == run_options)
            continue;
        if (!has_table)
            put_heading_of_options();
        has_table = true;
        put_options(command->options[i]);
    }
}

int reference_main(char **arguments)
{
    (void)arguments;
    printf("<!-- Made by: snapfs __reference > docs/reference.md -->\n# Command reference\n\n"
           "This page has the same text as `snapfs COMMAND --help`.\n\n%s",
           help_overview);
    for (const struct command_group *group = command_groups; group->title; group++) {
        printf("\n## %s\n", group->title);
        for (const struct command *command = group->commands; command->name; command++)
            put_command(command);
    }
    puts("\n## Run options");
    put_heading_of_options();
    put_options(run_options);
    return 0;
}
