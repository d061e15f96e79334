daemon_sources += files(
  'browse.c',
  'config.c',
  'files.c',
  'image.c',
  'import.c',
  'listing.c',
  'notes.c',
  'remove.c',
  'restore.c',
  'rewind.c',
  'snapshot.c',
  'undo.c',
)
