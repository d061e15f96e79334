daemon_sources += files(
  'counts.c',
  'leftovers.c',
  'prune.c',
  'reservation.c',
  'running.c',
  'standing.c',
  'status.c',
)
