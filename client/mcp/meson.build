cli_sources += files('../cli/commands_agent.c')
