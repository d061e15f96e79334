cli_sources += files(
  'bisect.c',
  'bisect_diff.c',
  'daemon_call.c',
  'excerpt.c',
  'explore.c',
  'explore_summary.c',
  'foreign.c',
  'hook.c',
  'project.c',
  'tool_calls.c',
  'trial.c',
  'trials.c',
)
