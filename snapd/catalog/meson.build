daemon_sources += files(
  'ancestry.c',
  'catalog.c',
  'journal_entry.c',
  'names.c',
  'origin_metadata.c',
  'origin_record.c',
  'records.c',
  'run_record.c',
  'snapshot_cache.c',
)
