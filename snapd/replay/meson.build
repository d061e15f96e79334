daemon_sources += files(
  'compare.c',
  'debugger.c',
  'experiment.c',
  'relocate.c',
  'replay.c',
  'run_group.c',
  'supply.c',
  'until_fail.c',
)
