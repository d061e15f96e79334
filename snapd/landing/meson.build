daemon_sources += files(
  'apply.c',
  'base.c',
  'branch.c',
  'compare.c',
  'delivery.c',
  'drafts.c',
  'incoming.c',
  'origin.c',
  'paths.c',
  'report.c',
  'submodules.c',
)
