#include "client/flows/command_line.h"
#include "client/report/page.h"
#include "fs/base/utf8.h"

#include <stdarg.h>
#include <stdio.h>

static void add(struct page *page, const char *bytes, size_t length)
{
    page->failure = page->failure ?: buf_add(page->text, bytes, length);
}

static void add_formatted(struct page *page, const char *format, long long number)
{
    page->failure = page->failure ?: buf_printf(page->text, format, number);
}

/* These reorder the text around them, so that a diff could read as what it is not. */
static unsigned direction_control(const unsigned char *at, size_t length)
{
    unsigned point = length == 3 ? (at[0] & 15U) << 12 | (at[1] & 63U) << 6 | (at[2] & 63U) : 0;
    return (point >= 0x202a && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069) ? point : 0;
}

static void add_escaped(struct page *page, const char *text, size_t size)
{
    for (size_t at = 0, length; at < size; at += length ?: 1) {
        unsigned char first = (unsigned char)text[at];
        length = utf8_length(text + at, size - at);
        unsigned control = direction_control((const unsigned char *)text + at, length);
        if (first == '\r' && at + 1 < size && text[at + 1] == '\n')
            continue;
        if (!length)
            add_formatted(page, "&#%lld;", 0xfffd);
        else if (control)
            add_formatted(page, "[U+%04llX]", control);
        else if (first < ' ' && first != '\n' && first != '\t')
            add_formatted(page, "&#%lld;", 0x2400 + first); /* its picture */
        else if (strchr("&<>\"'", first))
            add_formatted(page, "&#%lld;", first);
        else
            add(page, text + at, length);
    }
}

void html(struct page *page, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    /* NOLINTBEGIN(clang-analyzer-valist.Uninitialized): it was started just above. */
    for (const char *mark; *(mark = strchrnul(format, '%')); format = strpbrk(mark, "sd") + 1) {
        add(page, format, (size_t)(mark - format));
        if (mark[1] == 'l') {
            add_formatted(page, "%lld", va_arg(arguments, long long));
            continue;
        }
        int length = mark[1] == '.' ? va_arg(arguments, int) : -1;
        const char *text = va_arg(arguments, const char *) ?: "";
        add_escaped(page, text, length < 0 ? strlen(text) : (size_t)length);
    }
    /* NOLINTEND(clang-analyzer-valist.Uninitialized) */
    va_end(arguments);
    add(page, format, strlen(format));
}

void html_command(struct page *page, const json_t *words)
{
    AUTO_BUF struct buf line = {0};
    page->failure = page->failure ?: command_line_brief(words, &line);
    html(page, "%s", line.data);
}

void html_duration(struct page *page, json_int_t milliseconds)
{
    if (milliseconds < 1000)
        html(page, "%lld ms", milliseconds);
    else if (milliseconds < 120000)
        html(page, "%lld.%lld s", milliseconds / 1000, milliseconds % 1000 / 100);
    else
        html(page, "%lld min", milliseconds / 60000);
}

void html_output(struct page *page, const char *bytes, size_t length)
{
    const char *end = bytes + length;
    for (const char *code; (code = memmem(bytes, (size_t)(end - bytes), "\033[", 2));) {
        const char *last = code + 2;
        while (last < end && ((*last >= '0' && *last <= '9') || *last == ';'))
            last++;
        bool is_colour = last < end && *last == 'm';
        add_escaped(page, bytes, (size_t)((is_colour ? code : last) - bytes));
        bytes = last + is_colour;
    }
    add_escaped(page, bytes, (size_t)(end - bytes));
}
