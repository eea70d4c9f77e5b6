/* The words of pasted shell commands. */
#ifndef SCENARIOS_PARSE_SHELL_WORDS_H
#define SCENARIOS_PARSE_SHELL_WORDS_H

#include "sim/base/vector.h"

#define SHELL_NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

typedef VECTOR(const char *) ShellWords;

typedef struct {
    ShellWords words;
    bool follows_operator; /* '|', ';' or '&' stands before it, and not just a line's end */
} ShellCommand;

typedef struct {
    VECTOR(ShellCommand) commands; /* none is empty */
    ShellWords assignments;        /* NAME=VALUE, in order */
} ShellScript;

/* Cuts a script as a POSIX shell would, and runs nothing. Takes quotes, backslashes and comments
 * into account, and drops redirections; <a_placeholder> is a word. Expands the variables that the
 * script itself sets, and ${NAME:-default}; the environment is never read. */
bool shell_script_split(Arena *arena, const char *text, ShellScript *script, KvsimError *error);
/* The last value that the script gives a variable, or NULL. */
const char *shell_variable(const ShellScript *script, const char *name);

/* The word as a shell must be given it. */
NEVER_NULL const char *shell_quoted(Arena *arena, const char *word);

/* A negative number is no flag, and nor is "-". */
bool word_is_flag(const char *word);
/* Whether a switch takes the word after it as its value. */
bool word_is_boolean(const char *word);

#endif
