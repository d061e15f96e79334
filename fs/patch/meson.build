fs_sources += files(
  'patch_binary.c',
  'patch_hunks.c',
  'patch_read.c',
  'patch_write.c',
)
