/*
 * What the files of the FUSE adapter share.
 *
 * A request is answered while its thread still holds the volume's lock (reads aside), so once an
 * edit has held that lock, no answer from the old state is still to be sent.
 *
 * Lock order: reader_lock, serving, the volume's locks, threads_lock. The kernel is never notified
 * from a request's thread or under a lock that a request needs, and the same goes for
 * self_access_run().
 */
#pragma once

#define FUSE_USE_VERSION 35

#include "fs/base/lock.h"
#include "fs/base/map.h"
#include "fs/fuse/frame.h"
#include "fs/fuse/handles.h"
#include "fs/fuse/mount.h"
#include "fs/fuse/prefetch.h"
#include "fs/fuse/writers.h"
#include "fs/tree/image_ids.h"
#include "fs/tree/names.h"
#include "fs/tree/readahead.h"

#include <fuse_lowlevel.h>

enum {
    MAX_REQUEST = 1024 * 1024,
    REQUEST_BUFFER = MAX_REQUEST + 4096,
    MAX_THREADS = 16, /* of one mount; all but one are waiting for the disk */
};

struct pin {
    uint64_t owner;
    file_id id;
};

struct mount {
    struct rwlock serving; /* shared by each request, and exclusive to change the next two */
    struct volume *volume;
    struct volume *parking; /* the mount's own, while it is parked */
    atomic_bool kept;
    _Atomic int64_t quota; /* or 0 */
    char *path;
    dev_t device;
    struct fuse_session *session;
    int fd;
    struct mount_users users;
    int namespace; /* of a private mount, or -1 */
    uid_t own_uid;
    gid_t own_gid;

    /* loop.c */
    int stop_event;
    atomic_bool stopping, disconnected;
    struct mutex reader_lock; /* held by the thread that reads requests */
    atomic_uint waiting;      /* for reader_lock */
    struct mutex threads_lock;
    pthread_t threads[MAX_THREADS]; /* threads_lock */
    unsigned thread_count;          /* threads_lock */

    /* self_access.c */
    _Atomic pid_t self_thread;
    atomic_bool self_thread_recognised;

    struct writers writers;
    struct prefetch prefetch;

    /* All that follows is guarded by the volume's lock. */
    struct handles handles;
    struct frame frame;
    ARRAY(struct pin) pins;
    uint64_t writebacks;                     /* requests that brought mapped pages */
    struct map held_files, older_held_files; /* by file_id: when last seen */
    int64_t held_files_since;
    struct invalidation *invalidation; /* until the kernel has been told of an edit */
    struct fake_call *fake_call;       /* what the self-access thread is pretending to do */
};

/* A request's scope: declares `mount`, and its `tree`, locked. */
#define ENTER(request)                                \
    struct mount *mount = fuse_req_userdata(request); \
    LOCKED_TREE(tree, mount->volume)

/* The same for a request that changes something, with its `writer`. */
#define ENTER_TO_CHANGE(request)           \
    writer_id writer = writer_of(request); \
    ENTER(request)

static inline file_id id_of(struct mount *mount, fuse_ino_t node)
{
    return handle_of(&mount->handles, node)->id;
}

/* mount.c: runs `work` with the right to look into the processes of all of a mount's users. */
int as_owner_of(const struct mount_users *users, int (*work)(void *context), void *context);

/* loop.c */
int loop_start(struct mount *mount);
void loop_stop(struct mount *mount);

/* Lets another thread read requests, because this one is about to be slow. */
void loop_yield(struct mount *mount);

/* The calling thread's own. */
struct readahead *loop_readahead(void);

/* newer_requests.c: returns whether it has answered. It may rewrite the request. */
bool take_newer_request(struct mount *mount, void *request);

/* ops_*.c */
void ops_add_names(struct fuse_lowlevel_ops *ops);
void ops_add_attributes(struct fuse_lowlevel_ops *ops);
void ops_add_data(struct fuse_lowlevel_ops *ops);

/* pins.c: returns -EBUSY if the name is that of a pinned directory. */
int pins_check(const struct mount *mount, const struct tree *tree, struct place place);

/* owners.c: the ids that the kernel is shown, and those that are stored for what it names. */
uint32_t owner_shown(const struct mount *mount, enum id_kind kind, uint32_t stored);
uint32_t owner_stored(const struct mount *mount, enum id_kind kind, uint32_t shown);

/* Returns `model`, a stored id, if that is shown the same. */
uint32_t owner_stored_like(const struct mount *mount, enum id_kind kind, uint32_t shown,
                           uint32_t model);
void owner_set_maker(fuse_req_t request, const struct tree *tree, file_id directory,
                     struct new_file *file);

/* reply.c */
#define FOREVER 1e9 /* seconds */
void reply_result(fuse_req_t request, int result);
void describe(const struct mount *mount, const struct tree *tree, struct handle *handle,
              const struct inode *inode, struct stat *out);

/* Counts a lookup, for which a handle was reserved. */
void describe_entry(struct mount *mount, const struct tree *tree, const struct inode *inode,
                    struct fuse_entry_param *out);

/* Records a change to a file unless `result` is an error. Returns `result`. */
int note_change_to(struct mount *mount, const struct tree *tree, writer_id writer, file_id id,
                   int result);

/*
 * Waits for memory before a request adds up to `bytes` to the tree. Without any, or if they exceed
 * the quota, it replies and returns false.
 */
bool await_room(fuse_req_t request, uint64_t bytes);

/* quota.c: returns -ENOSPC if so many more bytes would exceed it. The tree must not be locked. */
int quota_check(fuse_req_t request, uint64_t bytes);
void quota_show(const struct mount *mount, const struct tree *tree, struct statvfs *status);

/* self_access.c */
/*
 * Runs `work` on a thread whose only descriptors are standard error and `kept`, unless that is -1.
 */
int isolate(int kept, int (*work)(void *context), void *context);

typedef int self_access_work(struct mount *mount, int root, void *context);

/* Runs `work` with a descriptor of the mount's root. It may use no descriptor from outside. */
int self_access_run(struct mount *mount, self_access_work *work, void *context);

/* The same for work that only reads. It may go on beside any call, and no handler knows of it. */
int self_access_read(struct mount *mount, self_access_work *work, void *context);

int self_open(struct mount *mount, int root, file_id id, int flags);
int self_open_name(int directory, const char *path, int flags);
bool is_self_access(fuse_req_t request);

/* writers.c: call these with no lock held. The second is for a write that may be asynchronous. */
writer_id writer_of(fuse_req_t request);
writer_id writer_of_direct(fuse_req_t request);
struct mappers writers_of_pages(struct mount *mount, fuse_ino_t node);

/* These two need the volume's lock. */
void writers_note_sizing(fuse_req_t request, writer_id writer, file_id id);

static inline void note_effects(struct mount *mount, writer_id writer, struct write_effects effects)
{
    authors_note(volume_authors(mount->volume), writer, effects);
}

/* flush.c */
void flush_note_held(struct mount *mount, file_id id);

/* handover.c */

/* Call it before a lookup. Returns 1 if the kernel may not cache the name that it finds. */
int handover_admit(fuse_req_t request, fuse_ino_t directory, const char *name);

/* Changes the volume, and gives the tree that the kernel knows. It needs `serving`, exclusively. */
void handover_switch(struct mount *mount, struct volume *volume, struct tree *old);

/* invalidate.c: the first is handover_switch(), after which no process sees the old tree. */
int invalidation_switch(struct mount *mount, struct volume *volume);
void invalidation_note_rename(struct mount *mount, fuse_ino_t directory, const char *name);
