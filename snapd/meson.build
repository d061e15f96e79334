daemon_sources = files(
  'history/ancestry.c',
  'landing/apply.c',
  'landing/base.c',
  'landing/branch.c',
  'landing/compare.c',
  'landing/drafts.c',
  'landing/incoming.c',
  'landing/origin.c',
  'landing/paths.c',
  'landing/report.c',
  'service/dispatch.c',
  'service/pump.c',
  'service/server.c',
  'service/streams.c',
  'service/verbs.c',
  'service/verbs_agent.c',
  'service/verbs_landing.c',
  'service/verbs_remote.c',
  'service/verbs_run.c',
  'service/verbs_store.c',
)
subdir('history')
subdir('remote')
subdir('replay')
subdir('sandbox')
daemon_dep = declare_dependency(
  link_with: static_library(
    'daemon',
    daemon_sources,
    include_directories: top,
    dependencies: [fs_dep, proto_dep, seccomp, remote_libraries],
    gnu_symbol_visibility: 'hidden',
  ),
  include_directories: top,
  dependencies: [fs_dep, proto_dep, seccomp, remote_libraries],
)

daemon_main = files('service/main.c')
