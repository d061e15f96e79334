/*
 * One value of one run option in a project file. Whether it is a grant follows from the table in
 * run_options.h: it is one, unless a pull could bring it from a stranger too.
 */
#pragma once

#include "snapd/core/daemon.h"
#include "snapd/core/options.h"

struct project_setting {
    const char *service; /* borrowed; NULL at the top of the file */
    const struct run_option *option;
    char *value; /* "true" or "false" for a flag */
    size_t line;
    bool is_grant;
    bool is_optional; /* a grant that the service can start without */
};

DEFINE_ARRAY(project_settings, struct project_setting);

/* Checks the value, makes a path of the host absolute, and sets `is_grant`. */
int setting_check(const struct caller *caller, const char *directory,
                  struct project_setting *setting);

/* Sets the option, or adds to it if it is a list. */
int setting_put(const struct project_setting *setting, struct run_options *options);

/* Appends it as people read it and as trust keeps it, such as `web: --publish 3000`. */
int setting_describe(const struct project_setting *setting, struct buf *out);

bool setting_is_for(const struct project_setting *setting, const char *service);

static inline bool setting_is_port(const struct project_setting *setting)
{
    return setting->option->syntax == SYNTAX_PORTS;
}
