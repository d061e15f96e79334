/* Reading a file of settings line by line. The text is cut up in place. */
#pragma once

#define BLANKS " \t"

/* Gives the next line without its LF, CRLF or CR, and moves `*rest` past it. NULL is the end. */
char *line_take(char **rest);

/* Cuts off the blanks at both ends. */
char *line_trim(char *text);
