cli_sources += files(
  'detail.c',
  'explorations.c',
  'family.c',
  'html.c',
  'report.c',
  'style.c',
  'tree.c',
)
