fs_sources += files(
  'text.c',
)
