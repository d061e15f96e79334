daemon_sources += files(
  'allow.c',
  'cache.c',
  'config.c',
  'identity.c',
  'path.c',
  'program.c',
  'settings.c',
)
