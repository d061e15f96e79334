daemon_sources += files(
  'partial_save.c',
  'restore.c',
  'rollback.c',
  'target.c',
  'undo.c',
  'undo_choice.c',
  'undo_paths.c',
  'undo_work.c',
)
