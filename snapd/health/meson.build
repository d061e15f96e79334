daemon_sources += files(
  'activity.c',
  'doctor.c',
  'fsck.c',
  'usage.c',
)
