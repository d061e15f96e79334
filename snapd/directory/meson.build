daemon_sources += files(
  'directory.c',
  'edits.c',
  'open_databases.c',
  'restore.c',
  'rewind.c',
  'rewind_changes.c',
  'settings.c',
  'tracked_list.c',
  'tracker.c',
  'undo.c',
)
