fs_sources += files(
  'credentials.c',
  'rules.c',
  'survey.c',
  'token_digest.c',
  'tokens.c',
  'tracked.c',
)
