#include "snapd/project/project_image.h"

#include "client/proto/schema.h"
#include "fs/image/unpack.h"
#include "snapd/sandbox/environment.h"

void project_image_release(struct project_image *image)
{
    free(image->image);
    free(image->dockerfile);
    free(image->context);
    free(image->target);
    free(image->project);
    strings_free(&image->arguments);
    strings_free(&image->variables);
    strings_free(&image->unused);
    *image = (struct project_image){0};
}

int project_image_set_name(struct project_image *image, const char *text)
{
    AUTO_BUF struct buf name = {0};
    bool is_whole =
        starts_with(text, REGISTRY_PREFIX) || image_format_parse(text, &(enum image_format){0});
    return buf_printf(&name, "%s%s", is_whole ? "" : REGISTRY_PREFIX, text)
               ?: text_set(&image->image, name.data);
}

int project_image_take_variable(const struct caller *caller, struct project_image *image,
                                const char *name, struct buf *out)
{
    const char *value = environment_get(caller->environment, name);
    TRY(strings_add_once(&image->variables, name));
    return value ? buf_printf(out, "%s", value) ?: 1 : 0;
}

int project_image_describe(const struct project_image *image, struct buf *out)
{
    TRY(buf_printf(out, "--%s %s", image->image ? "image" : "dockerfile",
                   image->image ?: image->dockerfile));
    TRY(image->context ? buf_printf(out, " --context %s", image->context) : 0);
    ARRAY_EACH (name, &image->variables)
        TRY(buf_printf(out, "%s $%s", name == image->variables.items ? " with your" : "", *name));
    return 0;
}
