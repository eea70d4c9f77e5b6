/* Traffic in order of arrival, kept in memory for a study that reads it many times with no engine.
 * Generating and ordering requests then costs about as much as replaying them. */
#ifndef ANALYSIS_COMMON_RECORDING_H
#define ANALYSIS_COMMON_RECORDING_H

#include "scenarios/traffic/traffic.h"

typedef struct Recording Recording;

/* Traffic too long to keep is read afresh by each source. */
bool recording_create(Arena *arena, const Traffic *traffic, const Recording **recording,
                      KvsimError *error);
/* Gives what traffic_timed_source() does. Threads may each have one. It is a SourceMaker. */
KvsimSource recording_source(Arena *arena, const void *recording);

#endif
