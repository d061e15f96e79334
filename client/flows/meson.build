cli_sources += files(
  'daemon_call.c',
  'excerpt.c',
  'explore.c',
  'explore_summary.c',
  'foreign.c',
  'hook.c',
  'project.c',
  'trial.c',
)
