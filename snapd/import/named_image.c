#include "snapd/import/named_image.h"

#include "fs/image/unpack.h"
#include "snapd/core/hostpath.h"
#include "snapd/import/image.h"
#include "snapd/project/project.h"
#include "snapd/project/trust.h"

void named_image_release(struct named_image *named)
{
    project_image_release(&named->wanted);
    buf_free(&named->image);
    buf_free(&named->dockerfile);
    buf_free(&named->context);
    strings_free(&named->notices);
}

static bool is_plain_pull(const struct project_image *wanted)
{
    return wanted->image && starts_with(wanted->image, REGISTRY_PREFIX) && !wanted->variables.count;
}

/* A devcontainer.json was written for other tools, so the project stays usable without it. */
static int refuse(const struct caller *caller, const char *origin, const char *grant,
                  struct named_image *named)
{
    const char *file = named->wanted.file;
    if (strcmp(file, PROJECT_FILE) != 0)
        return strings_printf(
            &named->notices,
            "%s asks for %s, which you have not trusted, so runs see this machine; "
            "to use it, run snapfs trust and import the directory again",
            file, grant);
    error_format(caller->error, 0, "%s asks for what you have not trusted: %s", file, grant);
    error_hint(caller->error,
               "to grant that, run snapfs trust in %s; init --no-image skips the image", origin);
    return -EUNTRUSTED;
}

/* Returns 1 if it may be used. */
static int check_trust(const struct caller *caller, const char *origin,
                       const struct init_request *request, struct named_image *named)
{
    AUTO_STRINGS struct strings trusted = {0};
    AUTO_BUF struct buf grant = {0};
    if (!request->is_unasked && is_plain_pull(&named->wanted))
        return 1;
    TRY(project_image_describe(&named->wanted, &grant));
    TRY(trust_load(caller->daemon->store, origin, &trusted));
    return strings_contain(&trusted, grant.data) ? 1 : refuse(caller, origin, grant.data, named);
}

static int make_absolute(const struct caller *caller, const char *origin, const char *path,
                         struct buf *out)
{
    TRY(*path == '/' || starts_with(path, "~/") ? 0 : buf_printf(out, "%s/", origin));
    return host_path_expand(caller, path, out);
}

static int place_image(const struct caller *caller, const char *origin, struct named_image *named)
{
    AUTO_BUF struct buf path = {0}, real = {0};
    const char *image = named->wanted.image;
    const char *rest = image_format_parse(image, &(enum image_format){0});
    if (!rest)
        return buf_printf(&named->image, "%s", image);
    TRY(make_absolute(caller, origin, rest, &path));
    TRY(buf_printf(&named->image, "%.*s%s", (int)(rest - image), image, path.data));
    TRY(image_find_file(caller, named->image.data, &real));
    return trust_check_path(origin, path.data, real.data, caller->error);
}

static int place_build(const struct caller *caller, const char *origin, struct named_image *named)
{
    AUTO_BUF struct buf dockerfile = {0}, context = {0};
    const struct project_image *wanted = &named->wanted;
    TRY(make_absolute(caller, origin, wanted->dockerfile, &named->dockerfile));
    TRY(wanted->context ? make_absolute(caller, origin, wanted->context, &named->context) : 0);
    struct build_request build = {.dockerfile = named->dockerfile.data,
                                  .context = named->context.data};
    TRY(build_locate(caller, &build, &dockerfile, &context));
    TRY(trust_check_path(origin, build.dockerfile, dockerfile.data, caller->error));
    return trust_check_path(origin, build.context ?: build.dockerfile, context.data, caller->error);
}

/* What the user gave comes last, and so wins. */
static int complete(struct init_request *request, struct named_image *named)
{
    struct project_image *wanted = &named->wanted;
    struct build_request *build = &request->build;
    request->image = named->image.data;
    request->project = request->project ?: wanted->project;
    build->dockerfile = named->dockerfile.data;
    build->context = build->context ?: named->context.data;
    build->target = build->target ?: wanted->target;
    for (char *const *argument = build->arguments; argument && *argument; argument++)
        TRY(strings_add(&wanted->arguments, *argument));
    build->arguments = strings_array(&wanted->arguments);
    TRY(strings_printf(&named->notices, "runs see %s%s, as %s asks",
                       wanted->image ? "" : "the image of ", wanted->image ?: wanted->dockerfile,
                       wanted->file));
    ARRAY_EACH (key, &wanted->unused)
        TRY(strings_printf(&named->notices, "%s: %s is not used", wanted->file, *key));
    return 0;
}

int named_image_choose(const struct caller *caller, const char *origin,
                       struct init_request *request, struct named_image *out)
{
    struct error problem = {0};
    struct caller quiet = *caller;
    quiet.error = &problem;
    int r = project_read_image(&quiet, origin, &out->wanted);
    if (r == -EINVAL && !out->wanted.file) /* a run must be able to mend the file */
        return strings_printf(&out->notices, "%s; so runs see this machine, and no image",
                              problem.message);
    *caller->error = problem;
    if (r < 0 || !out->wanted.file)
        return r;
    if (!TRY(check_trust(caller, origin, request, out)))
        return 0;
    TRY((out->wanted.image ? place_image : place_build)(caller, origin, out));
    return complete(request, out);
}
