init_sources = files(
  'assemble.c',
  'call_trap.c',
  'enter.c',
  'files.c',
  'files_record.c',
  'files_usage.c',
  'files_watch.c',
  'keeper.c',
  'launch.c',
  'main.c',
  'members.c',
  'memory_watch.c',
  'namespaces.c',
  'unrouted_packets.c',
  'users.c',
)
subdir('tracer')
