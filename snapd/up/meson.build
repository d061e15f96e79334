daemon_sources += files(
  'down.c',
  'failure.c',
  'for_run.c',
  'launch.c',
  'ports.c',
  'readiness.c',
  'restart.c',
  'roster.c',
  'setup.c',
  'states.c',
  'turn.c',
  'up.c',
)
