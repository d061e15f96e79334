# The server holds the driver as a string.
driver = configuration_data()
driver_text = import('fs').read('kernel_driver.py').replace('\\', '\\\\').replace('\n', '\\n')
driver.set_quoted('KERNEL_DRIVER', driver_text)
configure_file(output: 'kernel_driver.h', configuration: driver)

serve_dep = declare_dependency(
  include_directories: include_directories('.'),
  dependencies: [
    client_dep,
    dependency('libmicrohttpd', version: '>= 0.9.75'),
    dependency('libcrypto'),
    dependency('zlib'),
  ],
)
serve_parsers = files('encoding.c', 'upstream.c')
serve_sources = serve_parsers + files(
  '../flows/daemon_call.c',
  'access.c',
  'api.c',
  'bounds.c',
  'file_calls.c',
  'guest.c',
  'http.c',
  'interpreter.c',
  'job.c',
  'listing.c',
  'main.c',
  'ports.c',
  'process_calls.c',
  'processes.c',
  'residents.c',
  'routes.c',
  'sandboxes.c',
  'server.c',
  'templates.c',
  'transfer.c',
  'watch_calls.c',
)
