/* Guesses what the columns of an unknown file hold. The guess is only ever shown, never acted on:
 * a wrong one would be a silent misread. */
#ifndef TRACES_READING_GUESS_H
#define TRACES_READING_GUESS_H

#include "sim/base/text.h"

/* A value for --columns that is safe between single quotes, or NULL unless the arrival and both
 * lengths have a likely name. */
const char *guess_columns(Arena *arena, const char *const *names, size_t count);

#endif
