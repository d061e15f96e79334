daemon_sources += files(
  'image.c',
  'import.c',
  'links.c',
)
