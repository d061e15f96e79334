daemon_sources += files(
  'activity.c',
  'doctor.c',
  'fsck.c',
  'sandbox_report.c',
  'usage.c',
)
