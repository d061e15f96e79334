daemon_sources += files(
  'dispatch.c',
  'dot.c',
  'lifetime.c',
  'server.c',
  'streams.c',
  'verbs.c',
  'verbs_agent.c',
  'verbs_landing.c',
  'verbs_remote.c',
  'verbs_run.c',
  'verbs_status.c',
  'verbs_store.c',
)
