/* The man pages, which the build generates. */
#pragma once

/* Returns the exit status. */
int manual_main(char **arguments);
