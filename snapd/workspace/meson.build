daemon_sources += files(
  'authorship.c',
  'create.c',
  'database_guard.c',
  'defaults.c',
  'journal.c',
  'late_writes.c',
  'listing.c',
  'notes.c',
  'refs.c',
  'snapshot.c',
  'step.c',
  'workspace.c',
)
