daemon_sources += files(
  'directory.c',
  'open_databases.c',
  'restore.c',
  'rewind.c',
  'rewind_changes.c',
  'settings.c',
  'tracker.c',
  'undo.c',
)
