/* An input is a patch for a project that has the files f, d/g and link. */
#include "fs/merge/edit.h"
#include "fs/patch/patch_read.h"
#include "tests/fuzz/fuzz.h"

struct trial {
    struct text patch;
    struct error error;
};

static void add_file(struct graft *graft, const char *path, mode_t mode, const char *text)
{
    AUTO_BUF struct buf bytes = {0};
    MUST(buf_printf(&bytes, "%s", text));
    MUST(edit_write(graft, path, mode, &bytes));
}

static int try_patch(void *context, struct tree *tree, const struct tree_state *before)
{
    (void)before;
    struct trial *trial = context;
    AUTO_GRAFT struct graft graft = {.tree = tree, .source = tree};
    add_file(&graft, "f", S_IFREG | 0644, "def a():\n    x\n\ndef b():\n    x\n- y\n");
    add_file(&graft, "d/g", S_IFREG | 0644, UTF8_MARK "one\r\ntwo\r\nthree");
    add_file(&graft, "link", S_IFLNK | 0777, "d/g");
    int r = patch_apply(&graft, &trial->patch, &trial->error);
    CHECK(r == 0 || r == -ENAMETOOLONG ||
          ((r == -EINVAL || r == -ENOTEMPTY) && *trial->error.message));
    return -ECANCELED; /* so that nothing is stored */
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct daemon *daemon = scratch_daemon();
    AUTO_SPOOL struct spool spool = spool_new(daemon->store);
    MUST(spool_add(&spool, data, size));
    AUTO(volume_closep) struct volume *volume = NULL;
    MUST(volume_open(daemon->engine, NULL, &volume));
    struct trial trial = {.patch = text_of_spool(&spool, 0)};
    CHECK(volume_edit(volume, try_patch, &trial, &(struct tree_state){0}) == -ECANCELED);
    text_release(&trial.patch);
    return 0;
}

void make_seeds(void)
{
    static const char *const seeds[] = {
        "Fix:\n```diff\n--- a/f\n+++ b/f\n@@ -4,2 +4,2 @@ def b\n-    x\n+    z\n@@\n def a():\n+ "
        "w\n```\n- done\n",
        "From 1234567 Mon\n---\ndiff --git a/d/g \"b/\\303\\251\"\nsimilarity index 60%\nrename "
        "from d/g\n"
        "rename to \"\\303\\251\"\nindex 1234567..89abcde 100644\n--- a/d/g\n+++ "
        "\"b/\\303\\251\"\n@@ -1,3 +1,2 @@\n"
        "-one\n two\n three\n\\ No newline at end of file\n-- \n2.39\n",
        "*** Begin Patch\n*** Update File: f\n*** Move to: d/h\n@@ def b\n-- y\n*** End of File\n"
        "*** Add File: n\n+n\n*** Delete File: link\n*** End Patch\n",
        "diff --git a/n b/n\nnew file mode 100755\nGIT binary patch\nliteral "
        "1\nIcmZPo000310RR91\n\n",
        "--- link\t1970-01-01 00:00:00 +0000\r\n+++ /dev/null\r\n@@ -1 +0,0 @@\r\n-d/g\r\n",
    };
    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        add_seed(seeds[i], strlen(seeds[i]));
    add_seed("\xff\xfe-\0-\0-\0 \0f\0\n\0", 14);
}
