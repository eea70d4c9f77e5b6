/* One server's launch line, from wherever it was found, on its way into the server's settings. */
#ifndef SCENARIOS_IMPORT_LAUNCH_LINE_H
#define SCENARIOS_IMPORT_LAUNCH_LINE_H

#include "scenarios/import/server.h"
#include "scenarios/parse/shell_words.h"

enum {
    MAX_SCRIPT_BYTES = 1 << 20
};

typedef struct {
    ServerSource source;
    bool is_sglang;
    ShellWords arguments;  /* after the program's name */
    const char *variables; /* NAME=VALUE words for the translator, quoted; may be NULL */
} LaunchLine;

/* Adds a flag for each member of a map such as a --config file. Without `keeps_false`, a false
 * switch is dropped, as SGLang and vLLM 0.19 do. */
void launch_line_add_map(Arena *arena, LaunchLine *line, const cJSON *map, bool keeps_false);
/* The flag's last value, "" if it has none, or NULL. `flag` has no dashes in front. */
const char *launch_line_value(const LaunchLine *line, const char *flag);

/* Whether SGLang has a flag of this name that bears on a replay, and vLLM has none. */
bool flag_is_sglang_only(const char *name);

/* Whether the text names a program that starts a server or a router. */
bool text_names_an_engine(const char *text);
/* Finds the words after the program's name in a script, or returns false. */
bool launch_line_find(Arena *arena, const ShellScript *script, LaunchLine *line);

/* Flags whose values are unexpanded variables are left out and reported. `*applied` is false for a
 * further model of a file that has several, which is left out too. */
bool launch_line_apply(Server *server, LaunchLine *line, bool *applied, KvsimError *error);

#endif
