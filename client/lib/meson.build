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
