/* Shell completion. */
#pragma once

/* Returns the exit status. */
int complete_main(char **words);
