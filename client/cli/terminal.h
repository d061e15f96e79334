/* Connecting the caller's terminal to a run, in raw mode. */
#pragma once

#include "client/cli/command.h"

#include <termios.h>

struct terminal_loan {
    bool made;
    struct termios modes;
};

/*
 * If our input and output are an interactive terminal, puts it in raw mode and adds a terminal for
 * the run to `request`.
 */
int terminal_lend(json_t *request, struct terminal_loan *out);
void terminal_take_back(struct terminal_loan *loan);
