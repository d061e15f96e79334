fs_sources += files(
  'anchors.c',
  'blob_id.c',
  'diff.c',
  'merge.c',
  'piece.c',
  'spool.c',
  'text.c',
)
