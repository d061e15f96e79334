daemon_sources += files(
  'compare.c',
  'replay.c',
  'supply.c',
  'until_fail.c',
  'watch.c',
)
