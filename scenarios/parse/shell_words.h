/* The words of a command line. */
#ifndef SCENARIOS_PARSE_SHELL_WORDS_H
#define SCENARIOS_PARSE_SHELL_WORDS_H

#include "sim/base/vector.h"

typedef VECTOR(const char *) ShellWords;

/* Cuts a pasted line as a POSIX shell would, expanding nothing. Takes quotes, backslashes and
 * comments into account, and stops at a redirection, '|', ';' or '&'. */
bool shell_words_split(Arena *arena, const char *line, ShellWords *words, KvsimError *error);

/* A negative number is no flag, and nor is "-". */
bool word_is_flag(const char *word);
/* Whether a switch takes the word after it as its value. */
bool word_is_boolean(const char *word);

#endif
