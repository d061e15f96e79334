flows_sources = files(
  'bisect.c',
  'bisect_diff.c',
  'command_line.c',
  'daemon_call.c',
  'excerpt.c',
  'exploration.c',
  'explore.c',
  'explore_summary.c',
  'foreign.c',
  'hook.c',
  'project.c',
  'ref.c',
  'tool_calls.c',
  'trial.c',
  'trials.c',
)
flows_dep = declare_dependency(
  link_with: static_library(
    'flows',
    flows_sources,
    include_directories: top,
    dependencies: [client_dep],
    gnu_symbol_visibility: 'hidden',
  ),
  dependencies: [client_dep],
)
