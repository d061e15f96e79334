daemon_sources = []
subdir('agent')
subdir('catalog')
subdir('core')
subdir('directory')
subdir('files')
subdir('gc')
subdir('git')
subdir('health')
subdir('images')
subdir('import')
subdir('init')
subdir('landing')
subdir('project')
subdir('remote')
subdir('replay')
subdir('rollback')
subdir('runs')
subdir('sandbox')
subdir('service')
subdir('status')
subdir('toolchains')
subdir('up')
subdir('watch')
subdir('workspace')

daemon_dep = declare_dependency(
  link_with: static_library(
    'daemon',
    daemon_sources,
    include_directories: top,
    dependencies: [fs_dep, flows_dep, seccomp, pcre2, yaml, remote_libraries],
    gnu_symbol_visibility: 'hidden',
  ),
  include_directories: top,
  dependencies: [fs_dep, flows_dep, seccomp, pcre2, yaml, remote_libraries],
)

daemon_main = files('service/main.c')
