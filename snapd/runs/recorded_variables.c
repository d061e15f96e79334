#include "snapd/runs/recorded_variables.h"

#include "fs/base/glob.h"

#include <string.h>

#define PATH_OR_BARE_HOST "+([!=])=@(/*|http?(s)://+([!/@])?(/))"

int recorded_variables_list(const struct plan *plan, struct strings *out)
{
    ARRAY_EACH (variable, &plan->env) {
        bool whole = (strings_contain(&plan->toolchains.variables, *variable) ||
                      strings_contain(&plan->git.variables, *variable)) &&
                     pattern_matches(PATH_OR_BARE_HOST, *variable);
        TRY(strings_printf(out, "%.*s", (int)strcspn(*variable, whole ? "" : "="), *variable));
    }
    return 0;
}

int recorded_variables_apply(const struct strings *recorded, struct plan *plan)
{
    AUTO_STRINGS struct strings planned = plan->env;
    plan->env = (struct strings){0};
    ARRAY_EACH (variable, recorded) {
        const char *value = environment_get(strings_array(&planned), *variable);
        const char *sign = strchr(*variable, '=');
        if (sign)
            TRY(environment_set(&plan->env, phrase("%.*s", (int)(sign - *variable), *variable).text,
                                sign + 1));
        else if (value)
            TRY(strings_printf(&plan->env, "%s=%s", *variable, value));
    }
    return 0;
}
