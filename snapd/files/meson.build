daemon_sources += files(
  'browse.c',
  'files.c',
)
