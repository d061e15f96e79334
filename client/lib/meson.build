client_sources = files(
  'connect.c',
  'request.c',
)
client_dep = declare_dependency(
  link_with: static_library(
    'client',
    client_sources,
    include_directories: top,
    dependencies: [proto_dep],
    gnu_symbol_visibility: 'hidden',
  ),
  include_directories: top,
  dependencies: [proto_dep],
)

# The programs link the same code statically, which saves them loading it. All is hidden but what
# snapfs.h marks. The first number is the soname's, and goes up only if that header breaks a caller.
libsnapfs = shared_library(
  'snapfs',
  client_sources,
  c_args: '-DSHARED_LIBRARY',
  dependencies: proto_dep,
  gnu_symbol_visibility: 'hidden',
  override_options: ['b_lundef=' + (not instrumented).to_string()],
  version: '0.1.0',
  install: true,
)
install_headers('snapfs.h')
import('pkgconfig').generate(
  name: 'snapfs',
  description: 'Client library of snapfs, which gives a project copy-on-write workspaces',
  libraries: ['-L${libdir}', '-lsnapfs'],
)

# The tests build this against the installed library. Here it is known to editors and clang-tidy.
executable(
  'attempt',
  '../../examples/attempt.c',
  link_with: libsnapfs,
  dependencies: jansson,
  build_by_default: false,
)
