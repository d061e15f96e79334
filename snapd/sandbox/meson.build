daemon_sources += files(
  'environment.c',
  'sandbox.c',
  'view.c',
)

init_sources = files('init.c')
