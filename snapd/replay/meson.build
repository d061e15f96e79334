daemon_sources += files(
  'compare.c',
  'debugger.c',
  'experiment.c',
  'replay.c',
  'run_group.c',
  'supply.c',
  'until_fail.c',
)
