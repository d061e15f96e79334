project(
  'snapfs',
  'c',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

add_project_arguments(
  '-D_GNU_SOURCE',
  '-Wshadow',
  '-Wformat=2',
  '-Wno-format-nonliteral',
  '-Wmissing-prototypes',
  '-Wvla',
  language: 'c',
)

if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', '-fno-sanitize-recover=all', language: 'c')
  add_project_link_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

threads = dependency('threads')
jansson = dependency('jansson', version: '>= 2.14')
fuse = dependency('fuse3', version: '>= 3.14')
seccomp = dependency('libseccomp', version: '>= 2.5')
store_libraries = [
  dependency('lmdb'),
  dependency('libzstd'),
  dependency('libxxhash', version: '>= 0.8'),
  dependency('libcrypto', version: '>= 3.0'),
]

config = configuration_data()
config.set_quoted('SNAPFS_VERSION', meson.project_version())
config.set_quoted('BIN_DIRECTORY', get_option('prefix') / get_option('bindir'))
config.set_quoted('LIBEXEC_DIRECTORY', get_option('prefix') / get_option('libexecdir'))
config.set_quoted('DATA_DIRECTORY', get_option('prefix') / get_option('datadir') / 'snapfs')
configure_file(output: 'config.h', configuration: config)
top = include_directories('.')

subdir('fs')
subdir('client')
subdir('snapd')

# The programs are defined here so that they lie side by side in the build directory, where each
# finds the next.
programs = [
  executable('snapfs', cli_sources, dependencies: client_dep, install: true),
  executable('snapfsd', daemon_main, dependencies: daemon_dep, install: true),
  executable(
    'snapfs-init',
    init_sources,
    tracer_sources,
    c_args: tracer_arguments,
    dependencies: base_dep,
    install: true,
    install_dir: get_option('libexecdir'),
  ),
]

configure_file(
  input: 'tools/packaging/apparmor.in',
  output: 'snapfs.apparmor',
  configuration: {'INIT': get_option('prefix') / get_option('libexecdir') / 'snapfs-init'},
  install_dir: get_option('datadir') / 'snapfs',
)

subdir('tests')
