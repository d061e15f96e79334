fs_sources += files(
  'header.c',
  'hunk_apply.c',
  'hunk_match.c',
  'hunk_read.c',
  'patch_read.c',
  'patch_write.c',
  'prose.c',
  'read_binary.c',
  'reader.c',
  'write_binary.c',
  'write_hunks.c',
)
