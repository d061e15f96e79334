init_sources = files(
  'assemble.c',
  'enter.c',
  'keeper.c',
  'launch.c',
  'main.c',
  'members.c',
  'namespaces.c',
  'sync_trap.c',
  'unrouted_packets.c',
)
subdir('tracer')
