daemon_sources += files(
  'config.c',
  'hostpath.c',
  'lines.c',
  'memo.c',
  'moment.c',
  'mount_directory.c',
  'options.c',
  'paths.c',
  'stats.c',
  'string_map.c',
)
