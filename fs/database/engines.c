#include "fs/database/engines.h"

#include "fs/base/buf.h"

#define SQLITE_MAGIC "SQLite format 3"
#define LEVELDB_MAGIC "MANIFEST-"

/*
 * The SHARED lock keeps off a commit in rollback mode. In WAL mode, the first read lock keeps off a
 * checkpoint, and any other a restart of the log. See sqlite.org/walformat.html.
 */
static const struct reader_lock sqlite_reader_locks[] = {
    {"", 0x40000002, 510}, {"-shm", 123, 1}, {"-shm", 127, 1}, {0}};

#define MYSQL(file)                                                            \
    {                                                                          \
        .name = "MySQL", .mark = (file), .diagnostics = STRING_LIST("/*.err"), \
        .locks = STRING_LIST(file), .settings = STRING_LIST("/*.cnf"),         \
        .transient = STRING_LIST("/*.pid", "/*.sock.lock")                     \
    }

#define MONGODB                                                                               \
    .name = "MongoDB", .mark = "WiredTiger", .logs = STRING_LIST("/journal/WiredTigerLog.*"), \
    .diagnostics = STRING_LIST("/diagnostic.data/*", "/mongod*.log"),                         \
    .locks = STRING_LIST("mongod.lock", "WiredTiger.lock")

const struct database_engine database_engines[] = {
    {
        .name = "SQLite",
        .endings = STRING_LIST("", "-wal", "-journal", "-shm"),
        .magic = SQLITE_MAGIC,
        .magic_size = sizeof(SQLITE_MAGIC),
        .page = 512,
        .logs = STRING_LIST("-wal", "-journal"),
        .transient = STRING_LIST("-shm"),
        .locks = STRING_LIST(""),
        .reader_locks = sqlite_reader_locks,
    },
    {
        .name = "PostgreSQL",
        .mark = "PG_VERSION",
        .companions = STRING_LIST("global", "base", "pg_wal"),
        .logs = STRING_LIST("/pg_wal/0*"),
        .diagnostics = STRING_LIST("/log", "/pg_stat_tmp/*", "/pg_log", "/*.log", "/logfile"),
        .transient = STRING_LIST("/postmaster.pid", "/.s.PGSQL.*"),
        .settings = STRING_LIST("/*.conf"),
        .locks = STRING_LIST("postmaster.pid"),
        .works_in_directory = true,
    },
    MYSQL("ibdata1"),
    MYSQL("aria_log_control"),                                   /* MariaDB without InnoDB */
    {MONGODB, .companions = STRING_LIST("admin", "collection")}, /* spread over subdirectories */
    {MONGODB, .members = STRING_LIST("/WiredTiger*", "/*.wt", "/journal", "/diagnostic.data",
                                     "/_tmp", "/mongod.lock", "/storage.bson")},
    {
        .name = "LevelDB or RocksDB",
        .mark = "CURRENT",
        .magic = LEVELDB_MAGIC,
        .magic_size = sizeof(LEVELDB_MAGIC) - 1,
        .members = STRING_LIST("/CURRENT", "/CURRENT.bak", "/MANIFEST-*", "/OPTIONS-*", "/IDENTITY",
                               "/LOCK", "/LOG", "/LOG.old*", "/[0-9]*.log", "/[0-9]*.ldb",
                               "/[0-9]*.sst", "/[0-9]*.blob", "/[0-9]*.dbtmp", "/[0-9]*.tmp"),
        .logs = STRING_LIST("/[0-9]*.log"),
        .diagnostics = STRING_LIST("/LOG", "/LOG.old*"),
        .locks = STRING_LIST("LOCK"),
    },
    {0},
};
