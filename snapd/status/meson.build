daemon_sources += files(
  'leftovers.c',
  'prune.c',
  'reservation.c',
  'running.c',
  'standing.c',
  'status.c',
)
