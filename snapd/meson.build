daemon_sources = files(
  'history/catalog.c',
  'history/create.c',
  'history/doctor.c',
  'history/files.c',
  'history/history.c',
  'history/hostpath.c',
  'history/layout.c',
  'history/listing.c',
  'history/manage.c',
  'history/mounts.c',
  'history/names.c',
  'history/options.c',
  'history/records.c',
  'history/refs.c',
  'history/rewind.c',
  'history/run.c',
  'history/step.c',
  'history/workspace.c',
  'sandbox/environment.c',
  'sandbox/sandbox.c',
  'sandbox/view.c',
  'service/capture.c',
  'service/dispatch.c',
  'service/server.c',
  'service/streams.c',
  'service/verbs.c',
)
daemon_dep = declare_dependency(
  link_with: static_library(
    'daemon',
    daemon_sources,
    include_directories: top,
    dependencies: [fs_dep, proto_dep],
    gnu_symbol_visibility: 'hidden',
  ),
  include_directories: top,
  dependencies: [fs_dep, proto_dep],
)

daemon_main = files('service/main.c')
init_main = files('sandbox/init.c')
