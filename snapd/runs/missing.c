/*
 * The kernel does not tell what a run has looked for, but a program that fails usually prints it.
 * A run chooses what it prints. So only paths that any user can list are looked up, and only plain
 * names are passed on.
 */
#include "snapd/runs/missing.h"

#include "fs/base/directory.h"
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

static int add_once(struct strings *out, const char *option)
{
    return out->count >= MAX_LISTED || strings_contain(out, option) ? 0 : strings_add(out, option);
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

int missing_list_options(const struct run *run, struct strings *out)
{
    if (run->outcome.ending == ENDED_EXIT && run->outcome.code == 0)
        return 0;
    TRY(run->sandbox.was_refused_nesting ? add_once(out, "--nested") : 0);
    AUTO_TRANSCRIPT struct transcript transcript =
        transcript_open(run->workspace->daemon, &run->record);
    for (enum stream stream = 0; stream < STREAM_ORDER; stream++) {
        AUTO_BUF struct buf text = {0};
        if (transcript_excerpt(&transcript, stream, EXCERPT, &text) >= 0)
            TRY(search(run, buf_text(&text), out));
    }
    return 0;
}
