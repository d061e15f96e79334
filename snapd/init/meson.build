init_sources = files(
  'assemble.c',
  'call_trap.c',
  'enter.c',
  'keeper.c',
  'launch.c',
  'main.c',
  'members.c',
  'memory_watch.c',
  'namespaces.c',
  'unrouted_packets.c',
)
subdir('tracer')
