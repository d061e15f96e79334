cli_sources += files(
  'account.c',
  'ask.c',
  'excerpt.c',
  'explore.c',
  'foreign.c',
  'hook.c',
  'project.c',
  'trial.c',
)
