/* Cuts a pasted command line into words as a POSIX shell would, expanding nothing. */
#ifndef SCENARIOS_SHELL_WORDS_H
#define SCENARIOS_SHELL_WORDS_H

#include "sim/base/vector.h"

typedef VECTOR(const char *) ShellWords;

/* Takes quotes, backslashes and comments into account, and stops at a redirection, '|', ';' or '&'.
 */
bool shell_words_split(Arena *arena, const char *line, ShellWords *words, KvsimError *error);

#endif
