proto_sources = files(
  'proto/heartbeat.c',
  'proto/json.c',
  'proto/run_options.c',
  'proto/schema.c',
  'proto/wire.c',
)
proto_dep = declare_dependency(
  link_with: static_library(
    'proto',
    proto_sources,
    include_directories: top,
    dependencies: [base_dep, jansson],
    gnu_symbol_visibility: 'hidden',
  ),
  include_directories: top,
  dependencies: [base_dep, jansson],
)

subdir('lib')

cli_sources = files(
  'cli/agent.c',
  'cli/arguments.c',
  'cli/command.c',
  'cli/commands.c',
  'cli/commands_agent.c',
  'cli/commands_landing.c',
  'cli/commands_remote.c',
  'cli/commands_run.c',
  'cli/commands_status.c',
  'cli/commands_store.c',
  'cli/commands_up.c',
  'cli/commands_workspace.c',
  'cli/complete.c',
  'cli/daemon.c',
  'cli/explore.c',
  'cli/help.c',
  'cli/hook.c',
  'cli/main.c',
  'cli/manual.c',
  'cli/mcp.c',
  'cli/reference.c',
  'cli/report.c',
  'cli/request.c',
  'cli/serve.c',
  'cli/show.c',
  'cli/show_agent.c',
  'cli/show_bisect.c',
  'cli/show_branch.c',
  'cli/show_diff.c',
  'cli/show_explore.c',
  'cli/show_landing.c',
  'cli/show_left_out.c',
  'cli/show_log.c',
  'cli/show_outside.c',
  'cli/show_recording.c',
  'cli/show_replay.c',
  'cli/show_run.c',
  'cli/show_stats.c',
  'cli/show_status.c',
  'cli/show_store.c',
  'cli/show_up.c',
  'cli/signals.c',
  'cli/terminal.c',
  'cli/text.c',
)
subdir('flows')
subdir('mcp')
subdir('report')
subdir('serve')
