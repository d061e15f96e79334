project(
  'snapfs',
  'c',
  version: '0.2.0',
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

# Such programs need their compiler's runtime, and may not start while the build is under way.
instrumented = get_option('fuzz') or get_option('b_sanitize') != 'none'

# What a static program can have of the sanitizers: undefined behaviour ends it with a signal.
checks_without_runtime = ['-fsanitize=undefined', '-fsanitize-undefined-trap-on-error']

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

documentation = get_option('prefix') / get_option('datadir') / 'doc/snapfs'
# Nothing goes in share/snapfs: under the prefix ~/.local, that is the user's store.
apparmor_directory = get_option('prefix') / get_option('datadir') / 'apparmor'
config = configuration_data()
config.set_quoted('SNAPFS_VERSION', meson.project_version())
config.set_quoted('BIN_DIRECTORY', get_option('prefix') / get_option('bindir'))
config.set_quoted('LIBEXEC_DIRECTORY', get_option('prefix') / get_option('libexecdir'))
config.set_quoted('PROFILE_DIRECTORY', apparmor_directory)
config.set_quoted('DOC_DIRECTORY', documentation)
config.set10('ASSERTIONS', get_option('assertions') or instrumented)
configure_file(output: 'config.h', configuration: config)
top = include_directories('.')

subdir('fs')
subdir('client')
subdir('snapd')

# The programs are defined here so that they lie side by side in the build directory, where each
# finds the next.
programs = [
  executable('snapfs', cli_sources, dependencies: flows_dep, install: true),
  executable('snapfsd', daemon_main, dependencies: daemon_dep, install: true),
  executable(
    'snapfs-init',
    init_sources,
    tracer_sources,
    base_sources,
    include_directories: top,
    # It is started inside images, whose loaders and libraries it can neither count on nor trust.
    c_args: tracer_arguments + ['-fPIC'] + (instrumented ? checks_without_runtime : []),
    link_args: ['-static-pie'],
    override_options: ['b_sanitize=none', 'b_pie=false'],
    install: true,
    install_dir: get_option('libexecdir'),
  ),
  executable(
    'snapfs-serve',
    serve_sources,
    dependencies: serve_dep,
    install: true,
    install_dir: get_option('libexecdir'),
  ),
]

install_data('README.md', 'CHANGELOG.md', 'CONTRIBUTING.md', install_dir: documentation)
install_subdir('docs', install_dir: documentation)
install_subdir('examples', install_dir: documentation, exclude_directories: '__pycache__')
subdir('tools/packaging')
subdir('tests')
