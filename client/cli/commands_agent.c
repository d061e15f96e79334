/* The commands that serve agents and show their work. */
#include "client/cli/command_tables.h"
#include "client/cli/request.h"
#include "client/cli/show.h"

/* clang-format off */
const struct command agent_commands[] = {
    {"agent", "start a coding agent in the sandbox, on a fork of this directory",
     "NAME is claude, codex, gemini or a profile of your own. It selects the agent's settings,\n"
     "login and network. Without NAME, the words after -- are the whole command. The agent\n"
     "keeps running if its terminal closes, or if you press Ctrl-\\. Exits with the agent's\n"
     "status.",
     {{"agent", TEXT, "NAME", true}, {"arguments", LIST, "ARG", true}},
     {OPTIONS({"name", TEXT, "WS", "the fork's name (default: the agent's, with a number)", 0},
              {"count", NUMBER, "N", "start N agents, each on its own fork, and wait for all", 0},
              {"from", TEXT, "REF", "fork REF instead of this directory", 0},
              {"no-prompts", FLAG, NULL, "switch the agent's permission prompts off", 0},
              {"no-services", FLAG, NULL, "skip the setup and the services", 0}),
      run_options},
     SENDS_ENVIRONMENT | READS_INPUT | CAPTURES | IS_RUN | MAY_BE_INTERACTIVE | IMPORTS,
     .show_for = show_agent, .status = status_of_agent, .perform = request_agent},
    {"attach", "reconnect your terminal to an agent",
     "Disconnects any other terminal. Ctrl-\\ detaches again. If the agent has ended, prints\n"
     "what it changed. Exits with the agent's status.",
     {{"run", TEXT, "RUN", false}}, {NULL}, READS_INPUT | CAPTURES | IS_RUN | MAY_BE_INTERACTIVE,
     .show = show_attach, .status = status_of_run, .perform = request_attach},
    {"mcp", "serve the Model Context Protocol on standard input and output",
     "With DIR, serves only that project, and imports it if necessary. Without DIR, serves\n"
     "every workspace. The run options apply to all of the model's runs, and the model cannot\n"
     "widen them.",
     {{"path", TEXT, "DIR", true}},
     {OPTIONS({"allow-apply", FLAG, NULL, "let the model apply its work to your directory", 0},
              {"max-output", TEXT, "SIZE", "limit the text in one result (default 16K)", 0}),
      run_options},
     .perform = request_mcp},
    {"serve", "serve E2B's API, so that programs written for it run in workspaces",
     "Prints the three variables that E2B's SDKs need, and serves until it is interrupted.\n"
     "The run options are given to all commands, and a request cannot add to them.",
     {{0}},
     {OPTIONS({"listen", TEXT, "ADDRESS:PORT", "listen there (default 127.0.0.1:49982)", 0},
              {"template", LIST, "[NAME=]REF|IMAGE", "serve only this; without NAME, by default", 0},
              {"max-sandboxes", NUMBER, "N", "refuse more sandboxes (default 1000)", 0},
              {"tls-cert", TEXT, "FILE", "serve HTTPS with this certificate", 0},
              {"tls-key", TEXT, "FILE", "the certificate's private key", 0}),
      run_options},
     .perform = request_serve},
    {"hook", "handle a Claude Code hook event from standard input",
     "WorktreeCreate mounts a fork and prints its path, and WorktreeRemove removes it.\n"
     "PreToolUse, PostToolUse and PostToolUseFailure save what a tool changes, there or in a\n"
     "tracked directory, as a step that undo can revert.",
     {{0}}, {NULL}, .show = show_hook, .status = status_of_hook, .perform = request_hook},
    {"report", "write a workspace's history as one HTML page",
     "The page shows the snapshots and runs of the workspace, its ancestors and its forks,\n"
     "with their diffs and output, and each exploration's candidates side by side. Given a\n"
     "RUN, it shows that run first.",
     {{"subject", TEXT, "WS|RUN", false}},
     {OPTIONS({"output", TEXT, "FILE", "the page to write, or - for standard output", 'o'})},
     .perform = request_report},
    {0},
};
/* clang-format on */
