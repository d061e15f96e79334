daemon_sources += files(
  'collect.c',
  'remove.c',
  'retention.c',
  'retention_bases.c',
  'splice.c',
  'thinning.c',
)
