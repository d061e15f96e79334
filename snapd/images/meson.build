daemon_sources += files(
  'build.c',
  'cache.c',
  'pull.c',
  'tool.c',
)
