daemon_sources += files(
  'directory.c',
  'settings.c',
  'tracker.c',
)
