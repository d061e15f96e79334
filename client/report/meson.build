cli_sources += files(
  'data.c',
  'detail.c',
  'explorations.c',
  'fork_tree.c',
  'html.c',
  'report.c',
  'style.c',
)
