fs_sources += files(
  'account.c',
  'areas.c',
  'config.c',
  'furnish.c',
  'layer.c',
  'manifest.c',
  'rooted.c',
  'source.c',
  'stream.c',
  'unpack.c',
)
