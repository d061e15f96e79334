/*
 * The kernel does not tell what a run has looked for, but a program that fails usually prints it.
 * A run chooses what it prints. So only paths that any user can list are looked up, and only plain
 * names are passed on.
 */
#include "snapd/runs/missing.h"

#include "fs/base/directory.h"
#include "snapd/runs/image_users.h"
#include "snapd/sandbox/devices.h"
#include "snapd/sandbox/etc_copy.h"

#include <string.h>

#define PLAIN "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789/._+-"

enum {
    EXCERPT = 16 * 1024,
    MAX_LISTED = 4,
    MAX_TRIED = 64,
};

/* Programs that do not name the device. */
static const struct {
    const char *words, *node, *option;
} complaints[] = {
    {"KVM", "/dev/kvm", "--device /dev/kvm"},
    {"NVIDIA", "/dev/nvidiactl", "--device '/dev/nvidia*'"},
    {"CUDA", "/dev/nvidiactl", "--device '/dev/nvidia*'"},
    {"fuse: device not found", "/dev/fuse", "--device /dev/fuse"},
};

/* What su, sudo and daemons print when they cannot become another user, in any case. */
static const char *const about_users[] = {
    "setuid",
    "setgid",
    "seteuid",
    "setegid",
    "setresuid",
    "setresgid",
    "setreuid",
    "setregid",
    "setgroups",
    "initgroups",
    "set groups",
    "set user id",
    "set group id",
    "no new privileges",
    "sudo:",
    "su: ",
    "runuser:",
    "changing ownership",
    "unable to set gid",
    "unable to set uid",
};

static int add_once(struct strings *out, const char *option)
{
    return out->count >= MAX_LISTED || strings_add_once(out, option);
}

static bool lacks_device(const struct run *run, const char *path)
{
    return !strings_contain(&run->sandbox.config.shown, path) && device_can_be_passed(path);
}

static int consider(const struct run *run, const char *path, struct strings *out)
{
    if (strstr(path, "/.."))
        return 0;
    if (lacks_device(run, path))
        return add_once(out, phrase("--device %s", path).text);
    return etc_copy_withholds(path) && !host_mounts_contain(&run->host_mounts, path)
               ? add_once(out, phrase("--ro %s", path).text)
               : 0;
}

static int search(const struct run *run, const char *text, struct strings *out)
{
    size_t tried = 0;
    for (const char *at = text; *at && tried < MAX_TRIED; at += strcspn(at, PLAIN)) {
        size_t length = strspn(at, PLAIN);
        if (starts_with(at, "/dev/") || starts_with(at, "/etc/")) {
            TRY(consider(run, phrase("%.*s", (int)length - (at[length - 1] == '.'), at).text, out));
            tried++;
        }
        at += length;
    }
    for (size_t i = 0; i < COUNT_OF(complaints); i++)
        if (strstr(text, complaints[i].words) && lacks_device(run, complaints[i].node))
            TRY(add_once(out, complaints[i].option));
    return 0;
}

/* Appends the telling parts of what it printed. */
static int read_excerpts(const struct run *run, struct strings *out)
{
    AUTO_TRANSCRIPT struct transcript transcript =
        transcript_open(run->workspace->daemon, &run->record);
    for (enum stream stream = 0; stream < STREAM_ORDER; stream++) {
        AUTO_BUF struct buf text = {0};
        if (transcript_excerpt(&transcript, stream, EXCERPT, &text) >= 0)
            TRY(strings_add(out, buf_text(&text)));
    }
    return 0;
}

int missing_list_options(const struct run *run, struct strings *out)
{
    AUTO_STRINGS struct strings texts = {0};
    if (!run_has_failed(run))
        return 0;
    TRY(run->sandbox.was_refused_nesting ? add_once(out, "--nested") : 0);
    TRY(read_excerpts(run, &texts));
    ARRAY_EACH (text, &texts)
        TRY(search(run, *text, out));
    return 0;
}

static bool is_about_users(const struct strings *texts)
{
    ARRAY_EACH (text, texts)
        for (size_t i = 0; i < COUNT_OF(about_users); i++)
            if (strcasestr(*text, about_users[i]))
                return true;
    return false;
}

int missing_explain_users(const struct run *run, char **out)
{
    AUTO_STRINGS struct strings texts = {0};
    AUTO_BUF struct buf reason = {0};
    bool in_image = run->layout.count && run->layout.areas[0].area == AREA_ROOT;
    if (!run_has_failed(run) || !in_image || run->sandbox.config.has_users)
        return 0;
    TRY(read_excerpts(run, &texts));
    TRY(is_about_users(&texts) ? image_users_explain(run->workspace, &reason) : 0);
    return text_set(out, reason.data);
}
