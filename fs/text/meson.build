fs_sources += files(
  'anchors.c',
  'diff.c',
  'merge.c',
  'piece.c',
  'spool.c',
  'text.c',
)
