/* --help, written from the commands and the option table. */
#ifndef ANALYSIS_CLI_HELP_H
#define ANALYSIS_CLI_HELP_H

#include "analysis/cli/command.h"

/* Lists the commands whose names start with `prefix`. Returns whether there are any. */
bool help_overview(Page *page, const char *prefix);
void help_command(Page *page, const Command *command);

/* An option as --help and the manual show it: "--tier KIND:SIZE", and the text beside that. */
NEVER_NULL const char *help_option_usage(Arena *arena, const Option *option);
NEVER_NULL const char *help_option_text(Arena *arena, const Option *option);

/* Prints a result's "text" as it is, for a file that kvsim writes about itself. */
void help_render_text(Page *page, const cJSON *result);

#endif
