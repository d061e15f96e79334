/* The commands that serve agents and show their work. */
#include "client/cli/command_tables.h"
#include "client/cli/request.h"
#include "client/cli/show.h"

/* clang-format off */
const struct command agent_commands[] = {
    {"agent", "start a coding agent in the sandbox, on a fork of this directory",
     "NAME is claude, codex, gemini or a profile of your own, and brings the agent's settings, login\n"
     "and network. Without it, what follows -- is the whole command. The agent outlives its terminal,\n"
     "and Ctrl-\\ leaves it running. Exits with its status, as run does.",
     {{"agent", TEXT, "NAME", true}, {"arguments", LIST, "ARG", true}},
     {OPTIONS({"name", TEXT, "WS", "the fork's name (default: the agent's, with a number)", 0},
              {"count", NUMBER, "N", "start N agents, each on its own fork, and wait for all", 0},
              {"from", TEXT, "REF", "fork this, and not \".\"", 0},
              {"no-prompts", FLAG, NULL, "switch the agent's permission prompts off", 0},
              {"no-services", FLAG, NULL, "run no set-up, and start no services", 0}),
      run_options},
     SENDS_ENVIRONMENT | READS_INPUT | CAPTURES | IS_RUN | MAY_BE_INTERACTIVE | IMPORTS,
     .show_for = show_agent, .status = status_of_agent, .perform = request_agent},
    {"attach", "return to an agent",
     "Takes it over from any other terminal. Ctrl-\\ leaves it running. If it has ended, prints what\n"
     "it changed. Exits with its status, as run does.",
     {{"run", TEXT, "RUN", false}}, {NULL}, READS_INPUT | CAPTURES | IS_RUN | MAY_BE_INTERACTIVE,
     .show = show_attach, .status = status_of_run, .perform = request_attach},
    {"mcp", "serve the Model Context Protocol on standard input and output",
     "With DIR, serves that project alone, and imports it if need be; otherwise every workspace.\n"
     "The run options are given to all of the model's runs, and it cannot add to them.",
     {{"path", TEXT, "DIR", true}},
     {OPTIONS({"allow-apply", FLAG, NULL, "let the model write its work to the origin", 0},
              {"max-output", TEXT, "SIZE", "how much text one result holds (default 16K)", 0}),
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
    {"hook", "serve one of Claude Code's hook events, read from standard input",
     "WorktreeCreate mounts a fork and prints its path, and WorktreeRemove takes it away.\n"
     "PreToolUse, PostToolUse and PostToolUseFailure make what a tool changes there, or in a\n"
     "tracked directory, a step for undo.",
     {{0}}, {NULL}, .show = show_hook, .status = status_of_hook, .perform = request_hook},
    {"report", "write a workspace's history as one HTML page",
     "Its tree of snapshots and runs, with its ancestors' and forks', their diffs and output, and\n"
     "the candidates of each exploration side by side. A RUN is shown first, with its workspace.",
     {{"subject", TEXT, "WS|RUN", false}},
     {OPTIONS({"output", TEXT, "FILE", "the page to write, or - for standard output", 'o'})},
     .perform = request_report},
    {0},
};
/* clang-format on */
