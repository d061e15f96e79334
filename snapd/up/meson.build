daemon_sources += files(
  'down.c',
  'for_run.c',
  'launch.c',
  'ports.c',
  'readiness.c',
  'restart.c',
  'roster.c',
  'setup.c',
  'states.c',
  'up.c',
)
