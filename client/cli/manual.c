/* snapfs __manual DIR: writes snapfs(1) and a page for each command, from their tables. */
#include "client/cli/commands.h"
#include "client/cli/help.h"
#include "config.h"
#include "fs/base/directory.h"

#include <ctype.h>

/* What the overview has beyond --help, in roff. */
static const char reference[] =
    ".SH EXIT STATUS\n"
    ".TP\n0\nDone.\n"
    ".TP\n1\nThe answer is no: conflicts, no candidate passed, a replay diverged, damage found, "
    "a check failed, a service did not start again.\n"
    ".TP\n2\nAn error; nothing was changed.\n"
    ".TP\n3\nStopped part-way; the same command finishes it.\n"
    ".PP\nThe commands that run a program, or wait for one, exit with its status.\n"
    ".SH ENVIRONMENT\n"
    ".TP\n.B SNAPFS_HOME\nThe store.\n"
    ".TP\n.B XDG_DATA_HOME\nWithout SNAPFS_HOME, the store is the directory snapfs in this one.\n"
    ".TP\n.B NO_COLOR\nUnless it is empty, nothing is printed in colour.\n"
    ".SH SEE ALSO\n"
    ".BR snapfsd (1)\n"
    ".PP\nThe whole manual is in\n";

/* Writes text so that roff takes none of it for a request, and a - can be copied to a shell. */
static void put_roff(FILE *page, const char *text)
{
    for (bool line_start = true; *text; line_start = *text++ == '\n') {
        const char *escape = *text == '\\'   ? "\\e"
                             : *text == '-'  ? "\\-"
                             : *text == '\'' ? "\\(aq"
                             : *text == '~'  ? "\\(ti"
                                             : NULL;
        if (line_start && *text == '.')
            fputs("\\&", page);
        if (escape)
            fputs(escape, page);
        else
            fputc(*text, page);
    }
}

static void put_heading(FILE *page, const char *name, const char *summary, const char *usage)
{
    fputs(".TH ", page);
    for (const char *at = name; *at; at++)
        fputc(toupper((unsigned char)*at), page);
    fprintf(page,
            " 1 \"\" \"snapfs " SNAPFS_VERSION
            "\" \"snapfs manual\"\n.nh\n.ad l\n.SH NAME\n%s \\- %c",
            name, tolower((unsigned char)*summary));
    put_roff(page, summary + 1);
    fputs("\n.SH SYNOPSIS\n", page);
    put_roff(page, usage);
    fputs("\n.SH DESCRIPTION\n", page);
}

static void put_option(FILE *page, const struct option_spec *option)
{
    fputs(".TP\n", page);
    if (option->letter)
        fprintf(page, "\\fB\\-%c\\fR, ", option->letter);
    fputs("\\fB\\-\\-", page);
    fputs(option_is_negatable(option) ? "[no\\-]" : "", page);
    put_roff(page, option->name);
    fputs(option->value_name ? " \\fI" : "", page);
    put_roff(page, option->value_name ?: "");
    fputs("\\fR\n", page);
    put_roff(page, option->help);
    fputs(option->kind == LIST || option->kind == CHOICE ? "; may be repeated\n" : "\n", page);
}

static int put_command(FILE *page, const char *name, const struct command *command)
{
    AUTO_BUF struct buf usage = {0};
    TRY(help_usage(command, &usage));
    put_heading(page, name, command->summary, usage.data);
    fputc(toupper((unsigned char)*command->summary), page);
    put_roff(page, command->summary + 1);
    fputs(".\n", page);
    put_roff(page, command->details);
    fputs("\n.SH OPTIONS\n", page);
    const struct option_spec *option;
    for (size_t i = 0; (option = option_at(command, i)); i++)
        put_option(page, option);
    fputs(".SH SEE ALSO\n.BR snapfs (1)\n", page);
    return 0;
}

static int put_overview(FILE *page)
{
    put_heading(page, "snapfs", help_tagline, "snapfs COMMAND [ARGUMENTS]");
    put_roff(page, help_overview);
    fputs(".SH COMMANDS\n", page);
    const struct command *command;
    for (size_t i = 0; (command = command_at(i)); i++) {
        fprintf(page, ".TP\n.BR snapfs\\-%s (1)\n", command->name);
        put_roff(page, command->summary);
        fputc('\n', page);
    }
    fputs(reference, page);
    put_roff(page, DOC_DIRECTORY "/docs.\n");
    return 0;
}

/* The overview if `command` is NULL. */
static int write_page(const char *directory, const struct command *command)
{
    AUTO_BUF struct buf name = {0}, path = {0};
    TRY(buf_printf(&name, "snapfs%s%s", command ? "-" : "", command ? command->name : ""));
    TRY(buf_printf(&path, "%s/%s.1", directory, name.data));
    FILE *page = fopen(path.data, "we");
    if (!page)
        return last_error();
    int r = command ? put_command(page, name.data, command) : put_overview(page);
    return fclose(page) == 0 ? r : last_error();
}

int manual_main(char **arguments)
{
    int r =
        *arguments ? make_directories(*arguments, 0755) ?: write_page(*arguments, NULL) : -EINVAL;
    for (size_t i = 0; r == 0 && command_at(i); i++)
        r = write_page(*arguments, command_at(i));
    if (r < 0)
        remark("cannot write the manual: %s", error_text(r));
    return r < 0 ? EXIT_ERROR : 0;
}
