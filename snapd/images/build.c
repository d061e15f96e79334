#include "snapd/images/build.h"

#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "fs/image/layer_cache.h"
#include "fs/image/stream.h"
#include "snapd/core/hostpath.h"
#include "snapd/sandbox/environment.h"
#include "snapd/sandbox/id_range.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
    SHOWN_LIMIT = 200 /* of each line of a failed step's output */
};

struct builder {
    struct tool tool;
    const struct image_cache *cache;
    struct buf storage, dockerfile, context, image;
    const char *driver;
};

static void builder_release(struct builder *builder)
{
    tool_release(&builder->tool);
    buf_free(&builder->storage);
    buf_free(&builder->dockerfile);
    buf_free(&builder->context);
    buf_free(&builder->image);
}

static bool is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool has_entry(const struct buf *directory, const char *name)
{
    AUTO_BUF struct buf path = {0};
    return buf_printf(&path, "%s/%s", directory->data, name) == 0 && access(path.data, F_OK) == 0;
}

static int resolve(const struct caller *caller, const char *path, struct buf *out)
{
    AUTO_BUF struct buf spelled = {0};
    return host_path_expand(caller, path, &spelled)
               ?: host_path_resolve(caller, buf_text(&spelled), out);
}

/* A Dockerfile may be a symlink to one that is shared. Its context is where the link is. */
static int resolve_parent(const struct caller *caller, const char *path, struct buf *out)
{
    AUTO_BUF struct buf parent = {0};
    const char *slash = strrchr(path, '/');
    TRY(buf_printf(&parent, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path));
    return resolve(caller, parent.data, out);
}

int build_locate(const struct caller *caller, const struct build_request *request,
                 struct buf *dockerfile, struct buf *context)
{
    struct stat status;
    TRY(resolve(caller, request->dockerfile, dockerfile));
    bool names_directory = is_directory(buf_text(dockerfile));
    TRY(request->context  ? resolve(caller, request->context, context)
        : names_directory ? buf_printf(context, "%s", dockerfile->data)
                          : resolve_parent(caller, request->dockerfile, context));
    if (names_directory)
        TRY(buf_printf(dockerfile, "/%s",
                       !has_entry(dockerfile, "Dockerfile") &&
                               has_entry(dockerfile, "Containerfile")
                           ? "Containerfile"
                           : "Dockerfile"));
    if (stat(buf_text(dockerfile), &status) < 0)
        return FAIL_ERRNO(caller->error, last_error(), "cannot read %s", dockerfile->data);
    if (!S_ISREG(status.st_mode))
        return FAIL(caller->error, -EINVAL, "%s is not a regular file", dockerfile->data);
    return is_directory(buf_text(context))
               ? 0
               : FAIL(caller->error, -EINVAL, "the context %s is not a directory", context->data);
}

static int add_buildah(const struct builder *builder, struct strings *argv)
{
    TRY(strings_add(argv, builder->tool.program.data));
    TRY(strings_printf(argv, "--root=%s/root", builder->storage.data));
    TRY(strings_printf(argv, "--runroot=%s/run", builder->storage.data));
    return strings_printf(argv, "--storage-driver=%s", builder->driver);
}

static int ask(struct builder *builder, const char *const *words, struct buf *answer)
{
    AUTO_STRINGS struct strings argv = {0};
    TRY(add_buildah(builder, &argv) ?: strings_add_array(&argv, words));
    if (TRY(tool_run(&builder->tool, &argv, answer)))
        return FAIL(builder->tool.caller->error, -EBUILD, "buildah %s failed: %s", *words,
                    tool_complaint(&builder->tool));
    return 0;
}

/* vfs works on any filesystem and under any path, but copies the whole image for each step. */
static int choose_driver(struct builder *builder)
{
    AUTO_BUF struct buf ignored = {0};
    builder->driver = "overlay";
    if (has_entry(&builder->storage, "root/overlay-images"))
        return 0;
    int r =
        has_entry(&builder->storage, "root/vfs-images") || strpbrk(builder->storage.data, ":,\\")
            ? -EBUILD
            : ask(builder, STRING_LIST("images", "--quiet"), &ignored);
    if (r == -EBUILD)
        builder->driver = "vfs";
    *builder->tool.caller->error = (struct error){0};
    return r == -EBUILD ? 0 : r;
}

static int prepare(struct builder *builder)
{
    AUTO_BUF struct buf temporary = {0};
    struct strings *env = &builder->tool.env;
    TRY(buf_printf(&builder->storage, "%s/" CACHE_BUILDAH, builder->cache->path.data));
    TRY(buf_printf(&temporary, "%s/tmp", builder->storage.data));
    TRY(make_directories(temporary.data, 0700));
    TRY(environment_set(env, "TMPDIR", temporary.data));
    if (!environment_get(strings_array(env), "BUILDAH_ISOLATION"))
        TRY(environment_set(env, "BUILDAH_ISOLATION", "chroot"));
    return choose_driver(builder);
}

static int add_options(const struct builder *builder, const struct build_request *request,
                       struct strings *argv)
{
    /* The OCI format has no SHELL instruction. */
    TRY(strings_add_array(argv, STRING_LIST("build", "--layers", "--force-rm", "--format=docker")));
    TRY(strings_printf(argv, "--iidfile=%s/id", builder->cache->work.data));
    TRY(request->no_cache ? strings_add_array(argv, STRING_LIST("--no-cache", "--pull=always"))
                          : strings_add(argv, "--pull=missing"));
    TRY(request->target ? strings_printf(argv, "--target=%s", request->target) : 0);
    for (char *const *argument = request->arguments; argument && *argument; argument++) {
        if (!**argument || **argument == '=')
            return FAIL_HINT(builder->tool.caller->error, -EINVAL, "write NAME=VALUE, or NAME",
                             "--build-arg \"%s\" has no name", *argument);
        TRY(strings_printf(argv, "--build-arg=%s", *argument));
    }
    TRY(strings_printf(argv, "--file=%s", builder->dockerfile.data));
    return strings_add(argv, builder->context.data);
}

static bool has_printed(const struct tool *tool, const char *words)
{
    ARRAY_EACH (line, &tool->last)
        if (strstr(*line, words))
            return true;
    return false;
}

static struct phrase hint_for(const struct tool *tool)
{
    struct error why = {0};
    if (strstr(buf_text(&tool->step), " <<") || has_printed(tool, "<<"))
        return phrase("if that is a here-document, it needs a recent buildah; 1.28 has none");
    if (has_printed(tool, "short-name"))
        return phrase("give FROM the registry's name, or set unqualified-search-registries in "
                      "registries.conf");
    if (has_printed(tool, "checking on sources under"))
        return phrase("COPY reads from --context, except what .dockerignore excludes");
    if (geteuid() != 0 && id_range_open(&(struct id_range){0}, &why) < 0)
        return phrase("a build needs several users, but %s; %s", why.message, why.hint);
    return phrase("%s", "");
}

/* buildah repeats the step in its complaint. */
static const char *without_step(const char *complaint)
{
    const char *end =
        starts_with(complaint, "building at STEP \"") ? strstr(complaint, "\": ") : NULL;
    return end ? end + strlen("\": ") : complaint;
}

static int explain(struct builder *builder)
{
    struct tool *tool = &builder->tool;
    AUTO_BUF struct buf output = {0};
    for (size_t i = 0; i + 1 < tool->last.count; i++)
        TRY(buf_printf(&output, "\n%.*s", SHOWN_LIMIT, tool->last.items[i]));
    return FAIL_HINT(tool->caller->error, -EBUILD, hint_for(tool).text,
                     "cannot build %s: %.500s%s%.800s%s", builder->dockerfile.data,
                     buf_text(&tool->step), tool->step.length ? ": " : "",
                     without_step(tool_complaint(tool)), buf_text(&output));
}

/*
 * With chroot isolation, what a step starts in the background would live on. So the build gets a
 * process namespace, which ends with it.
 */
static int build(struct builder *builder, const struct build_request *request)
{
    AUTO_STRINGS struct strings argv = {0};
    AUTO_BUF struct buf id_file = {0};
    TRY(image_cache_enter(&builder->tool, &argv));
    TRY(strings_add_array(
        &argv, STRING_LIST("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")));
    TRY(add_buildah(builder, &argv) ?: add_options(builder, request, &argv));
    if (TRY(tool_run(&builder->tool, &argv, NULL)))
        return explain(builder);
    TRY(buf_printf(&id_file, "%s/id", builder->cache->work.data));
    return read_file(AT_FDCWD, id_file.data, &builder->image);
}

/* buildah writes no blob that a layout has a file for. */
static int mark_as_present(const struct builder *builder, const char *digest)
{
    AUTO_BUF struct buf path = {0};
    const char *colon = strchr(digest, ':');
    TRY(buf_printf(&path, "%s/blobs/%.*s", builder->cache->work.data, (int)(colon - digest),
                   digest));
    TRY(make_directories(path.data, 0700) ?: buf_printf(&path, "/%s", colon + 1));
    AUTO_CLOSE int fd = open(path.data, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return fd < 0 ? last_error() : 0;
}

/* A layer may come twice, and is then needed if either place is not in the cache. */
static int skip_unpacked_layers(struct builder *builder)
{
    AUTO_BUF struct buf list = {0};
    AUTO_STRINGS struct strings unpacked = {0}, needed = {0};
    struct store *store = builder->tool.caller->daemon->store;
    struct layer_key key = {""};
    TRY(ask(builder,
            STRING_LIST("inspect", "--type=image", "--format",
                        "{{range .OCIv1.RootFS.DiffIDs}}{{.}} {{end}}", buf_text(&builder->image)),
            &list));
    for (char *rest = list.data, *digest; (digest = strsep(&rest, " \n"));) {
        if (!digest_is_valid(digest))
            continue;
        key = layer_key_above(key, digest);
        bool found = !needed.count && TRY(layer_cache_find(store, key, &(struct unpacked){0}));
        TRY(strings_add(found ? &unpacked : &needed, digest));
    }
    ARRAY_EACH (digest, &unpacked)
        TRY(strings_contain(&needed, *digest) ? 0 : mark_as_present(builder, *digest));
    return 0;
}

int image_build(const struct caller *caller, const struct image_cache *cache,
                const struct build_request *request, const char *origin,
                struct tool_watcher watcher)
{
    AUTO(builder_release) struct builder builder = {.tool.watcher = watcher, .cache = cache};
    AUTO_BUF struct buf layout = {0};
    TRY(build_locate(caller, request, &builder.dockerfile, &builder.context));
    TRY(tool_find(caller, PROGRAM_BUILDAH, origin, &builder.tool));
    TRY(prepare(&builder) ?: build(&builder, request) ?: skip_unpacked_layers(&builder));
    TRY(image_cache_name_layout(cache, &builder.tool, &layout));
    return ask(&builder,
               STRING_LIST("push", "--quiet", "--remove-signatures", "--compression-format=gzip",
                           "--compression-level=0", buf_text(&builder.image), layout.data),
               NULL);
}
