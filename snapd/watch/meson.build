daemon_sources += files(
  'held_files.c',
  'inotify.c',
  'watch.c',
)
