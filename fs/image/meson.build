fs_sources += files(
  'areas.c',
  'config.c',
  'layer.c',
  'layer_cache.c',
  'manifest.c',
  'rooted.c',
  'setup.c',
  'source.c',
  'stream.c',
  'unpack.c',
  'user.c',
)
