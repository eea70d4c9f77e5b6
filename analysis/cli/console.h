/* The program's two streams: colour, messages and the progress bar. */
#ifndef ANALYSIS_CLI_CONSOLE_H
#define ANALYSIS_CLI_CONSOLE_H

#include <stdio.h>

#include "analysis/common/tasks.h"
#include "analysis/render/page.h"

/* A page with colour if the stream is a terminal that wants it. */
Page console_page(Arena *arena, FILE *stream);
/* Prints to standard output, and fails if that could not take it all. */
bool console_print(const char *text, KvsimError *error);
void console_note(Arena *arena, const char *sentence);
/* Leaves out a warning that `printed`, the text for standard output, shows on the same screen. */
void console_warn(Arena *arena, const char *sentence, const char *printed);

/* A bar on standard error, if that is a terminal, once the work has proved to be long. */
Progress console_progress(Arena *arena);
/* Takes the bar away. Safe in a signal handler. */
void console_clear_progress(void);

#endif
