daemon_sources += files(
  'ancestry.c',
  'applies.c',
  'catalog.c',
  'names.c',
  'origin_metadata.c',
  'records.c',
  'run_record.c',
)
