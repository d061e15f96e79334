daemon_sources = []
subdir('git')
subdir('history')
subdir('landing')
subdir('manage')
subdir('remote')
subdir('replay')
subdir('runs')
subdir('sandbox')
subdir('service')
subdir('upkeep')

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
