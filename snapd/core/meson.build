daemon_sources += files(
  'hostpath.c',
  'options.c',
  'paths.c',
  'stats.c',
)
