#include "fs/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define SPELLED_(number) #number
#define SPELLED(number) SPELLED_(number)

const char *error_text(int result)
{
    if (result == -EBADMSG)
        return "Stored data is damaged";
    if (result == -ETOODEEP)
        return "Directories nest more than " SPELLED(DEPTH_LIMIT) " deep";
    const char *text = strerrordesc_np(-result);
    return text ? text : "Unknown error";
}

void error_format(struct error *error, int cause, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof(error->message), format, arguments);
    va_end(arguments);
    size_t length = strlen(error->message);
    if (cause)
        snprintf(error->message + length, sizeof(error->message) - length, ": %s",
                 error_text(cause));
    error->hint[0] = '\0';
    error->detail = NULL;
}

void error_hint(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->hint, sizeof(error->hint), format, arguments);
    va_end(arguments);
}
