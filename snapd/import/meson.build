daemon_sources += files(
  'estimate.c',
  'image.c',
  'import.c',
  'links.c',
  'named_image.c',
)
