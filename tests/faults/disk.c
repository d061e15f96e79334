#include "tests/faults/disk.h"

#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "tests/unit/fixture.h"

#include <fcntl.h>
#include <stdio.h>

enum {
    SECTOR = 512,
    MAX_ENTRIES = 128
};

/* Held open, so that it outlives its names and its number is not used again. */
struct file {
    int fd;
    ino_t number;
    bool is_directory;
    struct buf synced;
};

struct name {
    const struct file *directory;
    char text[32];
    struct file *synced, *present; /* NULL where it names nothing */
};

static struct {
    struct file files[MAX_ENTRIES]; /* the first is the store's directory */
    struct name names[MAX_ENTRIES];
    size_t file_count, name_count;
} disk;

static struct file *file_of(int fd)
{
    struct stat status;
    MUST(fstat(fd, &status));
    for (size_t i = 0; i < disk.file_count; i++)
        if (disk.files[i].number == status.st_ino)
            return &disk.files[i];
    CHECK(disk.file_count < MAX_ENTRIES, "too many files");
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    struct file *file = &disk.files[disk.file_count++];
    *file = (struct file){.number = status.st_ino, .is_directory = S_ISDIR(status.st_mode)};
    file->fd = MUST(open(path, (file->is_directory ? O_RDONLY : O_RDWR) | O_CLOEXEC));
    return file;
}

static struct name *name_in(const struct file *directory, const char *text)
{
    for (struct name *name = disk.names; name < disk.names + disk.name_count; name++)
        if (name->directory == directory && strcmp(name->text, text) == 0)
            return name;
    CHECK(disk.name_count < MAX_ENTRIES, "too many names");
    struct name *name = &disk.names[disk.name_count++];
    *name = (struct name){.directory = directory};
    snprintf(name->text, sizeof(name->text), "%s", text);
    return name;
}

static void list(const struct file *directory)
{
    for (size_t i = 0; i < disk.name_count; i++)
        if (disk.names[i].directory == directory)
            disk.names[i].present = NULL;
    AUTO_STRINGS struct strings names = {0};
    MUST(list_directory(directory->fd, &names));
    ARRAY_EACH (text, &names) {
        if (strcmp(*text, "etc") == 0) /* the copy for runs, which is made again if it is lost */
            continue;
        AUTO_CLOSE int fd = MUST(openat(directory->fd, *text, O_PATH | O_CLOEXEC));
        name_in(directory, *text)->present = file_of(fd);
    }
}

static void read_present(const struct file *file, struct buf *out)
{
    size_t size = (size_t)MUST(lseek(file->fd, 0, SEEK_END));
    buf_resize(out, 0);
    MUST(buf_reserve(out, size));
    buf_resize(out, (size_t)MUST(pread_full(file->fd, out->data, size, 0)));
}

void disk_watch(const char *store)
{
    AUTO_CLOSE int fd = MUST(open(store, O_PATH | O_CLOEXEC));
    file_of(fd);
}

void disk_forget(void)
{
    for (size_t i = 0; i < disk.file_count; i++) {
        close(disk.files[i].fd);
        buf_free(&disk.files[i].synced);
    }
    disk.file_count = disk.name_count = 0;
}

void disk_note_sync(int fd)
{
    struct file *file = file_of(fd);
    if (!file->is_directory) {
        read_present(file, &file->synced);
        return;
    }
    list(file);
    for (size_t i = 0; i < disk.name_count; i++)
        if (disk.names[i].directory == file)
            disk.names[i].synced = disk.names[i].present;
}

void disk_note_synced_write(int fd, size_t length, uint64_t offset)
{
    struct file *file = file_of(fd);
    while (file->synced.length < offset + length)
        MUST(buf_add(&file->synced, "", 1));
    MUST(pread_full(file->fd, file->synced.data + offset, length, offset));
}

void disk_drop_unsynced(int fd)
{
    const struct file *file = file_of(fd);
    if (file->is_directory)
        return;
    off_t size = MUST(lseek(file->fd, 0, SEEK_END));
    MUST(pwrite_all(file->fd, file->synced.data, file->synced.length, 0));
    MUST(ftruncate(file->fd, (off_t)file->synced.length));
    MUST(ftruncate(file->fd, size));
}

static bool survives(unsigned per_mille)
{
    return below(1000) < per_mille;
}

/* A sector that was never synced may hold zeroes, or whatever was there before. */
static void lose_sector(const struct file *file, size_t at, size_t length, char *out)
{
    size_t known = at < file->synced.length ? min_u64(length, file->synced.length - at) : 0;
    memset(out, 0, length);
    if (below(2))
        fill_random(out, length);
    if (known)
        memcpy(out, file->synced.data + at, known);
}

static void copy_file(const struct file *file, int fd, unsigned per_mille)
{
    AUTO_BUF struct buf bytes = {0};
    read_present(file, &bytes);
    size_t present = bytes.length, synced = file->synced.length;
    size_t size = survives(per_mille) ? present : synced;
    if (present > synced && per_mille % 1000 && below(4) == 0)
        size = synced + below(present - synced);
    MUST(buf_reserve(&bytes, size));
    for (size_t at = 0; at < size; at += SECTOR) {
        size_t length = min_u64(SECTOR, size - at);
        if (at + length > present || !survives(per_mille))
            lose_sector(file, at, length, bytes.data + at);
    }
    MUST(write_all(fd, bytes.data, size));
}

static void copy_directory(const struct file *directory, int parent, const char *path,
                           unsigned per_mille)
{
    MUST(mkdirat(parent, path, 0700));
    AUTO_CLOSE int copy = MUST(openat(parent, path, O_PATH | O_CLOEXEC));
    list(directory);
    for (const struct name *name = disk.names; name < disk.names + disk.name_count; name++) {
        const struct file *file = survives(per_mille) ? name->present : name->synced;
        if (name->directory != directory || !file)
            continue;
        if (file->is_directory) {
            copy_directory(file, copy, name->text, per_mille);
        } else {
            AUTO_CLOSE int fd = MUST(openat(copy, name->text, O_WRONLY | O_CREAT, 0600));
            copy_file(file, fd, per_mille);
        }
    }
}

void disk_cut_power(const char *copy, unsigned per_mille)
{
    copy_directory(&disk.files[0], AT_FDCWD, copy, per_mille);
}
