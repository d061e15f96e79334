# The server holds these as strings.
scripts = configuration_data()
foreach name : ['kernel_driver', 'kernel_setup']
  text = import('fs').read(name + '.py').replace('\\', '\\\\').replace('\n', '\\n')
  scripts.set_quoted(name.to_upper(), text)
endforeach
configure_file(output: 'kernel_scripts.h', configuration: scripts)

serve_dep = declare_dependency(
  include_directories: include_directories('.'),
  dependencies: [
    flows_dep,
    dependency('libmicrohttpd', version: '>= 0.9.75'),
    dependency('libcrypto'),
    dependency('zlib'),
  ],
)
serve_parsers = files('access.c', 'encoding.c', 'http.c', 'upstream.c')
serve_sources = serve_parsers + files(
  'api.c',
  'bounds.c',
  'daemon.c',
  'download.c',
  'failure.c',
  'file_calls.c',
  'guest.c',
  'interpreter.c',
  'job.c',
  'listener.c',
  'listing.c',
  'main.c',
  'metrics.c',
  'ports.c',
  'process_calls.c',
  'process_events.c',
  'processes.c',
  'residents.c',
  'routes.c',
  'rpc.c',
  'sandboxes.c',
  'server.c',
  'strangers.c',
  'templates.c',
  'tunnel.c',
  'upload.c',
  'watch_calls.c',
)
