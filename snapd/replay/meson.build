daemon_sources += files(
  'compare.c',
  'experiment.c',
  'replay.c',
  'run_group.c',
  'supply.c',
  'until_fail.c',
)
