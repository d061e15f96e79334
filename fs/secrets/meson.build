fs_sources += files(
  'credentials.c',
  'rules.c',
  'survey.c',
  'tokens.c',
  'tracked.c',
)
