daemon_sources += files(
  'allow.c',
  'cache.c',
  'config.c',
  'host_files.c',
  'identity.c',
  'path.c',
  'program.c',
  'run_config.c',
  'settings.c',
  'workspace_config.c',
)
