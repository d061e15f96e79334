cli_sources += files(
  'bounds.c',
  'hints.c',
  'registry.c',
  'rpc.c',
  'server.c',
  'tool.c',
  'tools_files.c',
  'tools_history.c',
  'tools_landing.c',
  'tools_run.c',
  'truncate.c',
)
