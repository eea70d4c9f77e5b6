/* Output files that appear whole or not at all. Each is written under a temporary name beside its
 * place, and takes that place only when every one of them is complete. Until then, a failure or
 * the end of the arena removes them and leaves older files as they were. What is not a regular
 * file (a pipe, a device, "-" for standard output) is written directly. */
#ifndef ANALYSIS_COMMON_OUTPUTS_H
#define ANALYSIS_COMMON_OUTPUTS_H

#include <stdio.h>

#include "sim/base/arena.h"

typedef struct Outputs Outputs;

NEVER_NULL Outputs *outputs_create(Arena *arena);

/* The stream belongs to `outputs`: never close it. Write errors may be left for the commit. */
bool outputs_open(Outputs *outputs, const char *path, FILE **stream, KvsimError *error);
bool outputs_write(Outputs *outputs, const char *path, const char *text, KvsimError *error);
/* Fails if a write to the stream has failed, so that long work can stop early. */
bool outputs_check(const Outputs *outputs, FILE *stream, KvsimError *error);
/* Whether one of them is standard output, which then has no room for a table. */
bool outputs_use_standard_output(const Outputs *outputs);

/* Removes a file of work in progress once every output is in its place. */
void outputs_remove_on_commit(Outputs *outputs, const char *path);

/* Closes every stream. Call it straight after the last write, while errno tells why one failed. */
bool outputs_close(Outputs *outputs, KvsimError *error);
/* Closes any that are open, and puts every file in its place. */
bool outputs_commit(Outputs *outputs, KvsimError *error);
/* Removes the temporary files. Safe in a signal handler. */
void outputs_abandon(const Outputs *outputs);

#endif
