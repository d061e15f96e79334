fs_sources += files(
  'blob_id.c',
  'patch_binary.c',
  'patch_hunks.c',
  'patch_read.c',
  'patch_write.c',
  'write_binary.c',
  'write_hunks.c',
)
