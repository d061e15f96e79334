base_sources = files(
  'base/apparmor.c',
  'base/array.c',
  'base/assert.c',
  'base/buf.c',
  'base/channel.c',
  'base/directory.c',
  'base/error.c',
  'base/glob.c',
  'base/hex.c',
  'base/io.c',
  'base/lock.c',
  'base/log.c',
  'base/map.c',
  'base/mount_table.c',
  'base/open_files.c',
  'base/phrase.c',
  'base/process.c',
  'base/spelling.c',
  'base/table.c',
  'base/thread.c',
  'base/units.c',
  'base/user_namespace.c',
)
base_dep = declare_dependency(
  link_with: static_library(
    'base',
    base_sources,
    include_directories: top,
    dependencies: [threads],
    gnu_symbol_visibility: 'hidden',
  ),
  include_directories: top,
  dependencies: [threads],
)

# Only the daemon links these: the command line has to start in a millisecond.
landing_libraries = [
  dependency('libgit2', version: '>= 1.5'),
  dependency('libarchive', version: '>= 3.6'),
  dependency('zlib'),
]

fs_sources = files(
  'store/batch.c',
  'store/catalog_copy.c',
  'store/delta.c',
  'store/format.c',
  'store/index.c',
  'store/log.c',
  'store/mapping.c',
  'store/object.c',
  'store/rebuild.c',
  'store/record.c',
  'store/reserve.c',
  'store/scratch.c',
  'store/store.c',
  'store/sweep.c',
  'transfer/archive.c',
  'transfer/export.c',
  'transfer/gitlink.c',
  'transfer/host.c',
  'transfer/host_database.c',
  'transfer/import.c',
  'transfer/import_database.c',
  'transfer/rescan.c',
  'transfer/retouch.c',
  'transfer/survey.c',
  'transfer/write.c',
  'tree/acl.c',
  'tree/authors.c',
  'tree/birth.c',
  'tree/btree.c',
  'tree/btree_diff.c',
  'tree/btree_seal.c',
  'tree/cache.c',
  'tree/check.c',
  'tree/crossing.c',
  'tree/cursor.c',
  'tree/entry.c',
  'tree/extent.c',
  'tree/file.c',
  'tree/inode.c',
  'tree/items.c',
  'tree/marks.c',
  'tree/names.c',
  'tree/node.c',
  'tree/path.c',
  'tree/reach.c',
  'tree/readahead.c',
  'tree/tree.c',
  'tree/twins.c',
  'tree/volume.c',
  'tree/xattr.c',
)
subdir('database')
subdir('fuse')
subdir('image')
subdir('merge')
subdir('patch')
subdir('secrets')
subdir('text')
fs_dep = declare_dependency(
  link_with: static_library(
    'fs',
    fs_sources,
    include_directories: top,
    dependencies: [base_dep, fuse, jansson, store_libraries, landing_libraries],
    gnu_symbol_visibility: 'hidden',
  ),
  include_directories: top,
  dependencies: [base_dep, fuse, jansson, store_libraries, landing_libraries],
)
