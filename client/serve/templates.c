#include "client/serve/templates.h"

#include "client/flows/ref.h"
#include "client/serve/daemon.h"
#include "fs/base/hex.h"

#include <openssl/sha.h>

#define PLAIN_WORKSPACE "e2b-base"

static bool names_image(const char *source)
{
    for (const char *const *kind =
             STRING_LIST("oci:", "oci-archive:", "docker-archive:", "docker:", "rootfs:");
         *kind; kind++)
        if (starts_with(source, *kind))
            return true;
    return false;
}

static int look_at(const char *ref, const char *path, struct error *error)
{
    return daemon_ask(
        json_pack("{s:s, s:s, s:s, s:i}", "verb", "list", "ref", ref, "path", path, "depth", 0),
        NULL, error);
}

/* The same words in the same directory give the same workspace, which is imported once. */
static int import_image(const char *source, struct phrase *name, struct error *error)
{
    AUTO_FREE char *directory = own_directory();
    AUTO_BUF struct buf subject = {0};
    unsigned char hash[SHA256_DIGEST_LENGTH];
    char digits[13];
    TRY(buf_printf(&subject, "%s %s", starts_with(source, "docker:") ? "" : directory, source));
    hex_write(SHA256((unsigned char *)subject.data, subject.length, hash), sizeof(digits) / 2,
              digits);
    *name = phrase("e2b-image-%s", digits);
    if (look_at(name->text, ".", &(struct error){0}) == 0)
        return 0;
    fprintf(stderr, "snapfs: importing %s as %s\n", source, name->text);
    return daemon_ask(json_pack("{s:s, s:s, s:s, s:o, s:o}", "verb", "init", "image", source,
                                "name", name->text, "directory", json_bytes(directory),
                                "environment", own_environment()),
                      NULL, error);
}

/* A scan of one of the user's directories is not for a client to ask for. */
static int check_ref(const char *ref, struct error *error)
{
    if (names_image(ref))
        return FAIL_HINT(error, -EACCES, "start snapfs serve with --template NAME=IMAGE",
                         "a request cannot import the image %s", ref);
    return *ref == '.' || ref_is_of_origin(ref) || strchr(ref, '/')
               ? FAIL_HINT(error, -EINVAL, "name a workspace, or one of its snapshots",
                           "%s cannot be a template", ref)
               : 0;
}

int templates_add(const char *text, struct error *error)
{
    size_t length = strcspn(text, "=:@");
    bool is_named = text[length] == '=';
    struct phrase name = is_named ? phrase("%.*s", (int)length, text) : phrase(DEFAULT_TEMPLATE);
    const char *source = is_named ? text + length + 1 : text;
    struct phrase ref = phrase("%s", source);
    TRY(names_image(source) ? import_image(source, &ref, error)
                            : check_ref(source, error) ?: look_at(source, ".", error));
    return json_put(settings.templates, name.text, json_bytes(ref.text));
}

/* Programs count on `python`, and on a `pip install` that works. That one writes to the home. */
static const char plain_setup[] =
    "mkdir -p .local/bin workspace\n"
    "ln -s " PLAIN_HOME PLAIN_SCRATCH " /tmp" PLAIN_SCRATCH "\n"
    "command -v python >/dev/null || ln -s /usr/bin/python3 .local/bin/python\n"
    "echo 'export PATH=$HOME/.local/bin:$PATH PIP_BREAK_SYSTEM_PACKAGES=1' >.profile";

static int make_plain(struct error *error)
{
    static struct mutex lock;
    GUARD(&lock);
    if (look_at(PLAIN_WORKSPACE, ".", &(struct error){0}) == 0)
        return 0;
    TRY(daemon_ask(json_pack("{s:s, s:s, s:s, s:[s]}", "verb", "init", "name", PLAIN_WORKSPACE,
                             "project", PLAIN_HOME, "environment", "HOME=" PLAIN_HOME),
                   NULL, error));
    return daemon_ask(json_pack("{s:s, s:s, s:[s, s, s], s:[s]}", "verb", "run", "workspace",
                                PLAIN_WORKSPACE, "command", "sh", "-c", plain_setup, "environment",
                                "HOME=" PLAIN_HOME),
                      NULL, error);
}

/* The second is what the code interpreter's SDKs ask for. */
static bool is_default(const char *name)
{
    return strcmp(name, DEFAULT_TEMPLATE) == 0 || strcmp(name, "code-interpreter-v1") == 0;
}

static int find_system(const char *ref, enum system *out, struct error *error)
{
    AUTO_JSON json_t *listing = NULL;
    TRY(daemon_ask(json_pack("{s:s, s:s, s:i}", "verb", "list", "ref", ref, "depth", 0), &listing,
                   error));
    *out = look_at(ref, "root:", &(struct error){0}) == 0 ? SYSTEM_IMAGE
           : json_text(listing, "origin")                 ? SYSTEM_PROJECT
                                                          : SYSTEM_PLAIN;
    return 0;
}

int templates_find(const char *name, struct buf *ref, enum system *system, struct error *error)
{
    AUTO_SANDBOX struct sandbox *snapshot = sandbox_find(name, true);
    const char *listed = json_text(settings.templates, name)
                             ?: is_default(name) ? json_text(settings.templates, DEFAULT_TEMPLATE)
                                                 : NULL;
    if (snapshot && !listed) {
        *system = snapshot->record.system;
        return buf_printf(ref, "%s", snapshot->record.id);
    }
    if (!listed && is_default(name)) {
        *system = SYSTEM_PLAIN;
        return make_plain(error) ?: buf_printf(ref, PLAIN_WORKSPACE);
    }
    if (!listed && json_object_size(settings.templates))
        return FAIL_HINT(error, -ENOENT,
                         "this server offers only the templates given with --template",
                         "template \"%s\" not found", name);
    TRY(listed ? 0 : check_ref(name, error));
    return buf_printf(ref, "%s", listed ?: name) ?: find_system(ref->data, system, error);
}
