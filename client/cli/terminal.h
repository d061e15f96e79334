/* Handing the caller's terminal to a run, key by key. */
#pragma once

#include "client/cli/cli.h"

#include <termios.h>

struct terminal_loan {
    bool made;
    struct termios modes;
};

/*
 * If somebody sits at the terminal of our input and output, asks in `request` for one of the run's
 * own, and makes ours raw.
 */
int terminal_lend(json_t *request, struct terminal_loan *out);
void terminal_take_back(struct terminal_loan *loan);
