daemon_sources += files(
  'cgroup.c',
  'cgroup_place.c',
  'environment.c',
  'filter.c',
  'frame.c',
  'gateway.c',
  'keeper.c',
  'policy.c',
  'proxy.c',
  'relay.c',
  'sandbox.c',
  'sights.c',
  'system.c',
  'toolchains.c',
  'view.c',
)

init_sources = files(
  'init/assemble.c',
  'init/enter.c',
  'init/keeper.c',
  'init/launch.c',
  'init/main.c',
  'init/members.c',
  'init/namespaces.c',
  'init/strays.c',
  'init/sync_trap.c',
)
