daemon_sources += files(
  'activity.c',
  'collect.c',
  'doctor.c',
  'fsck.c',
  'lifetime.c',
  'usage.c',
)
