/* What tells one sweep from another. */
#ifndef ANALYSIS_STUDIES_SWEEP_IDENTITY_H
#define ANALYSIS_STUDIES_SWEEP_IDENTITY_H

#include "scenarios/grid.h"

/* A checksum of kvsim's version, the settings and the content of every file that they name. Where
 * the files lie does not count, so that machines with other folders agree. */
NEVER_NULL const char *sweep_identity(Arena *arena, const Grid *grid);

/* The same for this very build of the program, whose policies may have been edited since the last.
 */
NEVER_NULL const char *sweep_identity_in_this_build(Arena *arena, const char *identity);

#endif
